"""A stored predictor as an MLflow pyfunc model, which carries xp along."""

import re
import shutil
import sys
import tempfile
import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature, infer_signature
from mlflow.types.schema import AnyType, ColSpec, Schema

from xp.artifacts import storage
from xp.usercode import sources

# The installed xp is used where there is one: a later release reads what an earlier one stored.
_LOADER = """\
import sys
from pathlib import Path


def _load_pyfunc(path):
    sys.path.append(str(Path(__file__).parent / "library"))
    from xp.tracking.pyfunc import Served

    return Served(Path(path))
"""


class Served:
    """Takes raw rows, and gives one row of answers for each.

    Every registered model imports it from here, so it can be neither moved nor renamed.
    """

    def __init__(self, folder: Path) -> None:
        self.predictor = storage.read_model(folder)

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        predictions = self.predictor.predict_raw(model_input)
        return self.predictor.task.present(predictions).set_axis(model_input.index)


def save(model_folder: Path, destination: Path) -> None:
    served = Served(model_folder)
    example = served.predictor.example.reset_index(drop=True)
    # The task checks the cells itself. A `double` column would refuse integers and gaps.
    forms = getattr(served.predictor.task, "input_forms", ())
    optional = dict.fromkeys(name for form in forms for name in form)
    inputs = Schema(
        [ColSpec(AnyType(), str(n), required=not optional) for n in optional or example]
    )
    outputs = infer_signature(model_output=served.predict(example)).outputs
    signature = ModelSignature(inputs, outputs)
    with tempfile.TemporaryDirectory(prefix="xp-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example")  # `xp promote` checks it instead
        data = shutil.copytree(model_folder, Path(scratch, storage.MODEL))
        loader, library = Path(scratch, "xp_model.py"), Path(scratch, "library")
        loader.write_text(_LOADER, encoding="utf-8")
        for package in sources.BUILT_IN:
            if path := sources.locate(package):
                ignored = shutil.ignore_patterns("__pycache__")
                shutil.copytree(path.parent, library / package, ignore=ignored)
        mlflow.pyfunc.save_model(
            str(destination),
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader), str(library)],
            signature=signature,
            pip_requirements=_requirements(served.predictor.imports),
        )


def _requirements(imported: frozenset[str]) -> list[str]:
    """xp's own, the extras that predicting has loaded, and what the user's files import."""
    providers = metadata.packages_distributions()

    def providing(modules: Any) -> set[str]:
        return {_plain(name) for each in modules for name in providers.get(each.split(".")[0], ())}

    declared = {_plain(line): "extra ==" in line for line in metadata.requires("xp") or ()}
    loaded = providing(list(sys.modules)) - {"pytest", "hypothesis"}
    names = {name for name, is_extra in declared.items() if not is_extra or name in loaded}
    names |= providing(imported) - {"xp"}
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]


def _plain(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].replace("_", "-").lower()
