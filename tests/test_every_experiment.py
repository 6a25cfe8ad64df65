"""Promises that hold for every registered experiment, checked on its sample."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import xp
from support import quickest, write
from xp.api.run import resolve
from xp.config.discovery import experiment_names, find_experiment
from xp.config.files import config_text
from xp.config.recipe import Recipe, presets_of
from xp.executors.workers import Workers
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench
from xp.tuning.space import Space

pytestmark = pytest.mark.parametrize("name", experiment_names())


def models_of(recipe):
    return [leaf for member in recipe.active_members for leaf in models_of(member)] or [recipe]


def first_fold(recipe, bench):
    """The fold's predictions as the run keeps them, and as its fitted model gives them."""
    validation = Validation(recipe, bench)
    job = next(iter(validation.jobs.values()))
    (finished,) = validation.run([job])
    rows = bench.unlabelled(bench.data.rows.iloc[job.held_out])
    return finished.step, validation.member(job).predict(rows)


def test_a_folds_labels_do_not_reach_its_predictions(name):
    preset, settings = quickest(name).values()
    recipe = Recipe.of(name, preset).with_settings(settings | {"folds": 3})
    bench, changed = (Workbench(recipe, None, Workers()) for _ in range(2))
    held_out, labels = (
        bench.splits[0].held_out(bench.splits[0].numbers[0]),
        bench.data.labels.copy(),
    )
    labels[held_out] = np.random.default_rng(0).permutation(labels[held_out])
    assert (labels != bench.data.labels).any()
    cells = dict.fromkeys(bench.label_columns, labels)  # a graph's rows hold their answers
    changed.data = replace(bench.data, rows=bench.data.rows.assign(**cells), labels=labels)
    changed.rows_key = changed.key_of(changed.data.rows)
    changed.y = bench.task.target_.for_fitting(labels)

    for model in models_of(recipe):
        before, scores_before = first_fold(model, bench)
        bench.cache.clear()
        after, scores_after = first_fold(model, changed)
        assert after.report.computed
        np.testing.assert_array_equal(scores_before, scores_after)
        if not cells:  # a graph keeps the ranks of the answers
            np.testing.assert_array_equal(before.value.predictions, after.value.predictions)


def test_the_champion_reproduces_the_submission(name, project):
    result = xp.run(name, **quickest(name), folds=2)
    (sample,) = project.glob(".xp/samples/*")
    folder = shutil.move(sample, project / "elsewhere")
    shutil.rmtree(project / ".xp")

    xp.promote(f"model/{xp.register_model(result.name, 'model').version}")
    predicted = xp.predict("model@champion", folder, "again.csv")

    assert result.sample
    assert predicted.submission.read_bytes() == result.submission.read_bytes()


def test_the_search_space_names_real_parameters(name):
    recipe = Recipe.of(name)
    has_no_parameters = not recipe.members and not recipe.model.get_params()
    assert has_no_parameters or Space(recipe, recipe.space).distributions()


def test_every_preset_is_repeated_by_the_config_that_its_run_stores(name):
    for preset in [None, *presets_of(find_experiment(name))]:
        recipe = Recipe.of(name, preset)
        config = write("config.yaml", config_text("", preset, recipe.plain_parameters()))
        assert resolve(name, None, None, config)[0].plain_parameters() == recipe.plain_parameters()
