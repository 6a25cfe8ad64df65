"""What today's xp stores: tags in place of modules, tasks without pickles, models that check."""

import ast
import os
import pickle
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import xp
from support import ROOT, artifact, command, experiment, lay_out
from xp.artifacts import pickles
from xp.core.fingerprints import rows_fingerprint

SOURCES = [*ROOT.glob("platform/**/*.py"), *ROOT.glob("experiments/**/*.py")]


def test_no_two_classes_share_a_name_since_the_name_is_the_tag():
    nodes = (node for path in SOURCES for node in ast.parse(path.read_bytes()).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(counts) > 200 and not [name for name in counts if counts[name] > 1]


@pytest.mark.parametrize(
    ("name", "preset", "answers"),
    [
        ("tabular-linear", None, "answers.csv"),
        ("lipreading-final", "quick", "answers.csv"),
        ("question-pairs-lightgbm", None, "answers.csv"),
        ("reply-ranking-boosting", None, "answers.tsv"),
        ("kg-temporal", "quick", "test.txt"),
    ],
)
def test_results_are_read_without_unpickling(name, preset, answers, project, monkeypatch):
    result = xp.run(name, preset=preset, folds=2)
    stored = artifact(result.run_id, "model/objects.pkl").read_bytes()
    assert b"xp_experiments." not in stored and b"xp." not in stored
    for module, attribute in [(pickle, "loads"), (pickle, "load"), (pickles, "Unpickler")]:
        monkeypatch.setattr(module, attribute, None)

    assert xp.list_runs().boards[0].runs
    assert xp.compare(result.name, result.name).differences[0].difference == 0
    assert np.isfinite(xp.score(result.name, next(project.glob(".xp/samples/*")) / answers).score)


def test_a_store_opens_after_xps_modules_have_moved(tmp_path):
    data = lay_out()
    first, second = (xp.run("tabular-linear", data, folds=2, seed=seed) for seed in (0, 1))
    moved = shutil.copytree(ROOT / "platform/xp", tmp_path / "moved/xp")
    for old, new in [("io/schema", "io/column_types"), ("results/predictor", "results/fitted")]:
        (moved / f"{old}.py").rename(moved / f"{new}.py")
        for path in moved.rglob("*.py"):
            text = path.read_text(encoding="utf-8")
            path.write_text(
                text.replace(*(f"xp.{x}".replace("/", ".") for x in (old, new))), "utf-8"
            )
    env = os.environ | {"PYTHONPATH": str(moved.parent)}

    command("blend", first.name, second.name, env=env)
    command("predict", first.name, "--data", data, "--out", "again.csv", env=env)
    assert pd.read_csv("again.csv").equals(pd.read_csv(first.submission))


def test_a_model_whose_weights_changed_is_refused():
    data = lay_out()
    first, second = (
        xp.run(
            experiment(model=xp.LightGBM(n_estimators=n, early_stopping_rounds=0)), data, folds=2
        )
        for n in (5, 50)
    )
    shutil.copy(*(artifact(run.run_id, "model/lightgbm-1.txt") for run in (second, first)))
    with pytest.raises(xp.XpError, match="does not reproduce"):
        xp.predict(first.name, data, "again.csv")


def test_a_feature_that_depends_on_its_batch_still_predicts_the_submission():
    class Rank(xp.LabelFree):
        def transform(self, X):
            return X["x"].rank(pct=True)

    result = xp.run(experiment(features=[Rank()]), data := lay_out(), folds=2)
    again = xp.predict(result.name, data, "again.csv")
    assert again.submission.read_bytes() == result.submission.read_bytes()


def test_fingerprints_keep_the_values_of_the_first_release():
    rows = pd.DataFrame(
        {
            "number": [1.5, np.nan],
            "text": pd.array(["é", None], dtype="str"),
            "date": np.array(["2024-01-31", "NaT"], dtype="datetime64[us]"),
            "other": [[1, 2], {"a": True}],
        },
        index=pd.Index(["b", "a"], name="id"),
    )
    assert rows_fingerprint(rows, np.array([0, 1])) == "f2fc95f7d7744e1e"
