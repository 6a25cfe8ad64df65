"""`xp report`, `xp explain` and what `xp compare` says of data and code."""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from typer.testing import CliRunner

import xp
from support import ROOT, artifact, customers, experiment, lay_out, out_of_fold, shared_data, write
from xp.cli.main import app

pytestmark = pytest.mark.renders

OWN = """
import pandas as pd
from sklearn.linear_model import LogisticRegression

import xp

class Scaled(xp.FeatureSet):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return pd.DataFrame({"x": X["x"].abs() ** POWER * float(open("rate.txt").read())})

@xp.register("NAME")
class Own(xp.Experiment):
    task, features, model = xp.Table(), [Scaled()], LogisticRegression()
"""


def run(data="data", **options):
    return xp.run(experiment(**options.pop("parts", {})), data, **{"folds": 2} | options)


def said(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


def adds_up(explanation):
    total = explanation.base + explanation.contributions["contribution"].sum()
    return total == pytest.approx(explanation.prediction, rel=1e-4, abs=1e-5)


def test_a_report_has_each_part_as_a_frame_and_is_kept_with_its_run():
    table = customers(900)
    table.loc[:199, "noise"] //= 2
    result = run(lay_out(table, test_rows=200))
    report = xp.report(result.name, by=["city", "fold"], out="page.html")

    assert not report.not_shown and report.score == result.score
    assert list(report.importances["input"]) == ["x", "city", "noise"]
    assert report.importances["low"][0] > 0 > report.importances["low"][2]
    assert report.effects.query("input == 'x'")["prediction"].is_monotonic_increasing
    assert report.by.groupby("column")["rows"].sum().tolist() == [700, 700]
    assert report.confusion["rows"].sum() == report.calibration["rows"].sum() == 700
    assert list(report.drift.query("is_clear")["column"]) == ["noise"]
    worst = report.worst_rows
    assert list(worst["true"]) == list(table.set_index("id").loc[worst.index, "churned"])
    assert list(worst["city"]) == list(table.set_index("id").loc[worst.index, "city"])
    assert artifact(result.run_id, "report.html").read_bytes() == Path("page.html").read_bytes()
    assert report._repr_html_().startswith("<iframe") and "segments" in report.tables

    printed = json.loads(said("report", result.name, "--json"))
    assert printed["worst_rows"][0]["id"] == worst.index[0] and "rows" not in printed
    assert "city" in said("report", result.name, "--by", "cty", status=2)
    assert "part of the data" in said("report", result.name, "--out", "data/train.csv", status=2)


def test_on_adult_a_planted_segment_comes_first_and_flipped_labels_are_suspected():
    table, rng = pd.read_csv(shared_data("adult") / "train.csv"), np.random.default_rng(1)
    inside = (table["occupation"] == "Sales") & (table["sex"] == "Female")
    is_flipped = (rng.random(len(table)) < 0.02) & ~inside
    labels = (table["income"] == ">50K") ^ is_flipped
    table["income"] = labels.mask(inside, rng.random(len(table)) < 0.5).astype(int)
    result = xp.run("tabular-lightgbm", lay_out(table, test_rows=100), folds=2)
    report = xp.report(result.name)

    first = report.segments["segment"][0]
    assert set(first.split(" and ")) == {"occupation = Sales", "sex = Female"}
    suspects = report.rows.query("suspect").index[:50].astype(int)
    assert len(suspects) == 50 and suspects.isin(table["id"][is_flipped]).sum() > 25


def test_a_model_of_random_labels_has_no_weak_segment_and_no_suspect():
    table = customers(2000)
    table["churned"] = np.random.default_rng(1).permutation(table["churned"])
    report = xp.report(run(lay_out(table)).name)
    assert report.segments.empty and not report.rows["suspect"].any()
    assert "No segment does worse" in report.to_html()


def test_contributions_are_the_shapley_values_under_the_users_names():
    table = customers(100).drop(columns=["city", "churned"]).rename(columns={"x": "größe (m)"})
    table["price"] = 3 * table["größe (m)"] + 5
    result = run(
        lay_out(table, test_rows=20),
        parts={"model": LinearRegression()},
        settings={"allow": "leak"},
    )
    row = xp.explain(result.name, "0003")
    values = row.contributions.set_index("input")["contribution"]

    assert row.prediction == pytest.approx(table["price"][3], abs=1e-4) and adds_up(row)
    assert values["noise"] == pytest.approx(0, abs=1e-4)
    assert values["größe (m)"] == pytest.approx(table["price"][3] - table["price"].mean(), abs=0.6)
    assert "größe (m)" in said("explain", result.name, "--id", "0050")
    assert json.loads(said("explain", result.name, "--id", "0003", "--json"))["contributions"]
    assert "0020" in said("explain", result.name, "--id", "3", status=2)
    assert len(xp.report(result.name).residuals)


def test_a_row_is_explained_by_the_models_that_held_it_out():
    lay_out()
    first = run(parts={"model": xp.LightGBM(n_estimators=9)}, folds=3, settings={"seeds": 2})
    blend = xp.blend(first.name, run(seed=7).name, method="mean")
    for result in (first, blend):
        for row_id, stored in out_of_fold(result).set_index("id")["predicted yes"][:3].items():
            row = xp.explain(result.name, row_id)
            assert row.prediction == pytest.approx(stored) and adds_up(row)
    narrow = run(settings={"ignore": "x"})
    report = xp.report(xp.blend(narrow.name, blend.name, method="mean").name)
    assert not report.not_shown and report.importances["input"][0] == "x"


def test_without_its_model_or_its_data_a_report_says_what_it_cannot_show():
    result = run(lay_out())
    out_of_fold(result)[["id", "predicted yes"]].to_csv("theirs.csv", index=False)
    imported = xp.report(xp.import_run("theirs", like=result.name, out_of_fold="theirs.csv").name)
    assert "no model" in imported.not_shown["importances and effects"]
    assert "city" in imported.worst_rows and len(imported.drift)

    whole = xp.report(result.name).to_html()
    shutil.move("data", "moved")
    gone = xp.report(result.name, by="city")
    assert "is no longer at" in gone.to_html() and "the loss by city" in gone.not_shown
    assert len(gone.calibration) and len(gone.worst_rows) and "city" not in gone.worst_rows
    assert artifact(result.run_id, "report.html").read_text("utf-8") == whole
    assert xp.report(result.name, data="moved").to_html() == whole

    pd.read_csv("moved/test.csv", dtype=str)[:50].to_csv("moved/test.csv", index=False)
    assert "The test rows have changed" in xp.report(result.name, data="moved").to_html()

    lay_out(customers().assign(x=lambda table: table["x"][::-1].to_numpy()))
    assert "have changed" in said("report", result.name)
    assert "have changed" in said("explain", result.name, "--id", "0100", status=2)
    assert "have changed" in said("report", result.name, "--data", "data", status=2)


def test_two_runs_show_where_one_gained_and_what_differs():
    table = customers(1500)
    table.loc[table["city"] == "Lima", "churned"] = "no"
    lay_out(table)
    blind, seeing = run(parts={"features": [xp.Columns(["x"])]}), run()
    report = xp.report(blind.name, seeing.name)

    assert report.baseline.difference.verdict == "better" and not report.not_shown
    best = report.changed_segments.iloc[0]
    assert "city = Lima" in best["segment"] and best["low"] > 0
    assert (report.changed_rows["gain"] > 0).sum() == 15
    assert "features.columns.names" in set(report.differences["what"])
    assert "Every row has the same loss" in xp.report(blind.name, blind.name).to_html()

    other = xp.report(seeing.name, run(lay_out(folder="other"), seed=1).name)
    assert "training data differs" in other.to_html()
    assert other.changed_rows.empty and other.baseline.difference is None


def test_a_comparison_says_when_the_code_or_the_data_differs():
    lay_out(), write("rate.txt", "1")
    names = []
    for power, rate, seed in [(1, 1, 0), (1, 1, 0), (2, 1, 0), (1, 3, 1)]:
        write("experiments/own.py", OWN.replace("POWER", str(power)).replace("NAME", "own"))
        write("rate.txt", str(rate))
        names.append(xp.run("own", "data", folds=2, seed=seed).name)
    _, same, edited, other = (each.differs for each in xp.compare(*names).runs)

    assert same == []
    assert edited == ["own.py differs (lines: 1 added, 1 removed)."]
    assert other == [
        "The rows are split into other folds.",
        "The file rate.txt, which both runs read, differs.",
    ]
    assert edited[0] in said("compare", names[0], names[2])
    (diff,) = xp.report(names[0], names[2]).differences["detail"]
    assert "+" in diff and "** 2" in diff


def test_csv_for_a_person_holds_no_formula():
    table = customers().rename(columns={"noise": "=1+1"})
    table["city"] = table["city"].map({"Oslo": "=2+2", "Rome": "@SUM(A1)", "Lima": "-利马"})
    table["id"] = "+" + table["id"] + "x"
    xp.report(run(lay_out(table)).name, by="city", tables="tables")

    def cells(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {cell for row in csv.reader(file) for cell in row}

    found = set().union(*map(cells, Path("tables").iterdir()))
    assert {"'=1+1", "'=2+2", "'@SUM(A1)", "'-利马"} <= found
    starts = pd.Series([cell for cell in found if cell.startswith(("=", "+", "-", "@"))])
    assert len(starts) and pd.to_numeric(starts, errors="coerce").notna().all()


@pytest.mark.parametrize("kind", ["classes", "targets", "ranking"])
def test_every_kind_of_target_has_its_diagnostics(kind):
    table, model = customers().rename(columns={"noise": "loss"}), xp.LightGBM(n_estimators=9)
    task = {
        "classes": xp.Table(target="city"),
        "targets": xp.Table(target=["x", "loss"]),
        "ranking": xp.Ranking(target="churned", group="query", grades=["no", "yes"]),
    }[kind]
    table.insert(1, "query", table.index // 6)
    result = run(lay_out(table, test_rows=0), parts={"task": task, "model": model})
    report = xp.report(result.name)

    assert list(report.not_shown) == ["drift"] and len(report.importances)
    if kind == "targets":
        assert set(report.residuals["target"]) == {"x", "loss"}
    else:
        assert report.confusion["rows"].sum() == 300 and "loss (data)" in report.worst_rows
    row = xp.explain(result.name, "0007", output="Rome" if kind == "classes" else None)
    stored = out_of_fold(result).set_index("id").filter(like="predicted").loc["0007"]
    assert adds_up(row) and np.isclose(stored.to_numpy(), row.prediction).any()


def test_runs_of_the_first_release_have_reports(project):
    with tarfile.open(ROOT / "tests/artifacts/format1/store.tar.xz") as archive:
        archive.extractall(project, filter="data")
    runs = json.loads(Path("expected/results.json").read_text())["runs"]
    report = xp.report("trees", "tabular", data=runs["tabular"]["folder"])
    assert not report.not_shown and len(report.importances) and len(report.changed_rows)
    assert adds_up(xp.explain("trees", report.rows.index[0], data=runs["trees"]["folder"]))
