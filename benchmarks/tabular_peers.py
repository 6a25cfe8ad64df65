"""One peer of `tabular.py` on one folder, as its own quick start uses it."""

import sys

import pandas as pd


def autogluon(train, target, metric, seconds):
    from autogluon.tabular import TabularPredictor

    kind = {"roc_auc": "binary", "rmse": "regression", "accuracy": "multiclass"}[metric]
    predictor = TabularPredictor(target, kind, metric, verbosity=0).fit(train, presets="medium")
    print("AutoGluon trained", *predictor.model_names(), file=sys.stderr)
    return predictor


def flaml(train, target, metric, seconds):
    from flaml import AutoML

    task = "regression" if metric == "rmse" else "classification"
    model = AutoML(task=task, metric=metric, time_budget=seconds, seed=0, verbose=0)
    model.fit(train.drop(columns=target), train[target])
    return model


def main(tool, folder, metric, seconds, out):
    train, test = (pd.read_csv(f"{folder}/{part}.csv", index_col=0) for part in ("train", "test"))
    (target,) = train.columns.difference(test.columns)
    model = {"autogluon": autogluon, "flaml": flaml}[tool](train, target, metric, float(seconds))
    predict = model.predict_proba if metric == "roc_auc" else model.predict
    pd.DataFrame(predict(test)).iloc[:, -1].set_axis(test.index).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
