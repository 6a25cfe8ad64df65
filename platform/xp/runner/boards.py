"""Puts a run on the board of older runs that scored the same rows.

Version 0.1.0 named a board after every column of the data, and stores keep those names.
"""

from contextlib import suppress

from xp.artifacts import storage
from xp.artifacts.folders import PREDICTIONS
from xp.core import InputError
from xp.core.fingerprints import fingerprint
from xp.results.outcome import Outcome, board_of
from xp.tracking.records import like
from xp.tracking.store import Store
from xp.tracking.tags import Tag

_IS_OLD = f"{Tag.BOARD.field} LIKE '{'_' * 16}'"


def board_in(store: Store, outcome: Outcome) -> str:
    task, board = outcome.task, outcome.board
    conditions = [_IS_OLD, like(Tag.METRIC.field, task.metric_.name)]
    if outcome.truth.weights is not None or not store.search(*conditions, limit=1):
        return board
    by_id = outcome.truth.take(outcome.truth.ids.argsort())
    rows = by_id.ids.astype(str).rename(None), by_id.groups, task.target_.columns
    of_same_columns = fingerprint(outcome.fingerprint, rows, task.metric_.name)
    if store.search(Tag.BOARD.equals(of_same_columns), limit=1):
        return of_same_columns
    while found := store.search(*conditions, order="attributes.start_time ASC", limit=1):
        name = "".join(filter(str.isalnum, found[0].tags[Tag.BOARD]))
        with suppress(InputError, OSError):  # its files may be gone
            scored = storage.read_truth(store.download(found[0].id, PREDICTIONS))
            if board_of(*scored, found[0].tags[Tag.METRIC]) == board:
                return name
        if name != found[0].tags[Tag.BOARD]:  # no name of xp's, and no search can leave it out
            break
        conditions.append(f"{Tag.BOARD.field} != '{name}'")
    return board
