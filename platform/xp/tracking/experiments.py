"""Finds the MLflow experiment that holds xp's runs, also after it was renamed."""

from collections.abc import Callable
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException

from xp.tracking.tags import Tag

USUAL_NAME = "xp"

_KIND = {"mlflow.experimentKind": "custom_model_development"}  # rather than language models
_MARK_OF_FIRST_RELEASE = "mlflow.sharedViewState.xp"


def find(client: MlflowClient, name: str) -> Experiment | None:
    """The experiment of this name, or else the one that was created under it."""
    if found := client.get_experiment_by_name(name):
        return found
    known = every_page(lambda token: client.search_experiments(ViewType.ALL, page_token=token))
    renamed = [each for each in known if _first_name(each) == name]
    return max(renamed, key=lambda each: each.creation_time or 0, default=None)


def create(client: MlflowClient, name: str, location: str | None) -> Experiment | None:
    try:
        client.create_experiment(name, location, _KIND | {Tag.HOME: name})
    except MlflowException:
        if client.get_experiment_by_name(name) is None:  # otherwise another command was quicker
            raise
    return client.get_experiment_by_name(name)


def every_page(search: Callable[[str | None], Any]) -> list[Any]:
    found = list(page := search(None))
    while page.token:
        found += (page := search(page.token))
    return found


def _first_name(experiment: Experiment) -> str | None:
    """xp 0.1.0 did not record it, so one of its experiments that has changed is taken for `xp`."""
    has_changed = experiment.last_update_time != experiment.creation_time
    is_old = has_changed and _MARK_OF_FIRST_RELEASE in experiment.tags
    return str(experiment.tags.get(Tag.HOME, USUAL_NAME if is_old else "")) or None
