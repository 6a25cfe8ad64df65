"""What a REF names: a run by id or name, or a registered model as `MODEL/3` or `MODEL@alias`."""

from contextlib import suppress
from functools import partial

from xp.artifacts import storage
from xp.artifacts.folders import MODEL, PREDICTIONS
from xp.core import InputError
from xp.results.outcome import Outcome
from xp.results.predictor import Predictor
from xp.tracking.registry import Registry, Version
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag


def find_version(store: Store, reference: str) -> Version | None:
    if not {"/", "@"} & set(reference) or (store.has_experiment and store.named(reference)):
        return None
    return Registry(store).find(reference)


def find_run(store: Store, reference: str) -> StoredRun:
    """The finished run behind a reference. A study stands for the full run of its winner.

    A version's run may be deleted: the version keeps what is needed of it.
    """
    version = find_version(store, reference)
    if version and not version.run_id:
        raise InputError(f"{version} was not registered by xp, and has no run.")
    run = store.get(version.run_id) if version else store.find(reference)
    if Tag.WINNER in run.tags:
        winner = store.lookup(run.tags[Tag.WINNER])
        if winner is None or winner.is_deleted:
            raise InputError(f"The winner of {run.name} was deleted. `xp tune` runs it again.")
        return winner
    if run.status != "FINISHED":
        raise InputError(f"The run {run.name} is {run.status} and has no predictions.")
    if "score" not in run.numbers or not any(key.startswith("xp.") for key in run.tags):
        raise InputError(f"The run {run.name} holds no predictions of xp.")
    return run


def training_folder(store: Store, reference: str) -> str | None:
    with suppress(InputError):  # a version may know nothing of its run
        return find_run(store, reference).tags.get(Tag.FOLDER)
    return None


def load_outcome(store: Store, run: StoredRun) -> Outcome:
    folder = store.download(run.id, PREDICTIONS)
    return storage.read_outcome(run.name, folder, partial(_run_predictor, store, run))


def load_predictor(store: Store, reference: str) -> Predictor:
    if version := find_version(store, reference):
        return storage.read_model(Registry(store).model_folder(version))
    return load_outcome(store, find_run(store, reference)).predictor


def _run_predictor(store: Store, run: StoredRun) -> Predictor:
    return storage.read_model(store.download(run.id, MODEL))
