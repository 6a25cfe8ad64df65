"""Fits jobs of several members at once, where no member alone has enough to fill the machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from xp.config.recipe import Recipe
from xp.runner.fold_job import FoldJob
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench


@dataclass
class HeadStart:
    """Work of this command that the members' own runs will find in the cache."""

    computed: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by member

    def add(self, member: Recipe, computed: list[str], seconds: float) -> None:
        if computed:
            self.computed += computed
            self.seconds[member.name] = self.seconds.get(member.name, 0.0) + seconds

    def fit(
        self, members: list[Recipe], bench: Workbench, pick: Callable[[Validation], list[FoldJob]]
    ) -> None:
        """Not under a time budget, which the members share in turn."""
        if min(bench.workers.count, len(members)) < 2 or bench.deadline < math.inf:
            return
        jobs: dict[str, tuple[FoldJob, Recipe]] = {}
        for member in (each for each in members if not each.members):
            validation = Validation(member, bench)
            self.computed += validation.report.computed
            jobs |= {j.key: (j, member) for j in pick(validation) if not bench.cache.get(j.key)}
        titled = [replace(job, member=member.name) for job, member in jobs.values()]
        for step in bench.workers.run(titled, bench.cache):
            bench.cache.put(step)
            self.add(jobs[step.key][1], step.report.computed, step.value.seconds)
