import pytest
import torch

from mmd.metrics.image_scorer import ImageScorer
from mmd.metrics.registry import METRICS
from mmd.numerics.planes import as_flat, as_planes
from mmd.transforms.base import Transform


@pytest.mark.parametrize("channels", [(), (3,)], ids=["grey", "colour"])
def test_fresh_images_win_the_texture_score_where_blur_wins_the_papers(textured, channels):
    train, validation, test, fresh = textured(4_000, channels).chunk(4)
    scorer, shape = ImageScorer(Transform(), train, train.flatten(1), validation), train.shape
    soft = torch.nn.functional.avg_pool2d(as_planes(fresh, shape[1:]), 3, 1, 1, False, False)
    blurred = as_flat(soft, shape[1:]).view(shape)
    spoilt = {
        "blurred": blurred,
        "noisy": (fresh + 0.1 * torch.randn(shape)).clamp(0, 1),
        "half blurred": torch.cat([fresh[:500], blurred[500:]]),
        "collapsed": torch.cat([fresh[:50]] * 20),
        "copied": train,
        "half copied": torch.cat([fresh[:500], train[500:]]),
    }
    sound = scorer.score(fresh, test).measures()
    scores = {name: scorer.score(one, test).measures() for name, one in spoilt.items()}
    for name, score in scores.items():
        assert score["texture_score"] < sound["texture_score"] - 2 * sound["texture_error"], name
    assert scores["blurred"]["log_likelihood"] > sound["log_likelihood"]
    assert len(scorer.features(fresh.flatten(1))) == (5 if channels else 2)
    (estimate,) = scorer.estimate(fresh, [METRICS["texture_score"]])
    assert estimate == pytest.approx(scorer.score(fresh).measures()["texture_score"])


def test_the_texture_score_is_the_mean_over_whole_sets_of_samples(textured, monkeypatch):
    monkeypatch.setattr("mmd.metrics.image_scorer.QUICK_ROWS", 300)
    train, validation, lucky, other = textured(1_200, ()).chunk(4)
    scorer = ImageScorer(Transform(), train, train.flatten(1), validation)

    def score(*sets):
        return scorer.score(torch.cat(sets)).measures()["texture_score"]

    one, both = score(lucky), score(lucky, other)
    assert both != pytest.approx(one)
    assert score(lucky, lucky, other[:299]) == pytest.approx(one)
    assert score(lucky, lucky, other) == pytest.approx((one + 2 * both) / 3)
