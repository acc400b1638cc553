import torch

from mmd.metrics import neighbours


def test_search_in_parts_finds_what_the_whole_does(monkeypatch):
    train = torch.randn(1_001, 5)
    samples = torch.cat([torch.randn(200, 5), train[-50:] + 1e-3])
    whole_rate = neighbours.copy_rate(samples, train)
    monkeypatch.setattr(neighbours, "LONG", 500)
    monkeypatch.setattr(neighbours, "PART", 100)
    distances, indices = neighbours.exact_neighbours(samples, train)
    expected = torch.cdist(samples.double(), train.double()).min(1)
    assert indices.equal(expected.indices)
    torch.testing.assert_close(distances, expected.values.float())
    assert neighbours.copy_rate(samples, train) == whole_rate >= 0.2
