"""The files that a run keeps: predictions as Parquet, and the model with native weights."""

import json
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp import portable
from xp.arrays import Array, as_columns
from xp.data import Truth
from xp.errors import XpError
from xp.running.outcome import Outcome, TestPredictions
from xp.running.scorers import Predictor

FORMAT = 1
PREDICTIONS, MODEL = "predictions", "model"

_ABOUT, _PREDICTED = "about.json", "predicted "


def write_predictions(outcome: Outcome, folder: Path) -> None:
    portable.save(outcome.task, folder / "task")
    truth, names = outcome.truth, outcome.task.target_.columns
    table = _table(truth.ids, outcome.out_of_fold, names)
    labels = as_columns(truth.labels)
    label_names = (
        ["label"] if truth.labels.ndim == 1 else [f"label {i}" for i in range(labels.shape[1])]
    )
    known = pd.DataFrame(labels, columns=label_names).assign(fold=outcome.folds)
    known = known if truth.groups is None else known.assign(group=truth.groups)
    pd.concat([table, known], axis=1).to_parquet(folder / "out_of_fold.parquet", index=False)
    if test := outcome.test:
        _table(test.layout.index, test.values, names).to_parquet(
            folder / "test.parquet", index=False
        )
        test.layout.reset_index(drop=True).to_parquet(folder / "layout.parquet")
    _write_about(
        folder,
        fingerprint=outcome.fingerprint,
        test_fingerprint=test and test.fingerprint,
        id_name=test and test.layout.index.name,
        seed_scores=outcome.seed_scores,
        has_model=outcome.load_predictor is not None,
    )


def read_outcome(name: str, folder: Path, load_predictor: Callable[[], Predictor]) -> Outcome:
    about, table = _read_about(folder), pd.read_parquet(folder / "out_of_fold.parquet")
    labels = table["label"] if "label" in table else table.filter(regex=r"^label \d+$")
    groups = table["group"].to_numpy() if "group" in table else None
    outcome = Outcome(
        name=name,
        task=_load(folder / "task", about),
        fingerprint=about["fingerprint"],
        truth=Truth(pd.Index(table["id"]), labels.to_numpy(), groups),
        folds=table["fold"].to_numpy(),
        out_of_fold=_predicted(table),
        seed_scores=about["seed_scores"],
        load_predictor=load_predictor if about["has_model"] else None,
    )
    if about["test_fingerprint"]:
        test = pd.read_parquet(folder / "test.parquet")
        layout = pd.read_parquet(folder / "layout.parquet").reindex(range(len(test)))
        layout.index = pd.Index(test["id"]).rename(about["id_name"])
        outcome.test = TestPredictions(layout, _predicted(test), about["test_fingerprint"])
    return outcome


def write_model(outcome: Outcome, folder: Path) -> None:
    predictor = outcome.predictor
    portable.save(predictor, folder)
    if outcome.test and predictor.example.index.isin(outcome.test.layout.index).all():
        expected = outcome.submitted()[
            outcome.test.layout.index.get_indexer(predictor.example.index)
        ]
    else:
        expected = predictor.predict_raw(predictor.example)
    np.save(folder / "expected.npy", expected)
    _write_about(folder)


def read_model(folder: Path) -> Predictor:
    predictor: Predictor = _load(folder, _read_about(folder))
    return predictor


def reproduces(folder: Path) -> bool:
    """Whether a stored model still predicts what its run did, up to another machine's rounding."""
    predictor, expected = read_model(folder), np.load(folder / "expected.npy")
    now = predictor.predict_raw(predictor.example)
    return now.shape == expected.shape and predictor.task.target_.agree(now, expected)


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


def _load(folder: Path, about: dict[str, Any]) -> Any:
    made_with = about["python"].rpartition(".")[0]
    if made_with != platform.python_version().rpartition(".")[0] and portable.holds_code(folder):
        raise XpError(f"This holds your own code, compiled for Python {made_with}. Load it there.")
    return portable.load(folder)
