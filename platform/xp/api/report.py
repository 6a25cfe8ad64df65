"""`xp report`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from xp.api.arguments import Location
from xp.api.compare import changes
from xp.api.references import find_run, load_outcome
from xp.core import InputError, Report, XpError, progress, using
from xp.core.files import check_destination, output
from xp.core.seeding import forked_rng, seed_globals
from xp.reports import spreadsheets
from xp.reports.assembly import Assembly
from xp.reports.held_out import Lineage
from xp.reports.result import Baseline, RunReport
from xp.results.alignment import aligned
from xp.results.comparison import difference
from xp.results.outcome import Outcome
from xp.tracking.store import Store, StoredRun, open_store
from xp.tracking.tags import Tag


def report(
    *references: str,
    by: str | Sequence[str] = (),
    data: Location | None = None,
    out: Location | None = None,
    tables: Location | None = None,
) -> RunReport:
    """Show where a run fails, what it relies on, and what changed since another run.

    The result shows as a page in a notebook, and has each part as a frame. The page is also stored
    with the run.

    Parameters
    ----------
    *references : str
        A run's name or id, `MODEL/3` or `MODEL@champion`. Of two, the first is the baseline and
        the report is about the second.
    by : str or list of str
        Columns by whose values to show the loss, besides the segments that are found.
    data : path, optional
        The run's data, if it has moved.
    out : path, optional
        Where to write the page.
    tables : path, optional
        A folder to write each frame to, as CSV for a spreadsheet.

    Examples
    --------
    >>> run = xp.run("tabular-linear", folds=2)
    >>> list(xp.report(run.name).importances.columns)
    ['input', 'importance', 'low', 'high']
    """
    if len(references) not in (1, 2):
        raise InputError("Name one run, or a baseline and the run to set against it.")
    with open_store() as store, predicting("report"):
        *earlier, run = runs = [find_run(store, reference) for reference in references]
        folder = folder_of(run, data)
        destination = check_destination(out, folder)
        lineage = lineage_of(store, run)
        result = _heading(run, lineage.outcome)
        sheets = {name: Path(tables, f"{name}.csv") for name in result.tables} if tables else {}
        for path in sheets.values():
            check_destination(path, folder)
        assembly = Assembly(result, lineage, folder)
        if data is not None and not result.has_data:
            raise InputError(" ".join(result.not_shown.values()))
        assembly.add_errors([by] if isinstance(by, str) else by)
        assembly.add_importances()
        assembly.add_drift()
        if earlier:
            _add_baseline(assembly, store, runs)
    text = result.to_html().encode(errors="replace")
    if destination:
        with output(destination) as temporary:
            temporary.write_bytes(text)
        result.page = destination.absolute()
    for name, path in sheets.items():
        if len(result.tables[name]):
            spreadsheets.write_csv(result.tables[name], path)
    _keep_with_run(result, run, text)
    return result


@contextmanager
def predicting(title: str) -> Iterator[None]:
    with forked_rng(), using(report=Report()), progress.bar(title):
        seed_globals(0)
        yield


def folder_of(run: StoredRun, data: Location | None) -> Path:
    return Path(run.tags[Tag.FOLDER] if data is None else data)


def lineage_of(store: Store, run: StoredRun) -> Lineage:
    members = filter(None, map(store.lookup, run.members))
    return Lineage(load_outcome(store, run), [lineage_of(store, member) for member in members])


def _heading(run: StoredRun, outcome: Outcome) -> RunReport:
    fold_scores = outcome.fold_scores
    folds = run.tags.get(Tag.FOLDS) or f"Folds: {len(fold_scores)}. The run does not say why."
    notes = [note for note in run.notes if note != folds]
    if selected := run.tags.get(Tag.SELECTED):
        corrected = f"Corrected for that, expect {run.numbers['corrected_score']:.5g}."
        notes.append(f"This score was selected as {selected}. {corrected}")
    scores = run.numbers["score"], run.numbers["standard_error"], fold_scores
    metric = outcome.task.metric_.name
    return RunReport(run.id, run.name, metric, *scores, folds, len(outcome.truth), notes)


def _add_baseline(assembly: Assembly, store: Store, runs: list[StoredRun]) -> None:
    result, before, after = assembly.report, load_outcome(store, runs[0]), assembly.outcome
    result.differences = pd.DataFrame(
        map(asdict, changes(store, runs, before, after)), columns=["kind", "what", "detail"]
    )
    gap = None
    with assembly.attempt("the difference in score"):
        gap = difference(before, after)
    with assembly.attempt("the segments and rows that gained and lost"):
        assembly.add_changes(aligned([after, before])[1])
    metric = before.task.metric_.name
    result.baseline = Baseline(runs[0].id, runs[0].name, metric, runs[0].numbers["score"], gap)


def _keep_with_run(result: RunReport, run: StoredRun, page: bytes) -> None:
    """A page without the data must not replace one that had it."""
    against = f"-against-{result.baseline.run_id[:6]}" if result.baseline else ""
    name = f"report{against}.html"
    try:
        with open_store() as store:
            stored = store.artifacts(run.location).download(name, store.downloads)
            if result.has_data or stored is None:
                store.reopen(run).log_files({name: page})
    except (XpError, OSError) as error:  # such as a store that may only be read
        progress.say(f"The page was not stored with the run: {error}")
