"""Fills in a report, part by part. A part that cannot be made leaves its reason."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import Array, Data, InputError, XpError, without_passwords
from xp.io.names import find_column
from xp.monitoring.drift import compare
from xp.monitoring.profile import RowProfile
from xp.reports import diagnostics, reading
from xp.reports.held_out import Lineage
from xp.reports.importances import Probe
from xp.reports.losses import Losses, row_losses
from xp.reports.result import RunReport
from xp.reports.segments import Means, Segment
from xp.results.outcome import Outcome
from xp.tasks.showing import HasSegments

_WORST_ROWS, _CHANGED_ROWS = 50, 15
_MARKEDLY = 1.05  # a weak segment's loss is at least this many times the mean


class Assembly:
    def __init__(self, report: RunReport, lineage: Lineage, folder: Path) -> None:
        self.report, self.lineage, self.outcome = report, lineage, lineage.outcome
        self.task, self.truth = self.outcome.task, self.outcome.truth
        self.losses = _losses_of(self.outcome)
        self.table = self.losses.table(self.truth.ids).assign(fold=self.outcome.folds)
        self.data: Data | None = None
        self.scored = self.columns = self.table[[]]
        with self.attempt("the rows themselves, segments, importances, effects and drift"):
            data = reading.read_again(lineage, folder)
            scored = reading.scored_rows(self.outcome, data)
            [self.columns] = reading.describing_columns(self.task, scored)
            self.data, self.scored, report.has_data = data, scored, True

    def add_errors(self, by: Sequence[str]) -> None:
        report, losses, table = self.report, self.losses, self.table
        means = Means(losses.values, self.truth.groups)
        report.loss, report.mean_loss = losses.name, float(losses.values.mean())
        report.by = self._by(means, by)
        report.segments = self._segments(means.above(_MARKEDLY * report.mean_loss, self.columns))
        worst = np.lexsort((-losses.margins, -losses.values, ~table["suspect"]))
        report.rows = table.iloc[worst]
        report.worst_rows = self._with_rows(table, worst[:_WORST_ROWS])
        report.calibration = diagnostics.calibration(losses)
        report.confusion = diagnostics.confusion(losses)
        report.residuals = diagnostics.residuals(losses)
        report.ranks = diagnostics.ranks(losses)

    def add_importances(self) -> None:
        if self.data is None:
            return
        with self.attempt("importances and effects"):
            report, probe = self.report, Probe(self.lineage, self.scored)
            report.importances = probe.importances()
            if hasattr(self.task, "input_groups"):  # too few, and too large, to say much alone
                report.feature_importances = probe.feature_importances()
                report.effects = probe.feature_effects()
            else:
                leading = report.importances.query("importance > 0")["input"]
                report.effects = probe.effects(list(leading), self.columns)

    def add_drift(self) -> None:
        if self.data is None:
            return
        with self.attempt("drift"):
            if self.data.test is None:
                raise InputError("The data has no test rows.")
            if not reading.has_own_test_rows(self.outcome, self.data):
                self.report.notes.append(reading.OTHER_TEST_ROWS)
            ours, theirs = reading.describing_columns(self.task, self.scored, self.data.test.rows)
            self.report.drift = pd.DataFrame(map(asdict, compare(RowProfile.of(ours), theirs)))

    def add_changes(self, baseline: Outcome) -> None:
        """`baseline` has the same rows in the same order."""
        before = _losses_of(baseline)
        if before.name != self.losses.name:
            raise InputError(f"Their rows have other losses: {before.name}, {self.losses.name}.")
        gains, found = before.values - self.losses.values, []
        for sign in (1, -1):
            for each in Means(sign * gains, self.truth.groups).above(0, self.columns):
                low, high = sorted([sign * each.low, sign * each.high])
                scores = self._score(baseline, each.holds), self._score(self.outcome, each.holds)
                found.append((each.text, each.holds.sum(), sign * each.mean, low, high, *scores))
        names = ["segment", "rows", "gain", "low", "high", "score before", "score"]
        self.report.changed_segments = pd.DataFrame(found, columns=names)
        earlier, now = before.table(self.truth.ids), self.table
        said = now.filter(regex="^(predicted|rank|place|loss)").columns
        pairs = [each for n in said for each in (earlier[n].rename(f"{n} before"), now[n])]
        table = pd.concat([now.filter(regex="^true"), *pairs], axis=1).assign(gain=gains)
        order = np.argsort(-gains, kind="stable")
        gained, lost = order[gains[order] > 0], order[gains[order] < 0][::-1]
        chosen = np.r_[gained[:_CHANGED_ROWS], lost[:_CHANGED_ROWS]]
        self.report.changed_rows = self._with_rows(table, chosen)

    def _by(self, means: Means, names: Sequence[str]) -> pd.DataFrame:
        """The few columns that a task offers for segments are always shown."""
        known = {
            str(n): c for each in (self.table, self.scored, self.columns) for n, c in each.items()
        }
        own = list(self.columns) if isinstance(self.task, HasSegments) else []
        tables = {}
        for name in [*names, *own]:
            if self.data is None and name not in known:
                self.report.not_shown[f"the loss by {name}"] = "It needs the data."
                continue
            name = find_column(name, list(known), f"the rows of {self.outcome.name}")
            column = known[name].astype(str) if known[name].dtype == object else known[name]
            tables[name] = self._segments(means.by(column)).rename(columns={"segment": "value"})
        if not tables:
            return pd.DataFrame()
        return pd.concat(tables, names=["column"]).reset_index(0).reset_index(drop=True)

    def _segments(self, segments: list[Segment]) -> pd.DataFrame:
        table = []
        for each in segments:
            score = self._score(self.outcome, each.holds)
            loss = each.mean, max(each.low, 0), each.high
            table.append((each.text, each.holds.sum(), *loss, score))
        return pd.DataFrame(table, columns=["segment", "rows", "loss", "low", "high", "score"])

    def _score(self, outcome: Outcome, holds: Array) -> float:
        """A ranking is scored on the whole groups that have such a row."""
        if "place" in self.table and self.truth.groups is not None:
            holds = np.isin(self.truth.groups, self.truth.groups[holds])
        rows = np.flatnonzero(holds)
        try:
            return self.task.metric_(self.truth.take(rows), outcome.decided[rows])
        except ValueError:  # scikit-learn's way to say that these rows do not define it
            return np.nan

    def _with_rows(self, table: pd.DataFrame, chosen: Array) -> pd.DataFrame:
        table = table.iloc[chosen]
        if self.data is None or table.empty:
            return table
        rows = reading.shown(self.task, self.scored.iloc[chosen])
        rows = rows.rename(columns={name: f"{name} (data)" for name in [*table, "id"]})
        return pd.concat([table, rows.set_axis(table.index)], axis=1)

    @contextmanager
    def attempt(self, part: str) -> Iterator[None]:
        """A user's task or model may fail on rows that it never met. The other parts still hold."""
        try:
            yield
        except Exception as error:
            kind = "" if isinstance(error, XpError) else f"{type(error).__name__}: "
            self.report.not_shown[part] = without_passwords(f"{kind}{error}")


def _losses_of(outcome: Outcome) -> Losses:
    return row_losses(outcome.task, outcome.truth, outcome.out_of_fold, outcome.decided)
