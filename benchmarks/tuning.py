"""What `xp tune tabular-lightgbm --blend` gains over the defaults, beside a plain Optuna loop.

xp searches for 20 s on one thread. The loop then gets all the CPU time that xp's command took, with
its imports, logging and blending. It uses TPE and a median pruner on the same space and folds,
starts from the same defaults, computes each fold's features once and logs nothing. Its best trial
predicts the test rows with its five fold models, as the defaults do.

A gain is the share of the defaults' test error that is removed. The tables are the eight smallest
that are kept for reporting.
"""

import sys
import time
from pathlib import Path

import numpy as np

from harness import Row, record
from table_runs import by_command, by_xp
from tables import REPORTING, TABLES

EXPERIMENT, SECONDS = "tabular-lightgbm", 20


def plain_loop(table, seconds):
    import optuna

    from xp.config.recipe import Recipe
    from xp.executors.workers import Workers
    from xp.runner.training import train
    from xp.runner.validation import Validation
    from xp.runner.workbench import Workbench
    from xp.tuning.space import Space

    recipe = Recipe.of(EXPERIMENT).with_settings({"metric": table.metric})
    space, bench = Space(recipe, recipe.space), Workbench(recipe, table.folder, Workers())
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sign, sampler = bench.task.metric_.sign, optuna.samplers.TPESampler(seed=0)
    pruner = optuna.pruners.MedianPruner()
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.enqueue_trial(space.current_point())
    while not study.get_trials(states=[optuna.trial.TrialState.COMPLETE]) or (
        time.process_time() < seconds
    ):
        trial, scores = study.ask(space.distributions()), []
        validation = Validation(recipe.with_settings(space.settings(trial.params)), bench)
        for step, job in enumerate(validation.jobs.values()):
            scores += [sign * fold.score for fold in validation.run([job], store=False)]
            trial.report(np.mean(scores), step)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, sign * validation.outcome().score)
    best = recipe.with_settings(space.settings(study.best_params))
    outcome = train(best, bench, np.inf, lambda fold: None)
    bench.task.write_submission(outcome.test.layout, outcome.submitted(), Path("out.csv"))


def gains(table):
    defaults = by_xp(table, "run", EXPERIMENT)
    ours = by_xp(table, "tune", EXPERIMENT, "--blend", "--timeout", SECONDS)
    loop = by_command(sys.executable, Path(__file__).absolute(), table.name, round(ours.cpu))
    before, *after = table.errors(defaults.values, ours.values, loop.values)
    return *(1 - each / before for each in after), ours.cpu


def rows():
    found = {table: gains(table) for table in REPORTING[:8]}
    ours, theirs, _ = np.mean(list(found.values()), axis=0)
    wins = sum(mine > others for mine, others, _ in found.values())
    said, ratio = f"{ours:.1%}; more on {wins} of 8", ours / theirs if theirs > 0 else None
    is_met = ours > 0 and ours >= 2 * theirs
    yield Row("8 tables: mean gain", said, f"Optuna loop {theirs:.1%}", ratio, "2x", is_met)
    for table, (ours, theirs, cpu) in found.items():
        yield Row(table.name, f"{ours:.1%} in {cpu:.0f} s", f"{theirs:.1%}", None, "", True)


if __name__ == "__main__":
    if sys.argv[1:]:
        plain_loop(TABLES[sys.argv[1]], float(sys.argv[2]))
    else:
        record("tuning", rows())
