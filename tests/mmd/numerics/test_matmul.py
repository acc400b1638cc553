import pytest
import torch

from mmd.numerics import matmul


@pytest.mark.parametrize("onednn", [False, True])
def test_product_is_the_plain_one_by_either_library(onednn, monkeypatch):
    if onednn and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(matmul, "use_onednn", onednn)
    x, y, bias = torch.randn(300, 41)[:, :40], torch.randn(40, 200).T, torch.randn(200)
    exact = x.double() @ y.double().T + bias
    torch.testing.assert_close(matmul.product(x, y, bias).double(), exact, rtol=0, atol=1e-4)


def test_probe_turns_down_an_operator_that_is_fast_but_wrong(monkeypatch):
    monkeypatch.setattr(matmul, "_onednn", lambda x, y, bias: x)
    assert not matmul.onednn_is_faster.__wrapped__()
