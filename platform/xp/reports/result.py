"""What `xp.report` returns."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd

from xp.reports import page
from xp.results.comparison import Difference


@dataclass(frozen=True)
class Baseline:
    """`difference` is None where the two runs' rows cannot be paired."""

    run_id: str
    name: str
    metric: str
    score: float
    difference: Difference | None


@dataclass(repr=False, eq=False)
class RunReport:
    """A frame is empty where it does not apply, or for a reason that `not_shown` gives."""

    run_id: str
    name: str
    metric: str
    score: float
    standard_error: float
    fold_scores: list[float]
    folds: str  # how they were made, and why
    scored_rows: int
    notes: list[str]
    has_data: bool = False  # whether the rows could be read again
    loss: str = ""  # the name of what the columns `loss` hold
    mean_loss: float = float("nan")
    not_shown: dict[str, str] = field(default_factory=dict)  # part -> why
    baseline: Baseline | None = None
    page: Path | None = None
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # every scored row, the worst first
    worst_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    segments: pd.DataFrame = field(default_factory=pd.DataFrame)
    by: pd.DataFrame = field(default_factory=pd.DataFrame)
    importances: pd.DataFrame = field(default_factory=pd.DataFrame)
    feature_importances: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    residuals: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranks: pd.DataFrame = field(default_factory=pd.DataFrame)
    drift: pd.DataFrame = field(default_factory=pd.DataFrame)
    changed_segments: pd.DataFrame = field(default_factory=pd.DataFrame)
    changed_rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: each for name, each in values.items() if isinstance(each, pd.DataFrame)}

    def to_html(self) -> str:
        return page.render("report.html", report=self)

    def _repr_html_(self) -> str:
        return page.framed(self.to_html(), f"Report of {self.name}")

    def __repr__(self) -> str:
        filled = ", ".join(name for name, each in self.tables.items() if len(each))
        return f"<Report of {self.name}: {self.metric} {self.score:.5g}; frames: {filled}>"
