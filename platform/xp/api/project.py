"""`xp list`, `xp new` and `xp cache`: the commands about the project's folder."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from xp.config import discovery
from xp.core import InputError, XpError
from xp.core.experiment import EXPERIMENTS, check_name, summary_of
from xp.usercode.project import FOLDER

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
    """List the experiments, and the files that fail to load.

    Parameters
    ----------
    pattern : str
        Which names to list, such as `kg-*`.

    Examples
    --------
    >>> [each.name for each in xp.list_experiments("lip*").experiments]
    ['lipreading-final', 'lipreading-words']
    """
    from xp.config.recipe import presets_of

    problems, listed = discovery.load_all(), []
    for name, experiment in sorted(EXPERIMENTS.items()):
        try:
            if fnmatch(name, pattern):
                summary, presets = summary_of(experiment), presets_of(experiment)
                listed.append(ListedExperiment(name, summary, presets))
        except InputError as error:
            problems.append(f"{name}: {error}")
    return Listing(listed, problems)


def new(name: str) -> NewExperiment:
    """Write a short working experiment into `./experiments/`.

    Parameters
    ----------
    name : str
        The experiment's name, which also names its file.
    """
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
    """Report what the cache of features and folds holds.

    Parameters
    ----------
    clear : bool
        Empty it first. No result is lost.
    """
    from xp.caching.cache import Cache

    store = Cache()
    if clear:
        store.clear()
    sizes = store.sizes()
    return CacheUse(store.folder, len(sizes), sum(sizes.values()), store.limit)
