"""`xp tune` against a plain Optuna TPE loop, and against plain runs.

Both search the experiment's own space. The loop takes 50 trials, and fits the same model on all
the same five folds. It computes each fold's features once and logs nothing. `xp tune` then runs as
a command until it reports a score as good as the loop's best, or has used 60% of the loop's time.
Its CPU seconds include its start and its logging. Both use one thread, and each row is the median
of the seeds 0, 1 and 2. Both winners are then scored on the test answers, where "no worse" allows
two standard errors of their paired difference.
"""

import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import psutil

from harness import DATA, ONE_THREAD, XP, Row, measure, record

CASES = {"ames": "tabular-lightgbm", "adult": "tabular-lightgbm", "bq": "question-pairs-lightgbm"}


def plain_loop(data, seed):
    import optuna

    from xp.config.recipe import Recipe
    from xp.executors.workers import Workers
    from xp.models.boosting import lightgbm
    from xp.runner.validation import Validation
    from xp.runner.workbench import Workbench
    from xp.tuning.space import Space

    recipe = Recipe.of(CASES[data]).with_settings({"seed": seed})
    space, bench = Space(recipe, recipe.space), Workbench(recipe, DATA / data, Workers())
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sign, sampler = bench.task.metric_.sign, optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for _ in range(50):
        trial = study.ask(space.distributions())
        validation = Validation(recipe.with_settings(space.settings(trial.params)), bench)
        list(validation.run(list(validation.jobs.values()), store=False))
        study.tell(trial, sign * validation.outcome().score)
        lightgbm._binned.clear()
    best = space.settings(study.best_params)
    print(json.dumps({"score": sign * study.best_value, "sign": sign, "settings": best}))


def seconds_to_reach(command, score, sign, limit, folder):
    """CPU seconds until a trial scores as well, or None if none does within the limit."""
    options = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    with psutil.Popen([*command, "--trials", "9999"], cwd=folder, env=ONE_THREAD, **options) as xp:
        for line in xp.stderr:
            seconds = sum(xp.cpu_times()[:2])
            best = re.match(r"trial \d+: \w+ (\S+), the best so far", line)
            is_there = best and sign * float(best[1]) >= sign * float(f"{score:.6g}")
            if is_there or seconds > limit:
                xp.send_signal(signal.SIGINT)
                return seconds if is_there else None
    raise SystemExit("xp tune failed")


def test_scores(data, *run_ids):
    """Both runs' test scores, and the standard error of their difference."""
    from xp.api.references import find_run, load_outcome
    from xp.evaluation import bootstrap
    from xp.tracking.store import open_store

    with open_store() as store:
        pair = [load_outcome(store, find_run(store, each)) for each in run_ids]
    task, layout = pair[0].task, pair[0].test.layout
    truth = task.read_answers(DATA / data / "answers.csv", layout)
    predictions = [each.submitted()[layout.index.get_indexer(truth.ids)] for each in pair]
    resampled = bootstrap.resampled_scores(task.metric_, truth, predictions, 300)
    scores = [task.metric_(truth, each) for each in predictions]
    print(json.dumps([*scores, (resampled[:, 0] - resampled[:, 1]).std()]))


def race(data, seed):
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        here, itself = {"cwd": ours, "env": ONE_THREAD}, [sys.executable, __file__]
        loop = measure(*itself, "loop", data, seed, cwd=theirs, env=ONE_THREAD)
        shared = [CASES[data], "--data", str(DATA / data), "--seed", str(seed), "--json"]
        measure(*XP, "runs", **here)  # creates the store
        goal = loop.json["score"], loop.json["sign"]
        seconds = seconds_to_reach([*XP, "tune", *shared], *goal, 0.6 * loop.cpu, ours)
        tuned = measure(*XP, "tune", *shared, "--trials", 1, **here).json
        settings = [f"--set={key}={value}" for key, value in loop.json["settings"].items()]
        rival = measure(*XP, "run", *shared, *settings, **here).json
        tests = measure(*itself, "test", data, tuned["run_id"], rival["run_id"], **here).json
    print(data, seed, loop.cpu, seconds, goal, tuned["score"], tuned["states"], tests, flush=True)
    return loop.cpu, seconds or math.inf, *tests, loop.json["sign"]


def against_the_loop(data, races):
    loop, ours, our_test, their_test, error, sign = map(median, zip(*races, strict=True))
    ratio = median(each[0] / each[1] for each in races)
    by_seed = ", ".join(f"{a / b:.1f}x" if b < math.inf else "not reached" for a, b, *_ in races)
    reached = f"{ours:.0f} s" if ours < math.inf else "over 60% of the loop's time"
    what = f"Tuning {data}: CPU time to the best score of 50 plain trials"
    is_level = sign * (our_test - their_test) >= -2 * error
    return [
        Row(
            what,
            f"{reached} (by seed: {by_seed})",
            f"Optuna loop {loop:.0f} s",
            ratio or None,
            "2x",
            ratio >= 2,
        ),
        Row(
            f"Tuning {data}: the winner on the test answers",
            f"{our_test:.5g}",
            f"Optuna loop {their_test:.5g} (paired error {error:.2g})",
            None,
            "no worse",
            is_level,
        ),
    ]


def against_plain_runs():
    shared = ["tabular-lightgbm", "--data", DATA / "adult", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        here, runs = {"cwd": folder, "env": ONE_THREAD}, []
        measure(*XP, "runs", **here)
        for _ in range(3):
            runs.append(measure(*XP, "run", *shared, **here).cpu)
            measure(*XP, "cache", "--clear", **here)
        tuning, twenty = (
            measure(*XP, "tune", *shared, "--trials", 40, **here).cpu,
            20 * median(runs),
        )
    what, peer = "Forty trials on adult, CPU time", f"20 plain runs {twenty:.0f} s"
    return [Row(what, f"{tuning:.0f} s", peer, twenty / tuning, "1x", tuning <= twenty)]


def main(cases):
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # a race keeps one core busy
        races = {data: pool.map(race, [data] * 3, range(3)) for data in cases if data in CASES}
        forty = pool.submit(against_plain_runs) if "forty" in cases else None
        for data, results in races.items():
            record("tuning", against_the_loop(data, list(results)))
        record("tuning", forty.result() if forty else [])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["loop", data, seed]:
            plain_loop(data, int(seed))
        case ["test", data, *run_ids]:
            test_scores(data, *run_ids)
        case chosen:
            main(chosen or ["forty", *CASES])
