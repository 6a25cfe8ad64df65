"""One answer, whichever way it is asked."""

import json
import re
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server

import xp
from support import client, customers, experiment, lay_out


def served(result, name="model"):
    version = xp.register_model(result.name, name).version
    return mlflow.pyfunc.load_model(folder_of(name, version))


def folder_of(name="model", version=1):
    return client().get_model_version_download_uri(name, str(version))


def post(model, body, kind="application/json"):
    """What `mlflow models serve` does with a request."""
    body = json.dumps(body) if kind == "application/json" else body
    answer = scoring_server.invocations(
        body.encode(), kind, model, model.metadata.get_input_schema()
    )
    return pd.DataFrame(json.loads(answer.response)["predictions"])


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def awkward_table(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(rows)],
            "country": rng.choice(["NA", "", "None", "DE"], rows),
            "code": rng.choice(["007", "7", "070"], rows),
            "flag": rng.choice([True, False], rows),
            "whole": rng.integers(5, size=rows),
            "gappy": np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
            "day": (np.datetime64("2024-01-01") + rng.integers(300, size=rows)).astype(str),
        }
    )
    effects = sum(pd.factorize(table[name])[0] for name in ("country", "code", "flag", "whole"))
    return table.assign(y=effects + rng.normal(size=rows) / 10)


def test_csv_json_and_frames_give_the_submission_for_cells_that_pandas_would_change():
    result = xp.run("tabular-lightgbm", lay_out(awkward_table()), folds=2)
    model, expected = served(result), pd.read_csv(result.submission).y
    text = pd.read_csv("data/test.csv", dtype=str, keep_default_na=False)
    typed = awkward_table().iloc[:60, :-1]
    typed = typed.assign(day=pd.to_datetime(typed.day), code=typed.code.astype("category"))

    answers = [
        model.predict(text),
        model.predict(typed),
        pd.concat(model.predict(typed.iloc[[row]]) for row in range(60)),
        post(model, Path("data/test.csv").read_text(), "text/csv"),
        post(model, re.sub(r"(?m)^(\d.*)$", r"\1,", Path("data/test.csv").read_text()), "text/csv"),
        post(model, {"dataframe_split": text.to_dict("split")}),
        post(model, {"dataframe_records": records(awkward_table().iloc[:60])}),
        post(model, {"inputs": records(awkward_table().iloc[:60, :-1])}),
    ]

    for answer in answers:
        np.testing.assert_allclose(answer.y, expected)
    types = {each.name: each.type.name for each in model.metadata.get_input_schema()}
    assert types == dict.fromkeys(typed, "string") | {"whole": "double", "gappy": "double"}
    np.testing.assert_allclose(model.predict(model.input_example).y, expected[:8])


def test_a_bad_request_gets_status_400_with_the_column_and_the_value():
    model = served(xp.run(experiment(), lay_out(), folds=2))
    row = {"x": "abc", "city": "Oslo", "noise": 1}
    for request, kind, message in [
        ("x,city,noise\n1,Oslo,2\nabc,Oslo,1\n", "text/csv", "column 'x'.*'abc'"),
        ({"dataframe_records": [row]}, "application/json", "column 'x'.*'abc'"),
        ("x,noise\n1,2\n", "text/csv", "lacks the column 'city'"),
        ("x,city,noise\n", "text/csv", "no rows"),
        ("", "text/csv", "not CSV"),
    ]:
        with pytest.raises(MlflowException) as refusal:
            post(model, request, kind)
        assert refusal.value.get_http_status_code() == 400
        assert re.search(message, json.loads(refusal.value.serialize_as_json())["message"])
    with pytest.raises(xp.InputError):
        model.predict(pd.DataFrame([row]))


class ById(xp.LabelFree):
    known = customers().set_index("id").x

    def transform(self, X):
        return self.known.reindex(X.index).rename("joined")


class ByBatch(xp.LabelFree):
    def transform(self, X):
        return X["x"].rank().rename("place")


def test_a_feature_joined_on_the_id_is_served_and_the_id_is_then_required():
    result = xp.run(experiment(features=[xp.Columns(["city"]), ById()]), lay_out(), folds=2)
    model, expected = served(result), pd.read_csv(result.submission).churned
    rows = pd.read_csv("data/test.csv")  # which turns the id 0007 into 7

    np.testing.assert_allclose(model.predict(rows[::-1]).churned, expected[::-1])
    np.testing.assert_allclose(model.predict(rows.set_index("id")).churned, expected)
    np.testing.assert_allclose(
        post(model, Path("data/test.csv").read_text(), "text/csv").churned, expected
    )
    with pytest.raises(MlflowException, match="lacks the column 'id'"):
        model.predict(rows.drop(columns="id"))


def test_a_model_that_would_be_served_otherwise_is_not_registered():
    result = xp.run(experiment(features=[ByBatch()]), lay_out(), folds=2)
    with pytest.raises(xp.XpError, match=r"id 0000, .* in 'churned'.*'place' of features.by_batch"):
        xp.register_model(result.name, "model")
    assert not xp.list_models().versions


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_models_keep_mlflows_own_checks():
    served(xp.run(experiment(), lay_out(), folds=2))
    signature = mlflow.models.infer_signature(pd.DataFrame({"x": [1.5]}))
    mlflow.pyfunc.save_model(
        "other", python_model=lambda model_input: 0, signature=signature, pip_requirements=[]
    )
    with pytest.raises(MlflowException, match="Can not safely convert"):
        mlflow.pyfunc.load_model("other").predict(pd.DataFrame({"x": [2]}))


def test_a_lightgbm_model_needs_only_what_it_lists_and_its_dockerfile_has_openmp():
    import optuna  # noqa: F401  # a process that has more loaded must not list more

    served(xp.run("tabular-lightgbm", lay_out(), folds=2))
    folder = Path(folder_of().removeprefix("file://"))
    listed = {line.partition("=")[0] for line in (folder / "requirements.txt").read_text().split()}
    assert {"lightgbm", "pandas", "mlflow"} <= listed
    assert not listed & {"torch", "numba", "optuna", "opencv-python-headless", "typer", "xp"}

    script = """if True:
        import builtins, sys, mlflow
        from importlib.metadata import packages_distributions
        from mlflow.models.flavor_backend_registry import get_flavor_backend

        def noting(name, scope=None, *rest, original=__import__, **options):
            if (scope or {}).get("__name__", "").startswith("xp"):
                imported.add(name.partition(".")[0])
            return original(name, scope, *rest, **options)

        imported, builtins.__import__ = set(), noting
        model = mlflow.pyfunc.load_model(path := sys.argv[1])
        model.predict(model.input_example)
        found = sum(filter(None, map(packages_distributions().get, imported)), [])
        used = {each.lower().replace("_", "-") for each in found}
        assert "pandas" in used and used - {"xp"} <= set(sys.argv[2:]), used
        assert not {"torch", "numba", "optuna", "cv2"} & set(sys.modules)
        get_flavor_backend(path, env_manager="local").generate_dockerfile(path, "image")
    """
    subprocess.run([sys.executable, "-c", script, folder, *listed], check=True)
    assert "libgomp1" in Path("image/Dockerfile").read_text()
