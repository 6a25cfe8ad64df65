"""`help()` and `xp show` describe every parameter, and the examples in docstrings run."""

import doctest
import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import command
from xp.config.discovery import experiment_names
from xp.core import docstrings


def defined_in(module):
    members = inspect.getmembers(module, callable)
    return {name: each for name, each in members if each.__module__ == module.__name__}


def public():
    named = {name: getattr(xp, name) for name in xp.__all__}
    for module in filter(inspect.ismodule, list(named.values())):
        inner = defined_in(module).items()
        named |= {f"{module.__name__}.{name}": each for name, each in inner if name[0] != "_"}
    is_ours = lambda each: inspect.isfunction(each) or type(each) is type  # noqa: E731
    return {name: each for name, each in named.items() if is_ours(each)}


PUBLIC = public()


def test_every_public_class_and_function_describes_each_parameter():
    lacking = {}
    for name, each in PUBLIC.items():
        described = {key.lstrip("*") for key in docstrings.parameters(each)}
        if (absent := set(inspect.signature(each).parameters) - described) or not each.__doc__:
            lacking[name] = absent
    assert len(PUBLIC) > 100 and not lacking


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_the_example_runs(name):
    names = {"xp": xp, "np": np, "pd": pd, "Path": Path, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", experiment_names())
def test_show_gives_every_key_a_meaning(name):
    assert not [each["key"] for each in xp.show(name).parameters if not each["meaning"]]


def test_show_prints_defaults_presets_and_the_space():
    shown = command("show", "kg-transe")
    by_key = {each["key"]: each for each in shown["parameters"]}
    assert by_key["model.distance"]["default"] == "l2"
    assert shown["presets"]["quick"] == {"model.epochs": 2}
    assert shown["space"]["model.popular"] == {"low": 0.0, "high": 0.8, "log": False}


def test_show_reads_a_third_partys_docstring():
    from support import experiment

    meanings = {each["key"]: each["meaning"] for each in xp.show(experiment()).parameters}
    assert meanings["model.C"].startswith("Inverse of regularization strength")
