"""Users' own experiments, estimators, tasks, metrics and blenders."""

import os

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import xp
from support import artifact, command, customers, experiment, lay_out, write


def test_new_writes_an_experiment_that_runs_and_is_logged_with_its_source():
    created = xp.new("my-churn")
    result = xp.run("my-churn", lay_out())
    assert result.score > 0.7
    assert artifact(result.run_id, "source/my_churn.py").read_text() == created.path.read_text()
    with pytest.raises(xp.XpError, match="already"):
        xp.new("my-churn")


def test_a_file_may_be_named_like_a_library():
    xp.new("random")
    assert xp.run("random", folds=2).sample


def test_a_broken_file_is_reported_with_its_line_and_stops_no_other():
    xp.new("fine")
    write("experiments/typo.py", "import xp\n\ndef f(:\n")
    write(
        "experiments/raises.py",
        'import xp\n\n@xp.register("bad")\nclass Bad(xp.Experiment):\n    task = 1 / 0\n',
    )

    listing = xp.list_experiments()

    assert "fine" in [each.name for each in listing.experiments]
    problems = "\n".join(listing.problems)
    assert "typo.py, line 3: SyntaxError" in problems
    assert "raises.py, line 5: ZeroDivisionError" in problems
    with pytest.raises(xp.InputError, match=r"raises\.py, line 5"):
        xp.run("bad")


def test_a_duplicate_name_is_an_error():
    write("experiments/copy_of.py", xp.new("twice").path.read_text())
    with pytest.raises(xp.InputError, match=r"twice: in .*copy_of\.py and .*twice\.py"):
        xp.run("twice")
    assert any("registered twice" in problem for problem in xp.list_experiments().problems)


def test_an_installed_package_plugs_in_through_its_entry_point(tmp_path):
    xp.new("plugged").path.rename(write(tmp_path / "site/plug_in.py", ""))
    write(tmp_path / "site/plug_in-1.0.dist-info/METADATA", "Name: plug-in\nVersion: 1.0\n")
    write(
        tmp_path / "site/plug_in-1.0.dist-info/entry_points.txt",
        "[xp.experiments]\nany = plug_in\n",
    )
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    listing = command("list", "plug*", env=os.environ | {"PYTHONPATH": path})
    assert [each["name"] for each in listing["experiments"]] == ["plugged"]


ONE_HOT = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["x"]))
WORDS = make_column_transformer((CountVectorizer(), "city"), sparse_threshold=1)


@pytest.mark.parametrize(
    ("features", "model"),
    [
        ([xp.Columns()], LinearSVC()),
        ([xp.Columns()], HistGradientBoostingClassifier(max_iter=20)),
        ([], make_pipeline(ONE_HOT, LogisticRegression())),
        ([], LogisticRegression()),
        ([xp.Columns(["x", "noise"]), xp.AssumedLabelFree(WORDS)], LogisticRegression()),
        ([xp.Columns(), WORDS], xp.LightGBM()),
    ],
)
def test_any_estimator_or_transformer_works_on_text_and_gaps(features, model):
    table = customers()
    table.loc[::7, "noise"] = None
    assert xp.run(experiment(features=features, model=model), lay_out(table), folds=2).score > 0.7


def test_a_torch_module_trains_and_gives_the_same_run_in_a_new_process():
    write(
        "experiments/net.py",
        """
        from torch import nn
        import xp

        @xp.register("net")
        class Net(xp.Experiment):
            task = xp.Table()
            features = [xp.Columns()]
            model = nn.Sequential(nn.LazyLinear(16), nn.ReLU(), nn.Linear(16, 1))
        """,
    )
    result = xp.run("net", lay_out(), folds=2, settings={"epochs": 40})
    assert result.score > 0.7
    assert artifact(result.run_id, "model/tensors.safetensors").exists()
    assert (
        command("run", "net", "--data", "data", "--folds", 2, "--set", "epochs=40")["computed"]
        == []
    )


def test_a_task_a_metric_and_a_blender_of_ones_own():
    write(
        "experiments/mine.py",
        """
        import numpy as np, pandas as pd, xp
        from sklearn.linear_model import Ridge

        class Lines(xp.Task):
            def read(self, folder):
                rows = pd.read_json(folder / "train.jsonl", lines=True)
                self.target_ = xp.Values(["noise"])
                return xp.Data(rows[["x"]], rows["noise"].to_numpy(), self.read_test(folder))

            def read_test(self, folder):
                rows = pd.read_json(folder / "test.jsonl", lines=True)
                return xp.Unlabelled(rows[["x"]], layout=rows[[]])

        @xp.register("lines")
        class OnLines(xp.Experiment):
            task = Lines(metric="worst")
            model = Ridge()
        """,
    )
    write(
        "experiments/extras.py",
        """
        import numpy as np, xp

        @xp.metric("worst", greater_is_better=False, needs="values")
        def worst(true, predicted):
            return np.abs(true - predicted).max()

        @xp.register("median")
        class Median(xp.Blender):
            def combine(self, members):
                return np.median(members, axis=0)
        """,
    )
    for name in ("train", "test"):
        customers(50).to_json(write(f"data/{name}.jsonl", ""), orient="records", lines=True)
    runs = [xp.run("lines", "data", settings={"alpha": alpha}) for alpha in (1, 10, 100)]

    blended = xp.blend(*(run.name for run in runs), method="median")

    assert (blended.metric, blended.score) == ("worst", pytest.approx(runs[1].score))
    assert list(pd.read_csv(blended.submission)) == ["id", "noise"]
    pd.DataFrame({"id": range(50), "noise": 0}).to_csv("answers.csv", index=False)
    assert xp.score(blended.name, "answers.csv").score == pytest.approx(
        pd.read_csv(blended.submission).noise.max()
    )
