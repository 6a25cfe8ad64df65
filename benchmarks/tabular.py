"""`xp run tabular` beside AutoGluon (preset medium) and FLAML.

Each tool is a fresh process on all cores, timed from its start until its test predictions are
written, and is scored on answers that it never reads. AutoGluon runs to its end. FLAML has no
end of its own, so it gets half of AutoGluon's time, which is also what xp is allowed. xp runs
with no options in an empty folder, so its time includes creating the store.

scikit-learn's sets are split 80/20 with seed 0, stratified where there are classes. A test score
counts as level unless it is worse than the better peer's by more than one standard error of
their difference, from 1,000 paired resamples of the test rows.

    python benchmarks/tabular.py [SET...] [--keep FOLDER] [--tools autogluon flaml xp]

With --keep, the results of tools that are not named are taken from an earlier run.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

from harness import DATA, HERE, PEERS_PYTHON, XP, Row, measure, record

METRICS = {
    "adult": "roc_auc",
    "ames": "rmse",
    "nursery": "accuracy",
    "breast_cancer": "roc_auc",
    "diabetes": "rmse",
    "digits": "accuracy",
    "wine": "accuracy",
    "iris": "accuracy",
}
FORMULAS = {
    "roc_auc": metrics.roc_auc_score,
    "rmse": metrics.root_mean_squared_error,
    "accuracy": lambda true, predicted: np.mean(true == predicted),
}
TOOLS = ["autogluon", "flaml", "xp"]


def lay_out(name, folder):
    if (DATA / name).is_dir():
        return DATA / name
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame.rename_axis("id")
    strata = None if METRICS[name] == "rmse" else table["target"]
    train, test = train_test_split(table, test_size=0.2, random_state=0, stratify=strata)
    train.to_csv(folder / "train.csv")
    test.drop(columns="target").to_csv(folder / "test.csv")
    test["target"].to_csv(folder / "answers.csv")
    return folder


def run(tool, data, metric, folder):
    out = folder / f"{tool}.csv"
    if tool == "xp":
        command = [*XP, "run", "tabular", "--data", data, "--out", out, "--json"]
    else:
        allowed = seconds("autogluon", folder) / 2 if tool == "flaml" else 0
        command = [
            PEERS_PYTHON,
            HERE.absolute() / "tabular_peers.py",
            tool,
            data,
            metric,
            allowed,
            out,
        ]
    with tempfile.TemporaryDirectory() as empty:
        (folder / f"{tool}.json").write_text(json.dumps(measure(*command, cwd=empty).wall))


def seconds(tool, folder):
    return json.loads((folder / f"{tool}.json").read_text())


def compared(name, data, folder):
    metric, answers = METRICS[name], pd.read_csv(data / "answers.csv", index_col=0).iloc[:, 0]
    true, sign = answers.to_numpy(), -1 if metric == "rmse" else 1
    predicted = {
        tool: pd.read_csv(folder / f"{tool}.csv", index_col=0).loc[answers.index].to_numpy()[:, 0]
        for tool in TOOLS
    }

    def score(tool, rows=slice(None)):
        return FORMULAS[metric](true[rows], predicted[tool][rows])

    rival = max(TOOLS[:2], key=lambda tool: sign * score(tool))
    draws = np.random.default_rng(0).integers(len(true), size=(1000, len(true)))
    error = np.std([score("xp", rows) - score(rival, rows) for rows in draws])
    lead = sign * (score("xp") - score(rival))
    ours, theirs = seconds("xp", folder), seconds("autogluon", folder)
    return [
        Row(
            f"tabular, {name}: test {metric}",
            f"{score('xp'):.5g} (lead {lead:+.2g} ± {error:.2g})",
            f"AutoGluon {score('autogluon'):.5g}, FLAML {score('flaml'):.5g}",
            None,
            "level with the better, to one standard error",
            lead >= -error,
        ),
        Row(
            f"tabular, {name}: wall time",
            f"{ours:.1f} s",
            f"AutoGluon {theirs:.1f} s",
            theirs / ours,
            "2x",
            theirs >= 2 * ours,
        ),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(METRICS))
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--tools", nargs="*", choices=TOOLS, default=TOOLS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            folder = (options.keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True, exist_ok=True)
            data = lay_out(name, folder).absolute()
            for tool in options.tools:
                run(tool, data, METRICS[name], folder)
            if all((folder / f"{tool}.json").exists() for tool in TOOLS):
                record("tabular", compared(name, data, folder))


if __name__ == "__main__":
    main()
