"""A stored predictor as an MLflow pyfunc model, which carries xp along."""

import contextvars
import shutil
import tempfile
import warnings
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature, infer_signature
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import scoring_server
from mlflow.types.schema import AnyType, ColSpec, DataType, Schema

from xp.artifacts import storage
from xp.artifacts.folders import MODEL
from xp.core import InputError, Report, listed, using
from xp.pretrained.files import ModelFiles
from xp.results.predictor import Predictor
from xp.serving import reproduction
from xp.serving.requirements import parts_of, requirements
from xp.usercode import sources

_LOADER_MODULE = "xp_model"
# The installed xp is used where there is one: a later release reads what an earlier one stored.
_LOADER = """\
import sys
from pathlib import Path


def _load_pyfunc(path):
    sys.path.append(str(Path(__file__).parent / "library"))
    from xp.tracking.pyfunc import Served

    return Served(Path(path))
"""
_served_inputs: list[Schema] = []


class BadRequest(MlflowException, InputError):
    """MLflow's server sends the message of its own kind of error, with status 400."""

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)


class Served:
    """Takes raw rows, and gives one row of answers for each.

    Every registered model imports it from here, so it can be neither moved nor renamed.
    """

    def __init__(self, folder: Path) -> None:
        self.predictor = storage.read_model(folder)
        with using():  # counting the cores again for each request would take a tenth of its time
            self.context = contextvars.copy_context()
        inputs = Model.load(folder.parents[1]).get_input_schema()
        self.required = inputs.required_input_names()
        if inputs not in _served_inputs:
            _served_inputs.append(inputs)
        _leave_cells_to_the_task()

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        given = {*model_input.columns.tolist(), model_input.index.name}
        if absent := [name for name in self.required if name not in given]:
            raise BadRequest(f"The table to predict lacks the column {listed(map(repr, absent))}.")
        try:
            return self.context.copy().run(self._answer, model_input)
        except InputError as error:
            raise BadRequest(str(error)) from None

    def _answer(self, rows: pd.DataFrame) -> pd.DataFrame:
        with using(report=Report()):
            return self.predictor.answer(rows)


def save(model_folder: Path, destination: Path) -> None:
    """Refuses a model that would be served otherwise than its run submitted."""
    predictor = storage.read_model(model_folder)
    reproduction.check(model_folder, predictor)
    example = predictor.request.rename(columns=str)
    outputs = infer_signature(model_output=predictor.answer(predictor.request)).outputs
    needed, model = requirements(predictor, __name__), Model()
    if any(line.startswith("lightgbm==") for line in needed):
        # MLflow's Dockerfile installs OpenMP only for a model that names this flavour.
        model.add_flavor("lightgbm", lgb_version=metadata.version("lightgbm"))
    with tempfile.TemporaryDirectory(prefix="xp-") as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mlflow")  # about its own use of pandas
        data = shutil.copytree(model_folder, Path(scratch, MODEL))
        for pretrained in parts_of(predictor, ModelFiles):
            pretrained.copy_into(data)
        loader, library = Path(scratch, f"{_LOADER_MODULE}.py"), Path(scratch, "library")
        loader.write_text(_LOADER, encoding="utf-8")
        for package in sources.BUILT_IN:
            if path := sources.locate(package):
                ignored = shutil.ignore_patterns("__pycache__")
                shutil.copytree(path.parent, library / package, ignore=ignored)
        inputs = _inputs(predictor, example)
        texts = [each.name for each in inputs if each.type == DataType.string]
        types = {name: "str" if name in texts else "float64" for name in example}
        mlflow.pyfunc.save_model(
            str(destination),
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader), str(library)],
            mlflow_model=model,
            signature=ModelSignature(inputs, outputs),
            input_example=example.astype({n: t for n, t in types.items() if _is_plain(example[n])}),
            pip_requirements=needed,
        )


def _inputs(predictor: Predictor, example: pd.DataFrame) -> Schema:
    """Numbers are doubles, which hold gaps too. The id is required only where it matters."""
    forms = [name for form in getattr(predictor.task, "input_forms", ()) for name in form]
    required = set() if forms else set(map(str, predictor.example))
    if predictor.id_column is not None and reproduction.needs_ids(predictor):
        required.add(predictor.id_column)
    types: dict[str, Any] = dict.fromkeys([*example, *forms], DataType.string)
    for name, column in example.items():
        if not _is_plain(column):
            types[name] = AnyType()
        elif column.dtype.kind in "iuf":
            types[name] = DataType.double
    return Schema([ColSpec(kind, name, required=name in required) for name, kind in types.items()])


def _is_plain(column: pd.Series) -> bool:
    """Numbers or text. A task of the user's own may take anything else, such as lists."""
    return column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) in ("string", "empty")


@cache
def _leave_cells_to_the_task() -> None:
    """Wrap the three MLflow functions that convert a request, for xp's models only.

    MLflow has no setting for this. Given real types, it refuses whole numbers in a frame's double
    column, and does not say which column of a CSV body is bad. Whatever the types, it reads the
    category `NA` in CSV as a gap. The task checks every cell itself, as it does in a file.
    """
    validate = mlflow.pyfunc._validate_prediction_input
    parse_csv, parse_json = scoring_server.parse_csv_input, scoring_server.infer_and_parse_data

    def validated(
        data: Any, params: Any, input_schema: Any, params_schema: Any, flavor: Any = None
    ) -> Any:
        if flavor == _LOADER_MODULE:
            input_schema = None if isinstance(data, pd.DataFrame) else _untyped(input_schema)
        return validate(data, params, input_schema, params_schema, flavor)

    def from_csv(csv_input: Any, schema: Any = None) -> Any:
        if schema not in _served_inputs:
            return parse_csv(csv_input, schema)
        texts = {each.name: "str" for each in schema if each.type == DataType.string}
        try:
            options = {"keep_default_na": False, "na_values": [""], "index_col": False}
            return pd.read_csv(csv_input, dtype=texts, **options)
        except ValueError as error:
            raise BadRequest(f"The table to predict is not CSV: {error}") from None

    def from_json(data: Any, schema: Any = None) -> Any:
        return parse_json(data, _untyped(schema) if schema in _served_inputs else schema)

    mlflow.pyfunc._validate_prediction_input = validated  # type: ignore[attr-defined]
    scoring_server.parse_csv_input, scoring_server.infer_and_parse_data = from_csv, from_json


def _untyped(schema: Schema) -> Schema:
    return Schema([ColSpec(AnyType(), each.name, each.required) for each in schema.inputs])
