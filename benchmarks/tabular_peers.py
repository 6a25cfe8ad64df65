"""One peer of the table benchmarks on one folder, on one thread, as its quick start uses it."""

import sys

import pandas as pd


def autogluon(train, test, target, metric, codes, **options):
    from autogluon.tabular import TabularPredictor

    kind = {"roc_auc": "binary", "rmse": "regression", "accuracy": "multiclass"}[metric]
    predictor = TabularPredictor(target, kind, metric, verbosity=0)
    predictor.fit(train, num_cpus=1, **{"presets": "medium"} | options)
    print("AutoGluon trained", *predictor.model_names(), file=sys.stderr)
    return (predictor.predict_proba if metric == "roc_auc" else predictor.predict)(test)


def autogluon_best(*problem, seconds):
    without_ray = {
        "ds_args": {"memory_safe_fits": False},
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
    }
    return autogluon(*problem, presets="best", time_limit=seconds, **without_ray)


def catboost(train, test, target, metric, codes):
    """It is told which columns are categories, and gets dates as numbers."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    both, categories = pd.concat([train.drop(columns=target), test]), []
    for name, column in both.items():
        if column.dtype == object and column.astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            both[name] = pd.to_datetime(column).astype("int64")
        elif column.dtype == object or name in codes or "*" in codes:
            both[name] = column.astype(str)
            categories.append(name)
    kind = CatBoostRegressor if metric == "rmse" else CatBoostClassifier
    model = kind(cat_features=categories, thread_count=1, verbose=0)
    model.fit(both[: len(train)], train[target])
    return (model.predict_proba if metric == "roc_auc" else model.predict)(both[len(train) :])


def main(tool, folder, metric, out, *codes):
    train, test = (pd.read_csv(f"{folder}/{part}.csv", index_col=0) for part in ("train", "test"))
    (target,) = train.columns.difference(test.columns)
    problem = train, test, target, metric, codes
    if tool.startswith("autogluon-best-"):
        predicted = autogluon_best(*problem, seconds=int(tool.rpartition("-")[2]))
    else:
        predicted = {"autogluon": autogluon, "catboost": catboost}[tool](*problem)
    pd.DataFrame(predicted).iloc[:, -1].set_axis(test.index).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
