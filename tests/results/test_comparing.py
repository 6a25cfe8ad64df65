import numpy as np
import pytest

import xp
from support import command, customers, experiment, lay_out, simulated
from xp.results.comparison import difference


def test_equally_good_models_are_seldom_told_apart():
    rng, calls = np.random.default_rng(0), 0
    for _ in range(100):
        labels = rng.integers(2, size=300)
        shared = labels + rng.normal(size=300)
        pair = (simulated(labels, shared + rng.normal(size=300), "accuracy") for _ in range(2))
        calls += difference(*pair).verdict != "cannot tell"
    assert calls <= 9


def test_groups_and_seeds_widen_the_interval():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 25)
    labels = rng.integers(2, size=40)[groups]
    pair = [(labels + rng.normal(size=40)[groups]) for _ in range(2)]

    def width(**parts):
        low, high = difference(*(simulated(labels, each, **parts) for each in pair)).interval
        return high - low

    assert width(groups=groups) > 4 * width()
    assert width(seed_scores=[0.7, 0.8, 0.9]) > 4 * width()


def test_one_lucky_fold_does_not_make_a_winner():
    labels, plain = np.arange(5000) % 2, np.full(5000, 0.5)
    lucky = np.where(np.arange(5000) % 5 == 0, 0.1 + 0.8 * labels, plain)
    pair = (simulated(labels, each, "log_loss") for each in (plain, lucky))
    assert difference(*pair).verdict == "cannot tell"


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_the_verdict_is_about_the_later_run(metric):
    data = lay_out()
    weak, strong = (
        xp.run(experiment(), data, settings={"metric": metric, "names": names}).name
        for names in ("noise", "x,city")
    )
    result = xp.compare(weak, strong, weak)

    assert [each.verdict for each in result.differences] == ["better", "cannot tell"]
    assert xp.compare(strong, weak).extra["verdict"] == "worse"
    assert list(result.runs[0].parameters) == ["features.columns.names"]
    assert "these two fits" in result.differences[0].scope
    assert "compare-runs" in result.link and result.runs[1].run_id in result.link


def test_runs_are_ranked_only_with_those_on_the_same_data_and_metric():
    data, loss = lay_out(), {"metric": "log_loss"}
    poor, good = (xp.run(experiment(), data, settings=loss | {"C": c}) for c in (1e-4, 1))
    by_area = xp.run(experiment(), data)
    elsewhere = xp.run(experiment(), lay_out(customers(seed=1), "other"), settings=loss)
    xp.record(good.name, 0.5)
    xp.promote(f"churn/{xp.register_model(good.name, 'churn').version}")

    boards = command("runs")["boards"]

    names = [[run["name"] for run in board["runs"]] for board in boards]
    assert names == [[elsewhere.name], [by_area.name], [good.name, poor.name]]
    best = boards[2]["runs"][0]
    assert (best["leaderboard_score"], best["aliases"]) == (0.5, ["churn@champion"])
    assert best["parameters"]["model.C"] == "1"
    assert xp.list_runs("nothing'").boards == []
    with pytest.raises(xp.InputError, match="different metrics"):
        xp.compare(good.name, by_area.name)
