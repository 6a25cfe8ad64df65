"""Runs a recipe as a tracked run."""

import json
import math
import shlex
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from xp.artifacts import snapshots
from xp.artifacts.folders import MODEL
from xp.caching.digests import digest
from xp.config.files import config_text
from xp.config.recipe import Recipe
from xp.core import Report, passwords, progress
from xp.core.files import check_destination
from xp.core.memory import release_freed
from xp.results.outcome import Outcome
from xp.runner import budget
from xp.runner.auditions import chosen_members
from xp.runner.blending import blend_members
from xp.runner.head_start import HeadStart
from xp.runner.publishing import SUBMISSIONS, RunResult, publish
from xp.runner.questions import question_folder
from xp.runner.training import train
from xp.runner.validation import FinishedFold
from xp.runner.workbench import Workbench
from xp.tracking import descriptions, provenance
from xp.tracking.runs import ActiveRun
from xp.tracking.store import FINISHED, Store, StoredRun
from xp.tracking.tags import Tag
from xp.usercode import sources


def execute(
    recipe: Recipe, bench: Workbench, store: Store, out: Path | None, name: str | None, end: float
) -> tuple[RunResult, Outcome]:
    """Members of a blend run first, each as a run of its own. `end` is the deadline."""
    store.check_writable()
    if bench.data.test and out is None:
        check_destination(SUBMISSIONS / "RUN.csv")
    started, execution = time.perf_counter(), _Execution(recipe, bench, store, end)
    execution.run_members()
    with store.start_run(recipe.name, "run", name) as run:
        log_recipe(run, recipe, bench)
        if members := list(execution.members):
            run.log(tags={Tag.MEMBERS: " ".join(members)})
        outcome = execution.outcome(run)
        run.log(tags={Tag.RECIPE: execution.key, Tag.RESULT: _predictions_key(outcome)})
        if not outcome.report.computed:  # folds do not know what their shared features took
            took = max((each.numbers["seconds"] for each in execution.earlier), default=0.0)
            so_far = time.perf_counter() - started
            execution.cached_seconds = max(execution.cached_seconds, took - so_far)
        folds = "" if members else descriptions.children_link(run.experiment_id, run.id, "Folds")
        result = publish(
            outcome,
            store,
            run,
            out,
            started,
            is_sample=bench.is_sample,
            about=f"{summary(recipe, bench)} {folds}",
            members=members,
            cached_seconds=max(0.0, execution.cached_seconds),
        )
    if stored := run.files.folder:
        bench.cache.share(stored / MODEL)
    return result, outcome


def run_as_member(recipe: Recipe, bench: Workbench, store: Store) -> str:
    """The id of a run of the recipe. An earlier one is taken if it predicted the same."""
    return _Execution(recipe, bench, store, bench.deadline).as_member()[0]


@dataclass
class _Execution:
    recipe: Recipe
    bench: Workbench
    store: Store
    end: float
    members: dict[str, Outcome] = field(default_factory=dict)  # by the id of their run
    cached_seconds: float = 0.0
    ahead: HeadStart = field(default_factory=HeadStart)

    def __post_init__(self) -> None:
        recipe, bench = self.recipe, self.bench
        code = sources.user_files(recipe.modules, built_in=True), provenance.version_tags()
        settings = recipe.name, recipe.preset, passwords.masked(recipe.plain_parameters())
        self.key = digest(settings, code, bench.fingerprint, bench.test_fingerprint)

    @cached_property
    def earlier(self) -> list[StoredRun]:
        """The latest finished run of the same code and settings on the same data, if any."""
        return self.store.search(Tag.RECIPE.equals(self.key), FINISHED, limit=1)

    def run_members(self) -> None:
        bench, self.ahead = self.bench, HeadStart()
        chosen = chosen_members(self.recipe, bench, self.end, self.ahead)
        if len(bench.splits[0].numbers) < bench.workers.count:
            self.ahead.fit(chosen, bench, lambda each: [*each.jobs.values(), *each.refits])
        self.cached_seconds -= sum(self.ahead.seconds.get(each.name, 0.0) for each in chosen)
        for recipe, deadline in budget.in_turn(chosen, self.bench, self.end):
            member = _Execution(recipe, self.bench, self.store, deadline)
            run_id, outcome = member.as_member()
            self.members[run_id] = outcome
            self.cached_seconds += member.cached_seconds

    def as_member(self) -> tuple[str, Outcome]:
        """An earlier run stands for it if that predicted the same, so it is listed only once."""
        computed: list[str] = []
        for run in self.earlier:
            self.run_members()
            outcome = self.outcome(None)
            if run.tags.get(Tag.RESULT) == _predictions_key(outcome):
                outcome.name = run.name
                outcome.report.absorb(Report(notes=run.notes))
                return run.id, outcome
            computed = outcome.report.computed
        result, outcome = execute(self.recipe, self.bench, self.store, None, None, self.end)
        outcome.report.computed[:0] = computed
        self.cached_seconds = 0.0 if computed else result.cached_seconds
        return result.run_id, outcome

    def outcome(self, run: ActiveRun | None) -> Outcome:
        release_freed()
        if self.members:
            outcome = blend_members(self.recipe, self.bench, list(self.members.values()))
            outcome.report.computed[:0] = self.ahead.computed
        else:
            outcome = train(self.recipe, self.bench, self.end, partial(self._log_fold, run))
        outcome.report.absorb(self.bench.report)
        question_folder(self.bench.folder, outcome.report)
        release_freed()
        return outcome

    def _log_fold(self, run: ActiveRun | None, fold: FinishedFold) -> None:
        """Under keys of its own, so that sorting by `score` in MLflow ranks runs alone."""
        report, seconds = fold.step.report, fold.step.value.seconds
        self.cached_seconds += 0.0 if report.computed else seconds
        scores = {} if math.isnan(fold.score) else {"fold.score": fold.score}
        if run:
            with run.create_child(fold.name, "fold") as child:
                numbers = scores | {"fold.seconds": seconds} | report.numbers
                child.log(numbers=numbers, curves=report.curves)
                child.log_files(report.files)
        said = f"{self.bench.task.metric_.name} {fold.score:.6g}, " if scores else ""
        took = f"{seconds:.1f} s" if fold.step.key in self.bench.cache.written else "from the cache"
        progress.say(f"{self.recipe.name}, {fold.name}: {said}{took}")


def log_recipe(run: ActiveRun, recipe: Recipe, bench: Workbench) -> None:
    """Log what repeats the run before any work, so that a failed run has it too."""
    data = [] if bench.is_sample else ["--data", str(bench.folder)]
    command = shlex.join(["xp", "run", recipe.name, *data, "--config", "config.yaml"])
    tags: dict[str, str] = {Tag.FOLDER: str(bench.folder)}
    tags |= provenance.git_tags() | provenance.version_tags()
    tags |= {Tag.CHANGED: json.dumps(list(_changed(recipe)))}
    tags |= {Tag.DESCRIPTION: summary(recipe, bench)}
    for part in ("weights", "groups", "resources"):  # which the data's own fingerprint leaves out
        tags[f"{Tag.DATA}.{part}"] = digest(getattr(bench.data, part))
    run.log(parameters=recipe.parameters() | {"preset": recipe.preset}, tags=tags)
    run.log_dataset(_data_name(bench), bench.fingerprint)
    with run.artifacts() as folder:
        snapshots.write(recipe, sources.user_files(recipe.modules, built_in=True), folder)
        (folder / "config.yaml").write_bytes(config_of(recipe, command).encode())
        (folder / "requirements.txt").write_bytes(provenance.requirements())


def config_of(recipe: Recipe, command: str) -> str:
    return config_text(command, recipe.preset, passwords.masked(recipe.plain_parameters()))


def summary(recipe: Recipe, bench: Workbench) -> str:
    """What was run on what, as Markdown."""
    changed = descriptions.settings(passwords.masked(_changed(recipe)))
    what = descriptions.text(f"{recipe.name} on {_data_name(bench)}")
    return f"{what}, with {changed or 'its defaults'}."


def _changed(recipe: Recipe) -> dict[str, Any]:
    """The preset, and the parameters that differ from what the experiment declares with it."""
    now, declared = recipe.plain_parameters(), recipe.declared
    changed = {key: each for key, each in now.items() if repr(each) != repr(declared.get(key))}
    return ({"preset": recipe.preset} if recipe.preset else {}) | changed


def _data_name(bench: Workbench) -> str:
    return "sample" if bench.is_sample else bench.folder.absolute().name


def _predictions_key(outcome: Outcome) -> str:
    return digest(outcome.out_of_fold, outcome.folds, outcome.test and outcome.test.values)
