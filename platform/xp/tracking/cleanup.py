"""Removes runs, and deletes for good what nothing needs any more."""

from dataclasses import dataclass, field
from typing import Any

from mlflow.entities import LoggedModel

from xp.tracking import embedded, liveness
from xp.tracking.records import every_page
from xp.tracking.registry import Registry
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag


@dataclass
class Collected:
    runs: int = 0  # with folds and trials
    models: int = 0
    bytes: int = 0
    notes: list[str] = field(default_factory=list)


class Cleanup:
    def __init__(self, store: Store) -> None:
        store.check_writable()
        self.store, self.client = store, store.client
        # Before the versions: a model that is registered in between must not look unused.
        self.models = self._logged_models()
        registry = Registry(store)
        self.locations = {each: f"{store.records.location(each)}/" for each in registry.versions()}
        self.blends = store.search(Tag.MEMBERS.is_set)

    def users_of(self, run: StoredRun, leaving: set[str]) -> list[str]:
        """The blends of a run, and the versions whose files are among its own."""
        blends = [each for each in self.blends if each.status in ("FINISHED", "RUNNING")]
        names = [b.name for b in blends if run.id in b.members and b.id not in leaving]
        return names + self._versions_in(run.location, f"runs:/{run.id}")

    def remove(self, run: StoredRun) -> int:
        """Give the number of children. If this is cut short, `collect` finds the rest."""
        children = self.store.search(Tag.PARENT.equals(run.id))
        for each in [run, *children]:
            self.client.delete_run(each.id)
        return len(children)

    def collect(self) -> Collected:
        """Files go before their record, so that the next call finishes what a kill interrupts."""
        collected, backend = Collected(), self.client._tracking_client.store
        can_erase = hasattr(backend, "_hard_delete_run")  # as `mlflow gc` does; a server cannot
        for run in self._unneeded_runs(collected.notes):
            if not run.is_deleted:
                self.client.delete_run(run.id)
            collected.bytes += self.store.artifacts(run.location).delete()
            collected.runs += 1
            if can_erase:
                backend._hard_delete_run(run.id)
        for model in filter(self._is_unused, self.models):
            collected.bytes += self.store.artifacts(model.artifact_location).delete()
            collected.models += 1
            (backend._hard_delete_logged_model if can_erase else self.client.delete_logged_model)(
                model.model_id
            )
        if collected.runs and self.store.database:
            collected.bytes += embedded.compact(self.store.database)
        if collected.runs and not can_erase:
            collected.notes.append("The files are gone. Their records go with `mlflow gc` there.")
        return collected

    def _unneeded_runs(self, notes: list[str]) -> list[StoredRun]:
        """xp's deleted runs, and the folds and trials of runs that are gone."""
        children = self.store.search(Tag.KIND.is_set, Tag.PARENT.is_set)
        deleted = self.store.search(Tag.KIND.is_set, deleted=True)
        spared = set()
        for run in deleted:
            if users := self.users_of(run, set()):
                notes.append(f"Kept {run.name}, which is needed by {', '.join(users)}.")
                spared.add(run.id)
        parents = map(self.store.lookup, {run.tags[Tag.PARENT] for run in children})
        alive = {run.id for run in parents if run and not run.is_deleted}
        orphans = [run for run in children if run.tags[Tag.PARENT] not in alive]
        return [run for run in orphans + deleted if not spared & {run.id, run.tags.get(Tag.PARENT)}]

    def _is_unused(self, model: LoggedModel) -> bool:
        """Its version was deleted, or the command that was to register it died."""
        is_settled = model.status == "READY" or liveness.has_died(model.tags)
        return is_settled and not self._versions_in(model.artifact_location)

    def _versions_in(self, *folders: str) -> list[str]:
        starts = tuple(f"{folder}/" for folder in folders)
        return [str(each) for each, place in self.locations.items() if place.startswith(starts)]

    def _logged_models(self) -> list[LoggedModel]:
        def search(token: str | None) -> Any:
            return self.client.search_logged_models([self.store.experiment_id], page_token=token)

        return [model for model in every_page(search) if Tag.RUN in model.tags]
