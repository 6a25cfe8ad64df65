"""The files that a run keeps: predictions as Parquet, and the model with native weights."""

import json
import platform
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.artifacts import carried, documents, migration, pickles
from xp.core import Array, Report, Truth, XpError, as_columns, listed, passwords, using
from xp.pretrained.files import use_carried
from xp.results.outcome import Outcome, TestPredictions
from xp.results.predictor import Predictor
from xp.usercode.inputs import states
from xp.usercode.inputs.watch import watching
from xp.usercode.stored_files import WithFiles

FORMAT = 2

_ABOUT, _PREDICTED = "about.json", "predicted "
_SUBMITTED, _ALONE = "expected.npy", "example.npy"  # the example's predictions: see `write_model`


def write_predictions(outcome: Outcome, folder: Path) -> None:
    documents.save(outcome.task, folder / "task")
    truth, names = outcome.truth, outcome.task.target_.columns
    table = _table(truth.ids, outcome.out_of_fold, names)
    labels = as_columns(truth.labels)
    headings = [f"label {i}" for i in range(len(labels.T))] if truth.labels.ndim > 1 else ["label"]
    known = pd.DataFrame(labels, columns=headings).assign(fold=outcome.folds)
    known = known if truth.groups is None else known.assign(group=truth.groups)
    known = known if truth.weights is None else known.assign(weight=truth.weights)
    pd.concat([table, known], axis=1).to_parquet(folder / "out_of_fold.parquet", index=False)
    if test := outcome.test:
        table = _table(test.layout.index, test.values, names)
        table.to_parquet(folder / "test.parquet", index=False)
        test.layout.reset_index(drop=True).to_parquet(folder / "layout.parquet")
    _write_about(
        folder,
        fingerprint=outcome.fingerprint,
        test_fingerprint=test and test.fingerprint,
        id_name=test and test.layout.index.name,
        seed_scores=outcome.seed_scores,
        scheme=outcome.scheme,
        forward=outcome.forward,
        digests=outcome.digests,
        has_model=outcome.load_predictor is not None,
        inputs=states.without_libraries(outcome.report.reads),
    )


def read_outcome(name: str, folder: Path, load_predictor: Callable[[], Predictor]) -> Outcome:
    about, table = _read_about(folder), pd.read_parquet(folder / "out_of_fold.parquet")
    task = _load(folder / "task", about, documents.load)
    truth, folds = _truth(table), table["fold"].to_numpy()
    outcome = Outcome(name, task, about["fingerprint"], truth, folds, _predicted(table))
    outcome.seed_scores, outcome.digests = about["seed_scores"], about.get("digests", {})
    outcome.scheme, outcome.forward = about.get("scheme", ""), about.get("forward", False)
    outcome.load_predictor = load_predictor if about["has_model"] else None
    if about["test_fingerprint"]:
        test = pd.read_parquet(folder / "test.parquet")
        layout = pd.read_parquet(folder / "layout.parquet").reindex(range(len(test)))
        layout.index = pd.Index(test["id"]).rename(about["id_name"])
        outcome.test = TestPredictions(layout, _predicted(test), about["test_fingerprint"])
    return outcome


def read_truth(folder: Path) -> tuple[Truth, list[str]]:
    """The scored rows and the names of what was predicted, without loading the task."""
    table = pd.read_parquet(folder / "out_of_fold.parquet")
    names = [name.removeprefix(_PREDICTED) for name in table if name.startswith(_PREDICTED)]
    return _truth(table), names


def write_model(outcome: Outcome, folder: Path) -> None:
    """With the example's predictions twice: as the run submitted them, and predicted alone.

    They differ where a user's feature depends on the other rows of its batch.
    """
    predictor, test, alone = outcome.predictor, outcome.test, None
    # Such a feature may fail on a few rows, which must not end the run.
    with watching(predictor.predict_new, afresh=True) as watch, suppress(Exception):
        alone = predictor.predict_example()
    rows = len(outcome.truth) + (len(test.layout) if test else 0)
    luggage = carried.pack(watch, predictor.example, outcome.report.reads, rows)
    pickles.save(predictor, folder, luggage)
    if alone is not None:
        np.save(folder / _ALONE, alone)
        np.save(folder / _SUBMITTED, alone)
    if test and predictor.example.index.isin(test.layout.index).all():
        places = test.layout.index.get_indexer(predictor.example.index)
        np.save(folder / _SUBMITTED, outcome.submitted()[places])
    _write_about(folder, example_files=luggage.of_rows, left_behind=luggage.left_behind)


def read_model(folder: Path) -> Predictor:
    """Refuse a model that no longer predicts its example as it did when it was stored."""
    about = _read_about(folder)
    if changed := list(states.changed(about.get("left_behind", {}))):
        raise XpError(
            f"The model reads {listed(changed)}, which has changed since its run. A model carries "
            "a file whose path is relative, is written out in the code, or is a parameter."
        )
    use_carried(folder)
    with using(report=Report()), passwords.asking():
        predictor: Predictor = _load(folder, about, _load_predictor)
        if about["format"] < FORMAT:
            before = migration.example_predictions(predictor, folder)
        elif (folder / _ALONE).exists() and not any(states.changed(about.get("example_files", {}))):
            before = np.load(folder / _ALONE)
        else:
            before = None
        if before is None or predictor.is_close(predictor.predict_example(), before):
            return predictor
        raise XpError(
            "The model does not reproduce the predictions that were stored with it, so it is not "
            "used. Its files, a library or something that it fetches has changed since its run."
        )


def read_inputs(folder: Path) -> dict[str, str]:
    """The files, folders and variables that a run's steps read, from its predictions' folder."""
    return dict(_read_about(folder).get("inputs", {}))


def read_submitted(folder: Path) -> Array:
    """What a stored model's run submitted for its example rows."""
    return np.asarray(np.load(folder / _SUBMITTED))


def _load_predictor(folder: Path) -> Predictor:
    predictor: Predictor = (unpickler := pickles.Unpickler(folder)).load()
    if (mirror := unpickler.own_mirror()) is None:
        return predictor
    held_out, new = (
        WithFiles(f, mirror) for f in (predictor.predict_held_out, predictor.predict_new)
    )
    return replace(predictor, predict_held_out=held_out, predict_new=new)


def _truth(table: pd.DataFrame) -> Truth:
    labels = table["label"] if "label" in table else table.filter(regex=r"^label \d+$")
    groups, weights = (table[n].to_numpy() if n in table else None for n in ("group", "weight"))
    return Truth(pd.Index(table["id"]), labels.to_numpy(), groups, weights)


def _table(ids: pd.Index, values: Array, names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(values, columns=[f"{_PREDICTED}{name}" for name in names])
    table.insert(0, "id", ids)
    return table


def _predicted(table: pd.DataFrame) -> Array:
    return np.ascontiguousarray(table.loc[:, table.columns.str.startswith(_PREDICTED)])


def _write_about(folder: Path, **facts: Any) -> None:
    about = {"format": FORMAT, "python": platform.python_version()} | facts
    (folder / _ABOUT).write_text(json.dumps(about, indent=2), encoding="utf-8")


def _read_about(folder: Path) -> dict[str, Any]:
    about: dict[str, Any] = json.loads((folder / _ABOUT).read_text(encoding="utf-8"))
    if about["format"] > FORMAT:
        raise XpError(f"This was stored by a newer xp, in format {about['format']}. Upgrade xp.")
    return about


def _load(folder: Path, about: dict[str, Any], load: Callable[[Path], Any]) -> Any:
    made_with = about["python"].rpartition(".")[0]
    if made_with != platform.python_version().rpartition(".")[0] and pickles.holds_code(folder):
        raise XpError(f"This holds your own code, compiled for Python {made_with}. Load it there.")
    return load(folder) if about["format"] == FORMAT else migration.load(folder)
