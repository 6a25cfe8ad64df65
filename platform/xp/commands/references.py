"""What a REF names: a run by id or name, or a registered model as `MODEL/3` or `MODEL@alias`."""

from functools import partial

from xp.errors import InputError
from xp.running import storage
from xp.running.outcome import Outcome
from xp.running.scorers import Predictor
from xp.tracking.registry import Registry, Version
from xp.tracking.store import Store, StoredRun


def find_version(store: Store, reference: str) -> Version | None:
    is_version = {"/", "@"} & set(reference) and not store.named(reference)
    return Registry(store).find(reference) if is_version else None


def find_run(store: Store, reference: str) -> StoredRun:
    """The finished run behind a reference. A study stands for the full run of its winner."""
    version = find_version(store, reference)
    run = store.get(version.run_id) if version else store.find(reference)
    if "xp.winner" in run.tags:
        return store.get(run.tags["xp.winner"])
    if run.status != "FINISHED" or "xp.board" not in run.tags:
        raise InputError(f"The run {run.name} is {run.status} and has no predictions.")
    return run


def load_outcome(store: Store, run: StoredRun) -> Outcome:
    folder = store.download(run.id, storage.PREDICTIONS)
    return storage.read_outcome(run.name, folder, partial(_run_predictor, store, run))


def load_predictor(store: Store, reference: str) -> Predictor:
    if version := find_version(store, reference):
        return storage.read_model(Registry(store).model_folder(version))
    return load_outcome(store, find_run(store, reference)).predictor


def _run_predictor(store: Store, run: StoredRun) -> Predictor:
    return storage.read_model(store.download(run.id, storage.MODEL))
