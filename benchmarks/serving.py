"""A registered model's time for one row and for a batch, beside a bare pipeline and AutoGluon.

    python benchmarks/serving.py [pipeline] [autogluon]

Everything runs on one thread. A time is the median CPU time of `predict` on the loaded pyfunc
model, with rows as `pandas.read_csv` gives them. The pipeline is ordinal encoding and LightGBM's
default 100 trees; `tabular-lightgbm` has five fold models of several hundred. AutoGluon has its
`medium` preset, with its models kept in memory. A batch repeats the test rows.
"""

import os
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

os.environ |= {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import pandas as pd

from harness import DATA, PEERS_PYTHON, Row, measure, record, stored

BATCH = 100_000


def milliseconds(*cases, seconds=2.0):
    """For each function and its requests. They take turns, so a busy machine slows them alike."""
    times, end = [[] for _ in cases], time.perf_counter() + seconds
    while time.perf_counter() < end:
        for taken, (predict, requests) in zip(times, cases, strict=True):
            for request in requests:
                started = time.process_time()
                predict(request)
                taken.append(time.process_time() - started)
    return [1000 * median(taken) for taken in times]


def tables(name):
    train, test = (pd.read_csv(DATA / name / f"{part}.csv") for part in ("train", "test"))
    (target,) = train.columns.difference(test.columns)
    return train.drop(columns="id"), target, test


def single_rows(test, count=20):
    return [test.iloc[[row]].reset_index(drop=True) for row in range(min(count, len(test)))]


def batch_of(test, rows=BATCH):
    return test.sample(rows, replace=True, random_state=0, ignore_index=True)


def registered(experiment, data=None):
    """The run's result, and the folder of its version."""
    import mlflow

    import xp

    result = xp.run(experiment, data)
    version = xp.register_model(result.name, experiment).version
    client = mlflow.MlflowClient(uri := f"sqlite:///{Path.cwd()}/mlflow.db", uri)
    return result, client.get_model_version_download_uri(experiment, str(version))


def loaded(folder):
    import mlflow

    return mlflow.pyfunc.load_model(folder)


def bare_pipeline(train, target):
    import lightgbm
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    X, is_binary = train.drop(columns=target), train[target].nunique() == 2
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    texts = list(X.select_dtypes(exclude="number"))
    model = lightgbm.LGBMClassifier if is_binary else lightgbm.LGBMRegressor
    columns = make_column_transformer((encoder, texts), remainder="passthrough")
    pipeline = make_pipeline(columns, model(verbose=-1)).fit(X, train[target])
    return pipeline.predict_proba if is_binary else pipeline.predict


def against(what, ours, theirs, peer, unit="ms"):
    scale = 1000 if unit == "s" else 1
    said = f"{ours / scale:.3g} {unit}", f"{peer} {theirs / scale:.3g} {unit}"
    return Row(what, *said, theirs / ours, "2x", theirs >= 2 * ours)


def pipeline():
    for name in ("adult", "bike"):
        train, target, test = tables(name)
        model, rows = loaded(registered("tabular-lightgbm", DATA / name)[1]), single_rows(test)
        bare = bare_pipeline(train, target), [row.drop(columns="id") for row in rows]
        ours, theirs = milliseconds((model.predict, rows), bare)
        yield against(f"One row of {name}, tabular-lightgbm", ours, theirs, "a bare pipeline")


def table_times(predict, test):
    one = milliseconds((predict, single_rows(test)))
    return [*one, *milliseconds((predict, [batch_of(test)]), seconds=0.1)]


def autogluon(name="adult"):
    peer = stored("autogluon-serving", lambda: measure(PEERS_PYTHON, __file__, "--peer", name).json)
    ours = table_times(loaded(registered("tabular", DATA / name)[1]).predict, tables(name)[2])
    yield against(f"One row of {name}, tabular", ours[0], peer[0], "AutoGluon")
    yield against(f"{BATCH:,} rows of {name}, tabular", ours[1], peer[1], "AutoGluon", "s")


def autogluon_times(name):
    """In the peers' environment, with its models kept in memory as its guide to serving says."""
    from autogluon.tabular import TabularPredictor

    (train, target, test), path = tables(name), f"autogluon-{name}"
    if not Path(path).exists():
        predictor = TabularPredictor(target, eval_metric="roc_auc", path=path, verbosity=0)
        predictor.fit(train, presets="medium", num_cpus=1)
    predictor = TabularPredictor.load(path)
    print("It serves", *predictor.persist(), file=sys.stderr)
    print(table_times(predictor.predict_proba, test.drop(columns="id")))


if __name__ == "__main__" and sys.argv[1:2] == ["--peer"]:
    autogluon_times(sys.argv[2])
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in sys.argv[1:] or ["pipeline", "autogluon"]:
            record("serving", globals()[part]())
