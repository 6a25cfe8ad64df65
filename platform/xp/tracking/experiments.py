"""Finds the MLflow experiment that holds xp's runs, also after it was renamed."""

from typing import Any

from xp.tracking.records import Records, StoredExperiment
from xp.tracking.tags import Tag

USUAL_NAME = "xp"

_KIND = {"mlflow.experimentKind": "custom_model_development"}  # rather than language models
_MARK_OF_FIRST_RELEASE = "mlflow.sharedViewState.xp"


def find(records: Records, name: str) -> StoredExperiment | None:
    """The experiment of this name, or else the one that was created under it."""
    if found := records.experiment(name):
        return found
    renamed = [each for each in records.experiments() if _first_name(each) == name]
    return max(renamed, key=lambda each: each.created or 0, default=None)


def create(client: Any, name: str, location: str | None) -> None:
    from mlflow.exceptions import MlflowException

    try:
        client.create_experiment(name, location, _KIND | {Tag.HOME: name})
    except MlflowException:
        if client.get_experiment_by_name(name) is None:  # otherwise another command was quicker
            raise


def _first_name(experiment: StoredExperiment) -> str | None:
    """xp 0.1.0 did not record it, so one of its experiments that has changed is taken for `xp`."""
    is_old = experiment.updated != experiment.created and _MARK_OF_FIRST_RELEASE in experiment.tags
    return experiment.tags.get(Tag.HOME, USUAL_NAME if is_old else "") or None
