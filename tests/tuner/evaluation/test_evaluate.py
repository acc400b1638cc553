"""Files of samples with a known fault, from no generator of ours."""

import json

import numpy as np
import pandas as pd
import pytest


def subscriptions(count, seed):
    """`spend` follows `plan`, `total` is a sum, `end` is after `start`, a city has a country."""
    random = np.random.default_rng(seed)
    plan, city = random.integers(4, size=count), random.integers(6, size=count)
    a, b, start = (random.integers(1, 900, count) for _ in range(3))
    return pd.DataFrame(
        {
            "plan": np.array(["free", "basic", "pro", "team"])[plan],
            "spend": (np.array([10, 25, 60, 400])[plan] * random.uniform(0.8, 1.2, count)).round(2),
            "city": np.array([*"pqrstu"])[city],
            "country": np.array([*"xyz"])[city // 2],
            "a": a,
            "b": b,
            "total": a + b,
            "start": start,
            "end": start + random.integers(0, 90, count),
            "shelf": [f"s{one}" for one in random.integers(45, size=count)],
            "weight": random.normal(size=count).round(3),
        }
    )


def planted(fault, real):
    fresh, random = subscriptions(1_200, 1), np.random.default_rng(2)
    share = random.random(len(fresh))
    return {
        "none": fresh,
        "pair": fresh.assign(spend=fresh.spend.mask(share < 0.47, random.permutation(fresh.spend))),
        "rule": fresh.assign(total=fresh.total + (share < 0.05)),
        "category": fresh[fresh.city != "u"],
        "invented": fresh.assign(plan=fresh.plan.mask(share < 0.1, "gold")),
        "shift": fresh.assign(weight=fresh.weight + 0.5),
        "copies": pd.concat([real[:18], fresh]),
    }[fault]


@pytest.mark.parametrize(
    ("fault", "names", "columns"),
    [
        ("pair", {"wrong relation", "impossible rows"}, {"plan", "spend"}),
        ("rule", {"broken rule"}, {"a", "b", "total"}),
        ("category", {"lost category", "wrong column"}, {"city"}),
        ("invented", {"impossible values"}, {"plan"}),
        ("shift", {"wrong column"}, {"weight"}),
        ("copies", {"copying"}, set()),
        ("none", set(), set()),
    ],
)
def test_the_culprit_is_named_first(command, tmp_path, fault, names, columns):
    (real := subscriptions(1_500, 0)).to_csv(data := tmp_path / "real.csv", index=False)
    planted(fault, real).to_csv(samples := tmp_path / "made.csv", index=False)
    done = command("evaluate", samples, "--data", data, "--json", "--require-sound")
    verdict = json.loads(done.out)["verdict"]
    assert (done.status, verdict["sound"]) == ((3, False) if names else (0, True))
    for first in verdict["findings"][:1]:
        assert (first["name"] in names, {*first["columns"]}) == (True, columns), first
    assert {check["question"] for check in verdict["checks"]} == {"likeness", "use", "disclosure"}


def test_its_report_names_the_rows_at_risk_and_shows_none(command, tmp_path):
    (real := subscriptions(1_500, 0)).to_csv(data := tmp_path / "real.csv", index=False)
    pd.concat([real[40:41]] * 9 + [subscriptions(300, 1)]).to_csv(tmp_path / "m.csv", index=False)
    done = command("evaluate", tmp_path / "m.csv", "--data", data, "-o", tmp_path / "m.html")
    assert (done.status, "Does it disclose anyone? It may." in done.out) == (0, True)
    page = (tmp_path / "m.html").read_text("utf-8")
    assert "Not sound: copying." in page
    assert page.split("Most at risk:</b>")[1].split(")")[0].endswith(" 42 (0.00")
    assert f"<td>{real.spend[40]}</td>" not in page
