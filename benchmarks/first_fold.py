"""`tabular` chooses its members by the first fold, and that fold is part of its score. To measure
what this adds, every member runs on all five folds, and each fold in turn chooses. A fold's score
under its own choice is set against its score under the choices of the other four. A fifth of the
mean difference is the optimism of a run's score, given here in standard errors of that score.
"""

import math
import tempfile
from contextlib import chdir

import numpy as np

from harness import Row, record
from tables import TABLES
from xp.config.recipe import Recipe
from xp.ensemble.blend import blend_outcomes
from xp.ensemble.blender import Objective
from xp.executors.workers import Workers
from xp.runner.auditions import Audition, _helpful
from xp.runner.budget import suited_members
from xp.runner.training import train
from xp.runner.workbench import Workbench

SMALL = ["hpc_data", "mlc_churn", "wa_churn", "credit_data", "Computers", "deliveries"]


def optimism(table):
    recipe = Recipe.of("tabular").with_settings({"metric": table.metric})
    bench = Workbench(recipe, table.folder, Workers())
    members, task = suited_members(recipe, bench), bench.task
    outcomes = {each.name: train(each, bench, math.inf, lambda fold: None) for each in members}
    first = outcomes[members[0].name]

    def chosen_by(fold):
        rows = np.flatnonzero(first.folds == fold)
        auditions = [Audition(each, outcomes[each.name].out_of_fold[rows], 0) for each in members]
        objective = Objective(first.truth.take(rows), task.metric_, task.target_)
        kept = _helpful(auditions, recipe.blender, objective, bench, math.inf)
        return blend_outcomes([outcomes[each.member.name] for each in kept], recipe.blender)

    with bench.context():
        blends = [chosen_by(fold) for fold in np.unique(first.folds)]
    scores, count = np.array([each.fold_scores for each in blends]), len(blends)
    own = scores.diagonal()
    others = (scores.sum(axis=0) - own) / (count - 1)
    return task.metric_.sign * np.mean(own - others) / count / blends[0].standard_error


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        found = [optimism(TABLES[name]) for name in SMALL]
    said = f"mean {np.mean(found):+.3f}, from {min(found):+.3f} to {max(found):+.3f}"
    what = f"{len(SMALL)} small tables: optimism in standard errors"
    record("first_fold", [Row(what, said, "", None, "under 0.1", max(found) < 0.1)])
