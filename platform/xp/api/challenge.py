"""Whether a version may replace the holder of an alias, and on what evidence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from xp.api.references import find_run, load_outcome, load_predictor
from xp.api.score import score_rows
from xp.core import Report, XpError, using
from xp.evaluation.metrics import Metric
from xp.monitoring.reading import read_labelled
from xp.results import comparison
from xp.results.comparison import Difference
from xp.results.outcome import Outcome
from xp.serving import scoring
from xp.serving.scoring import ScoredRows
from xp.tracking.registry import Version
from xp.tracking.store import Store
from xp.tracking.tags import Tag

_FEWEST_ROWS, _FEWEST_GROUPS = 30, 5
_ADVICE = "Pass --on FILE with labelled rows that neither was trained on."


@dataclass(frozen=True)
class Challenge:
    """`record` is kept with the promotion."""

    is_fit: bool
    evidence: str
    comparison: Difference | None = None
    record: dict[str, Any] = field(default_factory=dict)


class _NotComparable(Exception):
    pass


@contextmanager
def _or_not_comparable(cause: str = "") -> Iterator[None]:
    """A refusal that `--force` can override, as a holder that is broken must be replaceable."""
    try:
        yield
    except XpError as error:
        raise _NotComparable(f"{cause}{error}") from None


def challenge(store: Store, holder: Version | None, version: Version, on: Path | None) -> Challenge:
    """On the rows of a file, on shared out-of-fold rows, or else on the version's newer ones."""
    with using(report=Report()):
        if holder is None:
            return _unopposed(store, version, on)
        try:
            if on is not None:
                return _on_file(store, holder, version, on)
            new = _outcome(store, version)
            with _or_not_comparable(f"{holder} cannot be read: "):
                old = _outcome(store, holder)
            if old.fingerprint != new.fingerprint:
                return _on_newer_rows(store, holder, version, new)
            return _on_shared_rows(holder, old, new)
        except _NotComparable as error:
            return Challenge(False, f"It is not comparable with {holder}. {error} {_ADVICE}")


def _unopposed(store: Store, version: Version, on: Path | None) -> Challenge:
    evidence = "It reproduces its stored predictions, and no version held the alias."
    if on is None:
        return Challenge(True, evidence)
    scored = score_rows(store, str(version), on)
    new = scored.without(scored.is_seen)
    record = {
        "on": str(on.absolute()),
        "rows": len(new.truth),
        "left_out": int(scored.is_seen.sum()),
    }
    if not np.isfinite(new.score):
        return Challenge(True, f"{evidence} {on} has too few new rows to score it.", None, record)
    said = f"Its {new.metric.name} is {new.score:.6g} on {len(new.truth):,} new rows of {on}."
    return Challenge(True, f"{evidence} {said}", None, record | {"score": new.score})


def _on_shared_rows(holder: Version, old: Outcome, new: Outcome) -> Challenge:
    with _or_not_comparable():
        found = comparison.difference(old, new)
    if old.board != new.board:
        raise _NotComparable("Their folds keep other groups apart.")
    where = f"on the same {len(old.truth):,} out-of-fold rows"
    record = {"rows": len(old.truth)}
    return _judged(holder, old.task.metric_, (old.score, new.score), found, where, record)


def _on_file(store: Store, holder: Version, version: Version, path: Path) -> Challenge:
    new = score_rows(store, str(version), path)
    with _or_not_comparable(f"{holder} cannot be scored: "):
        old = score_rows(store, str(holder), path)
    return _on_unseen(holder, old, new, f"rows of {path}", {"on": str(path.absolute())})


def _on_newer_rows(store: Store, holder: Version, version: Version, outcome: Outcome) -> Challenge:
    """The holder predicts the version's training rows, which are read again from its folder."""
    folder = Path(find_run(store, str(version)).tags[Tag.FOLDER])
    predictor = load_predictor(store, str(version))
    with _or_not_comparable("They ran on different data, and its own cannot be read again: "):
        now = read_labelled(predictor.task, folder)
    found = now.rows.index.astype(str).get_indexer(outcome.truth.ids.astype(str))
    is_kept = (found >= 0).all() and np.array_equal(now.labels[found], outcome.truth.labels)
    if is_kept and predictor.profile:
        is_seen = predictor.profile.seen.among(predictor.task, now.rows.iloc[found])
        is_kept = is_seen is None or is_seen.all()
    if not is_kept:
        raise _NotComparable(f"They ran on different data, and {folder} has changed since.")
    unseen = np.zeros(len(outcome.truth), bool)
    new = ScoredRows(outcome.task.metric_, outcome.truth, outcome.decided, unseen)

    def against(rival: str, *, last_fold: bool) -> Challenge:
        with _or_not_comparable(f"{holder} cannot be scored on its rows: "):
            old = score_rows(store, str(holder), folder, only_new=True, last_fold=last_fold)
        what = f"of its out-of-fold rows that {holder} never saw"
        return _on_unseen(rival, old, new, what, {}, is_out_of_fold=True)

    judged = against(str(holder), last_fold=False)
    if not judged.is_fit and all(_outcome(store, each).forward for each in (holder, version)):
        # Its fold models may know less of the past than the holder. The holder's lag as much.
        alike = against(f"the last fold model of {holder}", last_fold=True)
        evidence = f"{judged.evidence} Its folds by time lag, so like for like: {alike.evidence}"
        judged = replace(alike, evidence=evidence, record=alike.record | {"direct": judged.record})
    if judged.is_fit:
        return judged
    caveat = "That is the score of its fold models, which learnt from less than it did."
    return replace(judged, evidence=f"{judged.evidence} {caveat} {_ADVICE}")


def _on_unseen(
    holder: Version | str,
    old: ScoredRows,
    new: ScoredRows,
    what: str,
    record: dict[str, Any],
    *,
    is_out_of_fold: bool = False,
) -> Challenge:
    with _or_not_comparable():
        old, new = scoring.paired(old, new)
    count, is_seen = len(old.truth), old.is_seen | new.is_seen
    old, new = old.without(is_seen), new.without(is_seen)
    rows, left_out = len(old.truth), count - len(old.truth)
    where = f"{rows:,} {what}" + f", leaving out {left_out:,} that either was trained on" * bool(
        left_out
    )
    if rows < _FEWEST_ROWS or old.units < _FEWEST_GROUPS:
        least = f"{_FEWEST_ROWS} rows" if rows < _FEWEST_ROWS else f"{_FEWEST_GROUPS} groups"
        raise _NotComparable(f"There are only {where}, and it takes {least}.")
    if not np.isfinite([old.score, new.score]).all():
        raise _NotComparable(f"The {where} do not define {old.metric.name}.")
    found, error = scoring.difference(old, new, f"This is about these two models on {where}.")
    # Fold models learnt from fewer rows than the version did, so a tie counts in its favour.
    allowance = error if is_out_of_fold else 0.0
    record = record | {"rows": rows, "left_out": left_out}
    scores = old.score, new.score
    return _judged(holder, old.metric, scores, found, f"on {where}", record, allowance)


def _judged(
    holder: Version | str,
    metric: Metric,
    scores: tuple[float, float],
    found: Difference,
    where: str,
    record: dict[str, Any],
    allowance: float = 0.0,
) -> Challenge:
    (old, new), (low, high) = scores, found.interval
    evidence = (
        f"Its {metric.name} is {new:.6g} against {old:.6g} for {holder} {where} "
        f"(difference {low:+.3g} to {high:+.3g}, verdict: {found.verdict})."
    )
    record = record | {"score": new, "holder_score": old, "comparison": asdict(found)}
    return Challenge(metric.sign * found.difference >= -allowance, evidence, found, record)


def _outcome(store: Store, version: Version) -> Outcome:
    return load_outcome(store, find_run(store, str(version)))
