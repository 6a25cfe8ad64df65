"""Dotted keys, presets and config files."""

import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import xp
from support import all_runs, experiment, write
from xp.api.run import resolve
from xp.config.recipe import Recipe

Boosted = experiment(
    features=[xp.Columns(), xp.TargetEncoding("city"), xp.TargetEncoding("noise")],
    model=xp.LightGBM(),
    presets={"small": {"model.num_leaves": 4, "model.max_depth": 2, "folds": 3}},
)
Piped = experiment(model=make_pipeline(PCA(), LogisticRegression()))


@pytest.mark.parametrize(
    ("declared", "key", "text", "full", "value"),
    [
        (Boosted, "model.learning_rate", "1e-3", "model.learning_rate", 0.001),
        (Boosted, "num_leaves", "7", "model.num_leaves", 7),
        (Boosted, "Metric", "f1", "task.metric", "f1"),
        (Boosted, "positive", "007", "task.positive", "007"),
        (Boosted, "positive", "no", "task.positive", "no"),
        (Boosted, "early_stopping_rounds", "none", "model.early_stopping_rounds", None),
        (Boosted, "names", "x,city", "features.columns.names", ["x", "city"]),
        (Boosted, "extra", "{cat_l2: 3}", "model.extra", {"cat_l2": 3}),
        (Boosted, "features.target_encoding_2", "off", "features.target_encoding_2", False),
        (Piped, "model.C", "0.5", "model.logisticregression.C", 0.5),
        (Piped, "model.pca.whiten", "true", "model.pca.whiten", True),
    ],
)
def test_a_key_finds_its_owner_and_its_text_becomes_the_declared_type(
    declared, key, text, full, value
):
    found = Recipe.of(declared).with_settings({key: text}).parameters()[full]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"model.num_leafs": 3}}, "Did you mean model.num_leaves"),
        ({"settings": {"metrc": "f1"}}, "Did you mean task.metric"),
        ({"settings": {"smoothing": 3}}, "ambiguous.*target_encoding_2.smoothing"),
        ({"settings": {"num_leaves": "many"}}, "model.num_leaves cannot be 'many'"),
        ({"settings": {"metric": "roc"}}, "roc_auc"),
        ({"settings": {"seeds": 0}}, "run.seeds cannot be 0"),
        ({"preset": "smal"}, "Did you mean small"),
    ],
)
def test_a_mistake_is_refused_before_any_work(options, message):
    with pytest.raises(xp.InputError, match=message):
        xp.run(Boosted, "no such folder", **options)
    assert not all_runs()


def test_an_unknown_experiment_gets_the_nearest_name():
    with pytest.raises(xp.InputError, match="Did you mean tabular-lightgbm"):
        xp.run("tabular-lightgmb")


def test_settings_override_the_config_which_overrides_the_preset():
    config = write("config.yaml", "preset: small\nmodel: {max_depth: 5, max_bin: 9}\npositive: 007")
    found = resolve(Boosted, None, {"max_bin": 63}, config)[0].parameters()
    keys = ["model.num_leaves", "model.max_depth", "model.max_bin", "run.folds", "task.positive"]
    assert [found[key] for key in keys] == [4, 5, 63, 3, "007"]
    assert Boosted.model.num_leaves == 31


def test_a_key_reaches_every_member_that_has_it():
    first, second = (type(name, (Boosted,), {}) for name in ("First", "Second"))
    blended = Recipe.of(
        type("Both", (xp.Experiment,), {"members": [first, second, Piped]}), "small"
    )
    found = blended.with_settings({"max_bin": 9, "members.Second.model.max_bin": 7}).parameters()
    assert [found[f"members.{name}.model.max_bin"] for name in ("First", "Second")] == [9, 7]
    assert (found["members.First.model.num_leaves"], found["run.folds"]) == (4, 3)


def test_a_subclass_inherits_parameters_and_may_change_a_default():
    class Shallow(xp.LightGBM):
        margin: float = 1.0
        max_depth = 2

    assert Shallow(3.0, num_leaves=4).get_params().items() >= {"margin": 3, "max_depth": 2}.items()


def test_a_member_that_is_switched_off_makes_no_key_ambiguous():
    assert Recipe.of("question-pairs").resolve("epochs") == [
        "members.question-pairs-siamese.model.estimator.epochs"
    ]
    assert Recipe.of("question-pairs").resolve("members.question-pairs-tuned.model.epochs")
