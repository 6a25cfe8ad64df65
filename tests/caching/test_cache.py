"""The cache costs only what changed, and is never stale."""

import mmap
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import xp
from support import command, customers, experiment, lay_out, shared_data, write
from xp.caching.cache import Cache
from xp.caching.digests import digest

EXPERIMENT = """
from pathlib import Path
import xp
import helpers

SHIFT = 1
LOG = Path("calls.log")

class Scaled(xp.FeatureSet):
    def transform(self, X):
        return helpers.scale(X[["COLUMN"]])

class Shifted(xp.LabelFree):
    def transform(self, X):
        return X[["COLUMN"]] + SHIFT

class Late(xp.LabelFree):
    def transform(self, X):
        from late import factor
        with LOG.open("a") as log:
            log.write("called")
        return X[["COLUMN"]] * factor * float(open("lookup.txt").read())

@xp.register("mine")
class Mine(xp.Experiment):
    task = xp.Table()
    features = [xp.Columns(), Scaled(), Shifted(), Late()]
    model = xp.LightGBM(n_estimators=5)
    settings = {"folds": 2}
"""


def set_up(column="x"):
    write("experiments/mine.py", EXPERIMENT.replace("COLUMN", column))
    write("experiments/helpers.py", "from deeper import K\n\ndef scale(x):\n    return x * K * 2\n")
    write("deeper.py", "K = 3\n")
    write("experiments/late.py", "factor = 5\n")
    write("lookup.txt", "7")


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def parts(computed):
    return {step.partition(",")[0].removeprefix("features.") for step in computed}


@pytest.mark.parametrize(
    ("path", "old", "new", "recomputed"),
    [
        ("experiments/mine.py", "import xp", "# a comment\nimport xp", set()),
        ("experiments/mine.py", "n_estimators=5", "n_estimators=6", {"model"}),
        ("experiments/mine.py", "+ SHIFT", "- SHIFT", {"shifted", "model"}),
        ("experiments/mine.py", "SHIFT = 1", "SHIFT = 2", {"shifted", "model"}),
        ("experiments/helpers.py", "* 2", "* 4", {"scaled", "model"}),
        ("deeper.py", "3", "4", {"scaled", "model"}),
        ("experiments/late.py", "5", "6", {"late", "model"}),
        ("lookup.txt", "7", "8", {"late", "model"}),
        ("data/train.csv", "Oslo", "Riga", {"columns", "scaled", "shifted", "late", "model"}),
    ],
)
def test_an_edit_recomputes_just_what_it_reaches(path, old, new, recomputed):
    set_up()
    xp.run("mine", lay_out())
    edit(path, old, new)
    assert parts(xp.run("mine", "data").computed) == recomputed


def test_new_processes_on_real_data_recompute_just_what_changed():
    set_up("age")
    run = ["run", "mine", "--data", shared_data("adult")]
    first = command(*run)
    again = command(*run)
    assert (again["computed"], again["score"]) == ([], first["score"])
    assert parts(command(*run, "--set", "num_leaves=4")["computed"]) == {"model"}
    edit("experiments/helpers.py", "* 2", "* 4")
    assert parts(command(*run)["computed"]) == {"scaled", "model"}


def test_a_path_parameter_counts_by_its_content():
    class Lookup(xp.LabelFree):
        path: Path

        def transform(self, X):
            return X[["x"]]

    looking = experiment(features=[Lookup(write("table.bin", "1"))])
    xp.run(looking, lay_out())
    write("table.bin", "2")
    assert "lookup" in parts(xp.run(looking, "data").computed)


def test_a_feature_set_that_changes_its_rows_changes_no_others():
    class Careless(xp.LabelFree):
        def transform(self, X):
            X["x"] = 0.0
            return X[["x"]]

    assert xp.run(experiment(features=[Careless(), xp.Columns(["x"])]), lay_out()).score > 0.7


def test_experiments_share_features():
    xp.new("one"), xp.new("two")
    xp.run("one", lay_out())
    assert "columns" not in parts(xp.run("two", "data", settings={"num_leaves": 3}).computed)


def test_damaged_entries_are_recomputed_and_a_deleted_cache_loses_nothing(project):
    set_up()
    first = xp.run("mine", lay_out())
    for number, path in enumerate(sorted(project.glob(".xp/cache/*"))):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-1], content[:-9] + b"x" * 9][number % 3])

    again = xp.run("mine", "data")

    assert (again.computed, again.score) == (first.computed, first.score)
    shutil.rmtree(project / ".xp")
    assert (
        xp.predict(first.name, "data", "out.csv").submission.read_text()
        == first.submission.read_text()
    )


def test_sparse_stays_sparse_and_large_arrays_are_mapped():
    value = sparse.eye(50, format="csr"), np.arange(1_000_000.0)
    Cache().remember("key", "step", lambda: value)

    matrix, array = Cache().get("key").value

    assert (matrix != value[0]).nnz == 0 and np.array_equal(array, value[1])
    while getattr(array, "base", None) is not None:
        array = array.base
    assert isinstance(array.obj, mmap.mmap)


def test_the_cap_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("XP_CACHE_GB", "0.00035")
    cache = Cache()
    for key in "abcad":
        cache.remember(key, key, lambda: bytes(100_000))
        time.sleep(0.02)  # file times are coarse
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]
    assert (xp.cache().entries, xp.cache(clear=True).entries) == (3, 0)


def test_a_cache_too_small_for_anything_still_runs(monkeypatch):
    monkeypatch.setenv("XP_CACHE_GB", "0")
    assert xp.run("tabular-lightgbm", lay_out(customers())).score > 0.7


def test_a_lazy_layer_has_one_digest_however_many_were_made_before():
    from torch import nn

    assert digest(nn.LazyLinear(2)) == digest(nn.LazyLinear(2)) != digest(nn.LazyLinear(3))
