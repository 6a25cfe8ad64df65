"""In every family, a model answers alike however it is asked, and is judged on later rows."""

import json
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server

import xp
from support import client
from xp.config.discovery import find_experiment
from xp.config.recipe import Recipe, presets_of

# An experiment of each family, with its sample's file of labelled rows and what it names.
FAMILIES = {
    "tabular-linear": "train.csv",
    "question-pairs-lightgbm": "train.csv",
    "reply-ranking-boosting": "train.tsv",
    "lipreading-words": "lip_train.txt",
    "kg-transe": "valid.txt",
}


def version(name, labelled, share):
    """Trained on the sample, with only the first lines of one file."""
    Path(folder := f"data-{share}").mkdir()
    Recipe.of(name).task.write_sample(Path(folder))
    lines = Path(folder, labelled).read_text().splitlines(keepends=True)
    Path(folder, labelled).write_text("".join(lines[: int(len(lines) * share)]))
    preset = "quick" if "quick" in presets_of(find_experiment(name)) else None
    keys = [key for key in Recipe.of(name, preset).parameters() if key.endswith(".epochs")]
    result = xp.run(name, folder, preset=preset, folds=2, settings=dict.fromkeys(keys, 2))
    return result, f"model/{xp.register_model(result.name, 'model').version}"


def asked(model, body, kind):
    schema = model.metadata.get_input_schema()
    answer = scoring_server.invocations(body.encode(), kind, model, schema)
    return pd.DataFrame(json.loads(answer.response)["predictions"])


@pytest.mark.parametrize(("name", "labelled"), FAMILIES.items())
def test_a_family_is_served_scored_checked_and_promoted(name, labelled):
    (_, old), (result, new) = (version(name, labelled, share) for share in (0.4, 1))
    model = mlflow.pyfunc.load_model(client().get_model_version_download_uri("model", "2"))
    task = model._model_impl.predictor.task
    rows = task.target_.example(task.read_test(Path("data-1")).rows)
    request = task.raw_example(rows) if hasattr(task, "raw_example") else rows
    submitted = result.test_predictions.set_axis(result.test_predictions.index.astype(str))
    split = request.to_json(orient="split", index=False, double_precision=15)

    assert (
        xp.predict(new, "data-1", "again").submission.read_text() == result.submission.read_text()
    )
    for answer in [
        model.predict(request),
        asked(model, request.to_csv(index=False), "text/csv"),
        asked(model, f'{{"dataframe_split": {split}}}', "application/json"),
    ]:
        expected = submitted.loc[rows.index.astype(str), answer.columns].set_axis(answer.index)
        pd.testing.assert_frame_equal(answer, expected, check_dtype=False, rtol=1e-5)

    later = Path("data-1", labelled)
    scored = xp.score(old, data=later)
    assert scored.seen_rows / scored.rows == pytest.approx(0.4, abs=0.1)
    assert xp.score(new, data=later).seen_rows == scored.rows
    assert not [
        each for each in xp.check(new, later).findings if each.check == "drift" and each.names
    ]

    xp.promote(old)
    assert xp.promote(new, force=True).comparison
    assert xp.list_models("model").history[-1]["rows"] == pytest.approx(
        scored.rows - scored.seen_rows, abs=6
    )
    xp.promote(old, alias="other")
    xp.register_model(old, "model")
    on_file = xp.promote("model/3", on=later, alias="other")
    assert on_file.comparison.difference == 0
