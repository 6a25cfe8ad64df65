"""What a REF names: a run by id or name, or a registered model as `MODEL/3` or `MODEL@alias`."""

from functools import partial

from xp.artifacts import storage
from xp.core import InputError
from xp.results.outcome import Outcome
from xp.results.predictor import Predictor
from xp.tracking.registry import Registry, Version
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag


def find_version(store: Store, reference: str) -> Version | None:
    is_version = {"/", "@"} & set(reference) and not store.named(reference)
    return Registry(store).find(reference) if is_version else None


def find_run(store: Store, reference: str) -> StoredRun:
    """The finished run behind a reference. A study stands for the full run of its winner."""
    version = find_version(store, reference)
    run = store.get(version.run_id) if version else store.find(reference)
    if Tag.WINNER in run.tags:
        return store.get(run.tags[Tag.WINNER])
    if run.status != "FINISHED" or Tag.BOARD not in run.tags:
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
