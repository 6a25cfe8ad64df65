"""`xp score`."""

from dataclasses import dataclass
from pathlib import Path

from xp.api.references import find_run, load_outcome
from xp.api.run import Location
from xp.core import InputError, positions
from xp.evaluation import bootstrap
from xp.tracking.store import open_store


@dataclass(frozen=True)
class ScoreResult:
    run_id: str
    name: str
    metric: str
    score: float
    standard_error: float
    rows: int
    cross_validated: float


def score(reference: str, answers: Location) -> ScoreResult:
    """Score a run's test predictions against their true labels, joined by id.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    answers : path
        A file of the test rows' true labels.
    """
    with open_store() as store:
        run = find_run(store, reference)
        outcome = load_outcome(store, run)
        if outcome.test is None:
            raise InputError(f"{run.name} has no test predictions.")
        metric, ids = outcome.task.metric_, outcome.test.layout.index
        truth = outcome.task.read_answers(Path(answers), outcome.test.layout)
        predictions = outcome.submitted()[positions(truth.ids, ids, "No test row has these ids")]
        positions(ids, truth.ids, f"{answers} has no answer for these ids")
        value = metric(truth, predictions)
        store.reopen(run).log(numbers={"test_score": value})
    error = bootstrap.standard_error(metric, truth, predictions)
    validated = run.numbers["score"]
    return ScoreResult(run.id, run.name, metric.name, value, error, len(truth), validated)
