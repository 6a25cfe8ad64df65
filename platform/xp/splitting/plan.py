"""Chooses the folds of a run, from the rows, the options and the seed. Labels only stratify."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from xp.config.recipe import RunOptions
from xp.core import Array, Data, InputError, listed
from xp.core.folds import NEVER_SCORED, Folds
from xp.core.scheme import Clock, Scheme
from xp.evaluation.metrics import GroupMetric
from xp.features import clocks, traits
from xp.features.roles import declared_columns
from xp.splitting import dealing, entities, given, timeline
from xp.splitting.entities import Kinship
from xp.splitting.extra_rows import give_away
from xp.tasks.task import Task


@dataclass(frozen=True)
class Plan:
    data: Data  # with the groups and times that were inferred
    splits: list[Folds]  # one for each repeat
    scheme: Scheme
    account: str  # a line that says what was chosen, and why
    advice: dict[str, str]  # by column, what the user's own choice of folds leaves out


def plan_folds(data: Data, task: Task, options: RunOptions) -> Plan:
    if data.unscored is not None and data.unscored.any():
        own = np.flatnonzero(~data.unscored)
        return _with_unscored(plan_folds(data.take(own), task, options), data, task)
    plan = _Planner(data, task, options).plan()
    if isinstance(options.folds, int) and data.folds is None and not plan.splits[0].withholds_rows:
        return plan
    if options.repeats > 1:
        cause = "Folds that are given or follow time cannot be repeated. Try --seeds."
        raise InputError(f"{cause} {plan.account}")
    return plan


class _Planner:
    """Settles time first, then what must stay apart beside it, and then deals the rows."""

    def __init__(self, data: Data, task: Task, options: RunOptions) -> None:
        self.data, self.task, self.options = data, task, options
        self.reasons: list[str] = []
        self.advice: dict[str, str] = {}
        self.count = options.folds if isinstance(options.folds, int) else 0
        self.is_given = not isinstance(options.folds, int) or data.folds is not None
        if not self.is_given and self.count < 2:
            raise InputError(f"Cross-validation needs at least 2 folds, not {self.count}.")
        labels = list(getattr(task, "label_columns", ()))

        def described(rows: pd.DataFrame) -> pd.DataFrame:
            return traits.plain(task.content(rows).drop(columns=labels, errors="ignore"))

        self.training, self.test = described(data.rows), None
        if data.folds is None and data.test and len(data.test.rows):
            self.test = described(data.test.rows)
        # A ranking's groups say which rows compete, so they leave the choice of time open.
        has_groups = data.groups is not None and not isinstance(task.metric_, GroupMetric)
        is_overridden = self.is_given or options.split != "auto" or data.times is not None
        self.infers = not (is_overridden or has_groups)
        self.times, self.groups = data.times, data.groups
        self.subjects: Array | None = None
        name = declared_columns().group
        self.scheme = Scheme(groups=(name,) if name and data.groups is not None else ())

    def plan(self) -> Plan:
        by_time = self._settle_time()
        self._settle_kin(by_time)
        splits = self._given() if self.is_given else self._dealt(by_time)
        for split in splits or [Folds(np.full(1, NEVER_SCORED))]:
            if not min((len(split.training(number)) for number in split.numbers), default=0):
                cause = " Under time=, each needs earlier rows." if split.forward else ""
                raise InputError(f"The folds leave no rows to train on, or none to score.{cause}")
        if self.scheme.clock and not self.scheme.lead:
            lead = timeline.lead_of(splits[0], self.moments)
            self.scheme = replace(self.scheme, lead=lead)
        count = sum(len(split.numbers) for split in splits) // self.options.repeats
        account = f"Folds: {count}, {'; '.join(self.reasons)}."
        if unlearnt := [name for name in self.scheme.unlearnt if name != declared_columns().group]:
            verb = "is" if len(unlearnt) == 1 else "are"
            account += (
                f" {listed(map(repr, unlearnt))} {verb} not learnt from, as test has other values."
            )
        data = replace(self.data, groups=self.groups, times=self.times)
        return Plan(data, splits, self.scheme, account, self.advice)

    def _settle_time(self) -> Folds | None:
        """The folds by time, if they follow time and are not given."""
        options, clock = self.options, None
        if self.times is not None:
            clock = clocks.given_clock(self.training, self.times, declared_columns().time)
        elif self.test is not None and (later := clocks.later_clock(self.training, self.test)):
            if self.infers:
                clock, times = later, later.of(self.training)
                self.times = np.nan_to_num(times, nan=np.nanmin(times))
            elif not self.is_given:
                name = later.columns[0]
                said = f"By {name!r}, the test rows come later, and these folds do not follow time."
                self.advice[name] = said + advice_to_set(self.task, "time", name)
        if self.times is None:
            if options.horizon is not None or options.gap is not None:
                raise InputError("horizon and gap are for folds by time: --set time=COLUMN.")
            return None
        self.scheme = replace(self.scheme, clock=clock)
        is_declared = self.data.times is not None
        self.moments = clock.of(self.training) if clock and is_declared else self.times
        if self.is_given:
            if options.horizon is not None:
                raise InputError("Folds that are given have their own horizon. Leave it out.")
            return None
        return self._windows(clock)

    def _windows(self, clock: Clock | None) -> Folds:
        options, horizon, gap, of_test = self.options, None, 0.0, None
        if clock and self.test is not None and set(clock.columns) <= set(self.test):
            of_test = timeline.reach_of(self.moments, clock.of(self.test))
        if of_test:
            possible = timeline.affordable(of_test, self.moments, self.count)
            horizon, gap = possible.horizon, possible.gap
        if options.horizon == "equal":
            horizon, gap = None, 0.0
        elif options.horizon is not None:
            horizon = timeline.duration(options.horizon, clock, "horizon")
        if options.gap is not None:
            gap = timeline.duration(options.gap, clock, "gap")
        split = timeline.windows(self.moments, self.count, horizon, gap)
        self.scheme = replace(self.scheme, lead=horizon + gap if horizon else 0.0)
        spell = (clock or Clock(())).spell

        def reach(horizon: float | None, gap: float) -> str:
            span = "spans of like size" if horizon is None else f"a horizon of {spell(horizon)}"
            return span + (f" after a gap of {spell(gap)}" if gap else "")

        names = f" ({', '.join(map(repr, clock.columns))})" if clock else ""
        said = f"by time{names} with {reach(horizon, gap)}"
        if of_test:
            theirs = reach(of_test.horizon, of_test.gap)
            said += ", as the test rows come later"
            said += " by as much" if theirs == reach(horizon, gap) else f" (with {theirs})"
        if len(split.numbers) < self.count:
            said += f", and too little past is left for {self.count}"
        self.reasons.append(said)
        return split

    def _settle_kin(self, by_time: Folds | None) -> None:
        data, training, test = self.data, self.training, self.test
        if data.folds is not None:
            return
        if self.groups is not None and not self.is_given:
            self.reasons.append(f"by group{''.join(f' ({n!r})' for n in self.scheme.groups)}")
        found: list[Kinship] = []
        if data.subjects is not None:
            self._settle_subjects(data.subjects)
        elif test is not None:
            found = list(entities.kinships(training, test))
            new = [each.column for each in found if each.kind == "entity" and each.is_new]
            clock = self.scheme.clock.columns if self.scheme.clock else ()
            unlearnt = {*new, *entities.row_numbers(training, test)} - set(clock)
            self.scheme = replace(self.scheme, unlearnt=tuple(n for n in training if n in unlearnt))
        if self.is_given or self.scheme.new_subjects:
            return
        if self.groups is not None:
            self._advise_on_groups(found, by_time)
            return
        if by_time is None:  # twins share their time, so folds by time keep them together
            shared = (
                training if test is None else training[training.columns.intersection(test.columns)]
            )
            names = traits.describing(shared, self.scheme.unlearnt)
            found += filter(None, [entities.twins(training, test, names)])
        chosen = [
            (found[at], share) for at, share in entities.to_keep_apart(found, by_time).items()
        ]
        if chosen and self.infers:
            self._keep_apart(chosen)
        elif chosen and chosen[0][0].column:
            self._advise_to_group(chosen[0][0])

    def _settle_subjects(self, subjects: Array) -> None:
        test, are_new = self.data.test, self.data.new_subjects
        if are_new is None:
            of_test = test.subjects if test else None
            are_new = of_test is not None and entities.are_new(subjects, of_test)
        self.scheme = replace(self.scheme, new_subjects=are_new)
        if are_new and not self.is_given and self.options.split == "auto":
            self.reasons.append("with no subject in common, as those to predict are new")
            given = [] if self.groups is None else [self.groups]
            self._part_by(dealing.side_by_side([subjects, *given]) if given else subjects)

    def _keep_apart(self, chosen: list[tuple[Kinship, float]]) -> None:
        ids = self.data.rows.index
        units = [entities.units_of(each, share, self.training, ids) for each, share in chosen]
        for each, share in chosen:
            which = "" if share == 1 else f" for {share:.0%} of them"
            if each.column is None:
                said = (
                    f"with twins kept together{which}, as {each.in_training:.0%} of rows have one"
                )
                cause = (
                    " and chance explains few"
                    if self.test is None
                    else f" in training, but {each.in_test:.0%} of test rows"
                )
                self.reasons.append(said + cause)
            else:
                cause = f"{1 - each.in_test:.0%} of the test rows are of new groups"
                self.reasons.append(f"by group ({each.column!r}){which}, as {cause}")
        names = tuple(each.column for each, _ in chosen if each.column is not None)
        self.scheme = replace(self.scheme, groups=names)
        if len(units) == 1:
            self.groups = units[0]
        else:
            self._part_by(dealing.side_by_side(units))

    def _part_by(self, subjects: Array) -> None:
        if (groups := entities.connected(subjects)) is not None:
            self.groups = groups
            return
        self.subjects = subjects
        self.reasons.append("a row is scored only if all that it is about falls into one fold")

    def _advise_on_groups(self, found: list[Kinship], by_time: Folds | None) -> None:
        assert self.groups is not None
        for each in found:
            if each.kind == "entity" and each.is_new and entities.spans(each, self.groups, by_time):
                self._advise_to_group(each)

    def _advise_to_group(self, kinship: Kinship) -> None:
        name = str(kinship.column)
        self.advice[name] = (
            f"{1 - kinship.in_test:.0%} of the test rows are new in {kinship.column!r}, but these "
            "folds share its values, so the score may flatter."
            + advice_to_set(self.task, "group", name)
        )

    def _given(self) -> list[Folds]:
        data, source = self.data, self.options.folds
        if isinstance(source, Path):
            splits, said = [given.from_file(source, data)], f"from {source.name}"
        elif isinstance(source, int):
            assert data.folds is not None
            splits, said = [Folds(data.folds, subjects=data.subjects)], "as the data is split"
        else:
            splits, said = given.from_splitter(source, data), f"by {type(source).__name__}"
        self.reasons.append(said)
        if self.times is None:
            return splits
        gap = timeline.duration(self.options.gap or 0, self.scheme.clock, "gap")
        if self.groups is not None and splits and splits[0].subjects is None:
            splits = [replace(split, subjects=self.groups[:, None]) for split in splits]
        self.reasons.append("each trains on the past only")
        return [timeline.past_only(split, self.moments, gap) for split in splits]

    def _dealt(self, by_time: Folds | None) -> list[Folds]:
        if by_time is not None:
            subjects = (
                self.subjects
                if self.groups is None or self.subjects is not None
                else self.groups[:, None]
            )
            return [by_time if subjects is None else dealing.apart_in_time(by_time, subjects)]
        if self.subjects is not None:
            return [Folds(dealing.parts(self.subjects, self.count), subjects=self.subjects)]
        data, scheme, groups = self.data, self.options.split, self.groups
        strata = None if scheme == "plain" else self.task.target_.strata(data.labels)
        if strata is None and scheme == "stratified":  # values are balanced by decile
            first = data.labels.reshape(len(data.labels), -1)[:, 0]
            strata = np.searchsorted(np.quantile(first, np.linspace(0.1, 0.9, 9)), first)
        units, count = len(data.rows) if groups is None else len(np.unique(groups)), self.count
        if groups is not data.groups:
            count = min(count, units)
        if units < count:
            kind = "rows" if groups is None else "groups"
            raise InputError(f"{count} folds need at least as many {kind}, and there are {units}.")
        if not self.reasons:
            said = "at random" + ("" if strata is None else " and stratified")
            is_judged = self.infers and self.test is not None
            cause = ", as the test rows are neither later nor new" if is_judged else ""
            self.reasons.append(said + cause)
        seeds = range(self.options.seed, self.options.seed + self.options.repeats)
        return dealing.at_random(data.rows.index, count, seeds, strata, groups)


def advice_to_set(task: Task, parameter: str, column: str) -> str:
    has_parameter = parameter in task.get_params()
    setting = shlex.quote(f"{parameter}={column}")
    return f" Try --set {setting}." if has_parameter else " Try --folds FILE."


def _with_unscored(plan: Plan, data: Data, task: Task) -> Plan:
    """Each fold also trains on those unscored rows that give away none of its own."""
    assert data.unscored is not None
    own, added = np.flatnonzero(~data.unscored), np.flatnonzero(data.unscored)
    groups, times = data.groups, data.times
    if plan.data.groups is not None and groups is None:
        groups = plan.data.groups.max() + 1 + np.arange(len(data.rows))
        groups[own] = plan.data.groups
    if plan.scheme.clock and times is None:
        moments = plan.scheme.clock.of(data.rows)
        times = np.nan_to_num(moments, nan=np.nanmin(moments))
    rows, splits = task.content(data.rows), []
    for split in plan.splits:
        assignment, trained_on = np.full(len(rows), NEVER_SCORED), {}
        assignment[own] = split.assignment
        for number in split.numbers:
            training, held_out = own[split.training(number)], own[split.held_out(number)]
            is_leak = give_away(
                rows.iloc[added], rows.iloc[held_out], rows.iloc[training], plan.scheme
            )
            if groups is not None:
                is_leak |= np.isin(groups[added], groups[held_out])
            if times is not None:
                is_leak |= times[added] > times[training].max()
            trained_on[number] = np.union1d(training, added[~is_leak])
        splits.append(
            Folds(assignment, trained_on=trained_on, times=times if split.forward else None)
        )
    return replace(plan, data=replace(data, groups=groups, times=times), splits=splits)
