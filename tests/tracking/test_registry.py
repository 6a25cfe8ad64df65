import json
import shutil
import urllib.request
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import xp
from support import (
    answers,
    artifact,
    client,
    customers,
    experiment,
    free_port,
    lay_out,
    serving,
    wait_for,
    write,
)
from xp.tracking import embedded

OWN_CODE = """
import xp
from helpers import bend

class Bent(xp.FeatureSet):
    def transform(self, X):
        from late import FACTOR
        return bend(X[["x"]]) * FACTOR

@xp.register("own")
class Own(xp.Experiment):
    task = xp.Table()
    features = [xp.Columns(["city", "noise"]), Bent(), xp.TargetEncoding("city")]
    model = xp.LightGBM()
"""


def version_file(model, version, path):
    return Path(client().get_model_version_download_uri(model, str(version)), path)


def own_run():
    write("experiments/own.py", OWN_CODE)
    write("experiments/helpers.py", "def bend(x):\n    return x ** 3\n")
    write("experiments/late.py", "FACTOR = 2\n")
    return xp.run("own", lay_out(), folds=2)


def test_a_registered_model_is_served_with_the_data_the_cache_and_the_code_gone(tmp_path):
    result, rows = own_run(), pd.read_csv("data/test.csv", dtype={"id": str})
    xp.promote(f"churn/{xp.register_model(result.name, 'churn').version}")
    for folder in ("experiments", "data", ".xp"):
        shutil.rmtree(folder)
    port, uri = free_port(), embedded.uri_of(Path.cwd() / "mlflow.db")
    serve = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/churn@champion",
        "--env-manager",
        "local",
        "-p",
        port,
    ]

    with serving(*serve, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": uri}):
        wait_for(lambda: answers(port, "/ping"))
        body = json.dumps({"dataframe_split": rows.to_dict("split")}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        served = pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"])

    np.testing.assert_allclose(served.churned, pd.read_csv(result.submission).churned)


def test_the_pyfunc_takes_integers_gaps_and_new_categories():
    result = xp.run("tabular-lightgbm", lay_out(), folds=2)
    xp.register_model(result.name, "churn")
    model = mlflow.pyfunc.load_model(client().get_model_version("churn", "1").source)
    rows = pd.DataFrame({"x": [2, -2], "city": ["Kyiv", None], "noise": [None, 3]}, index=[7, 7])

    chances = model.predict(rows).churned

    assert list(chances.index) == [7, 7] and chances.iloc[0] > 0.5 > chances.iloc[1]
    assert model.metadata.get_input_schema().required_input_names() == ["x", "city", "noise"]
    assert "xp==" not in version_file("churn", 1, "requirements.txt").read_text()


def test_a_stored_model_keeps_its_own_code_while_the_project_changes():
    first = own_run()
    write("experiments/helpers.py", "def bend(x):\n    return -x\n")
    write("experiments/late.py", "FACTOR = -7\n")
    second = xp.run("own", "data", folds=2)
    both = xp.blend(first.name, second.name, method="mean")
    for run in (first, second, both):
        assert (
            xp.predict(run.name, "data", "out.csv").submission.read_text()
            == run.submission.read_text()
        )


def test_promotion_needs_a_better_score_on_the_same_data_and_can_be_undone():
    data = lay_out()
    for folder, names in [
        (data, "city"),
        (data, "x,city"),
        (data, "noise"),
        (lay_out(customers()[:-5], "b"), "x"),
    ]:
        xp.register_model(xp.run(experiment(), folder, settings={"names": names}).name, "churn")

    def champion():
        return [each.version for each in xp.list_models().versions if "champion" in each.aliases]

    assert xp.promote("churn/1").previous is None
    assert xp.promote("churn/2").comparison.verdict == "better"
    for version, reason in [(3, "verdict: worse"), (4, "not comparable.*--on FILE")]:
        with pytest.raises(xp.XpError, match=reason) as refusal:
            xp.promote(f"churn/{version}")
        assert (refusal.value.exit_status, champion()) == (1, [2])
    xp.promote("churn/3", force=True)
    last = xp.list_models("churn").history[-1]
    assert (last["forced"], last["from"], last["to"]) == (True, 2, 3) and last["by"] and last["at"]
    assert [xp.rollback("churn").version for _ in range(3)] == [2, 1, None]
    assert champion() == []
    with pytest.raises(xp.XpError, match="no promotion to undo"):
        xp.rollback("churn")


def test_a_model_that_does_not_reproduce_its_run_is_never_promoted():
    runs = [xp.run("tabular-lightgbm", lay_out(), seed=seed, folds=2) for seed in (0, 1)]
    xp.register_model(runs[0].name, "churn")
    shutil.copy(
        artifact(runs[1].run_id, "model/lightgbm-1.txt"),
        version_file("churn", 1, "data/model"),
    )
    with pytest.raises(xp.XpError, match="does not reproduce"):
        xp.promote("churn/1", force=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xp.register_model("any", "a/b"), "name has only"),
        (lambda: xp.promote("churn/1", alias="latest"), "reserves"),
        (lambda: xp.promote("churn'/1"), "Unknown model"),
    ],
)
def test_bad_names_are_refused(call, message):
    with pytest.raises(xp.InputError, match=message):
        call()
