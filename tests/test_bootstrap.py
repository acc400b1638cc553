import pytest

from bootstrap import newest_cpu_build


@pytest.mark.parametrize(
    ("listing", "version"),
    [
        ("Available versions: 2.16.0, 2.13.0+cpu, 2.13.0, 2.11.0+cpu, 2.9.1+cpu", "2.13.0+cpu"),
        ("Available versions: 2.16.0, 2.13.0+cu130, 2.9.1+cpu", None),
        ("", None),
    ],
)
def test_newest_supported_cpu_build_is_chosen(listing, version):
    assert newest_cpu_build(listing) == version
