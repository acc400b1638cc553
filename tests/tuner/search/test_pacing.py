import optuna
import pytest

from mmd.metrics.registry import METRICS
from tuner.search.pacing import has_settled, search_share

SCORE, TEXTURE = METRICS["log_likelihood"], METRICS["texture_score"]


def trial(earlier, last, **attributes):
    return optuna.create_trial(
        value=last,
        intermediate_values={100: earlier, 300: last},
        user_attrs={"copies": False} | attributes,
    )


@pytest.mark.parametrize(
    ("trials", "reach", "share"),
    [
        ([trial(0, 8), trial(0, 7)], 900, 0.2),  # The default leads, and still climbs.
        ([trial(8, 7), trial(8, 6)], 900, 0.75),  # It overfits.
        ([trial(0, 8, nearness=0.01)], 900, 0.75),
        ([trial(0, 6), trial(2, 10)], 900, 0.5),  # The search has gained 4, and the leader would.
        ([trial(0, 6), trial(2, 10)], 2_700, 2 / 3),
        ([trial(0, 6)] * 8 + [trial(2, 10)], 900, 1 / 3),  # Its 4 took two triplings of the trials.
    ],
)
def test_the_search_gets_the_time_that_training_on_would_not_repay(trials, reach, share):
    assert search_share(trials, SCORE, reach) == pytest.approx(share)


def test_a_lead_within_the_noise_earns_the_search_no_time():
    shares = [search_share([trial(0, 6), trial(2, 10)], SCORE, 900, noise) for noise in (2, 4, 9)]
    assert shares == pytest.approx([1 / 3, 0.2, 0.2])


@pytest.mark.parametrize(
    ("scores", "copying", "settled"),
    [
        ([1, 0], [], False),
        ([1, 3, 2, 3], [], True),
        ([1, 3, 2, 3.01], [], False),
        ([1, 2, 3], [1, 2], True),
        ([3, 2, 1], [0, 1], False),
    ],
)
def test_a_run_has_settled_once_two_legs_gain_nothing(scores, copying, settled):
    stages = [
        {SCORE.key: score, "copies": index in copying, "iterations": 2**index}
        for index, score in enumerate(scores)
    ]
    assert has_settled(stages, SCORE) == settled


@pytest.mark.parametrize(("loss", "overfits"), [(0.02, False), (0.2, True)])
def test_under_the_texture_score_only_a_clear_decline_ends_training(loss, overfits):
    stages = [{TEXTURE.key: -loss * index, "iterations": 2**index} for index in range(3)]
    assert has_settled(stages, TEXTURE) == overfits
    assert search_share([trial(0, -loss)], TEXTURE, 300) == (0.75 if overfits else 0.2)
