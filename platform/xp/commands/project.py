"""`xp list`, `xp new` and `xp cache`: the commands about the project's folder."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from xp.errors import InputError, XpError
from xp.experiments import discovery
from xp.experiments.experiment import EXPERIMENTS, check_name, summary_of
from xp.experiments.project import FOLDER

_TEMPLATE = '''\
import xp


class MissingCount(xp.LabelFree):
    """How many of a row's cells are empty."""

    def transform(self, X):
        return X.isna().sum(axis=1).rename("missing cells")


@xp.register("{name}")
class {title}(xp.Experiment):
    """LightGBM on a table's columns and a feature of your own."""

    task = xp.Table()  # or name what it infers: target="...", id="...", metric="..."
    features = [xp.Columns(), MissingCount()]
    model = xp.LightGBM(learning_rate=0.05)
    space = {{"model.num_leaves": xp.IntRange(8, 256, log=True)}}
'''


@dataclass(frozen=True)
class ListedExperiment:
    name: str
    summary: str
    presets: list[str]


@dataclass(frozen=True)
class Listing:
    experiments: list[ListedExperiment]
    problems: list[str]  # one for each file that could not be loaded


@dataclass(frozen=True)
class NewExperiment:
    name: str
    path: Path


@dataclass(frozen=True)
class CacheUse:
    folder: Path
    entries: int
    bytes: int
    limit: int


def list_experiments(pattern: str = "*") -> Listing:
    """The experiments whose names fit a pattern such as `kg-*`."""
    from xp.experiments.recipe import presets_of

    problems, listed = discovery.load_all(), []
    for name, experiment in sorted(EXPERIMENTS.items()):
        try:
            if fnmatch(name, pattern):
                listed.append(
                    ListedExperiment(name, summary_of(experiment), presets_of(experiment))
                )
        except InputError as error:
            problems.append(f"{name}: {error}")
    return Listing(listed, problems)


def new(name: str) -> NewExperiment:
    """Write a short working experiment into `./experiments/`."""
    check_name(name)
    if name in discovery.experiment_names():
        raise XpError(f"There is already an experiment named {name!r}.")
    words = re.findall(r"[^\W_]+", name)
    title = "".join(word.capitalize() for word in words)
    path = Path.cwd() / FOLDER / f"{name.replace('-', '_')}.py"
    if path.exists():
        raise XpError(f"{path} exists already.")
    is_usable = title.isidentifier() and title not in ("MissingCount", "None", "True", "False")
    path.parent.mkdir(exist_ok=True)
    path.write_text(_TEMPLATE.format(name=name, title=title if is_usable else "Mine"), "utf-8")
    return NewExperiment(name, path)


def cache(*, clear: bool = False) -> CacheUse:
    """What the cache holds, after emptying it if asked. No result lives in it."""
    from xp.caching.cache import Cache

    store = Cache()
    if clear:
        store.clear()
    sizes = store.sizes()
    return CacheUse(store.folder, len(sizes), sum(sizes.values()), store.limit)
