import xp
from xp_experiments.tabular.blender import SteadyWeights
from xp_experiments.tabular.forecast import ForecastTrees, TimelessColumns
from xp_experiments.tabular.kernel import Kernel
from xp_experiments.tabular.linear import Linear
from xp_experiments.tabular.mlp import Mlp

# Each of these gives no columns where the table has nothing for it.
FEATURES = [xp.Columns(), xp.Dates(), xp.Missing(), xp.Counts(), xp.TargetEncoding()]
FEATURES += [xp.CodeStatistics()]
# A quarter of LightGBM's own sample finds 255 bins as well, in a quarter of the time and memory.
BINNING = {"bin_construct_sample_cnt": 50_000}


@xp.register("tabular-lightgbm")
class TabularLightGBM(xp.Experiment):
    """LightGBM on the columns of train.csv: binary, multiclass or regression."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics(), xp.GroupAggregates()]
    model = xp.LightGBM(
        learning_rate=0.15,
        early_stopping_rounds=25,
        refit_trees=500,
        num_leaves=16,
        colsample_bytree=0.5,
        min_child_samples=10,
        min_child_weight=0.02,
        extra=BINNING,
    )
    space = {
        "model.learning_rate": xp.FloatRange(0.05, 0.3, log=True),
        "model.num_leaves": xp.IntRange(4, 128, log=True),
        "model.min_child_samples": xp.IntRange(2, 100, log=True),
        "model.colsample_bytree": xp.FloatRange(0.2, 1.0),
        "model.subsample": xp.FloatRange(0.5, 1.0),
        "model.reg_lambda": xp.FloatRange(0.0, 10.0),
    }


@xp.register("tabular-xgboost")
class TabularXGBoost(xp.Experiment):
    """XGBoost on the columns of train.csv. It needs the extra `xgboost`."""

    task = xp.Table()
    features = TabularLightGBM.features
    model = xp.XGBoost(
        learning_rate=0.15,
        early_stopping_rounds=25,
        refit_trees=500,
        max_depth=5,
        colsample_bytree=0.5,
        subsample=0.9,
    )
    space = {
        "model.learning_rate": xp.FloatRange(0.05, 0.3, log=True),
        "model.max_depth": xp.IntRange(2, 12),
        "model.min_child_weight": xp.FloatRange(0.01, 30, log=True),
        "model.colsample_bytree": xp.FloatRange(0.2, 1.0),
        "model.subsample": xp.FloatRange(0.5, 1.0),
        "model.reg_lambda": xp.FloatRange(0.01, 30, log=True),
    }


@xp.register("tabular-catboost")
class TabularCatBoost(xp.Experiment):
    """CatBoost, for tables of many categories. It needs the extra `catboost`."""

    task = xp.Table()
    # CatBoost makes its own counts and target means.
    features = [xp.CodedColumns(), xp.Dates(), xp.Missing(), xp.Topics(), xp.GroupAggregates()]
    # Statistics of a category of few values cost much and add little.
    model = xp.CatBoost(one_hot_max_size=10, refit_trees=800)
    space = {
        "model.learning_rate": xp.FloatRange(0.03, 0.2, log=True),
        "model.depth": xp.IntRange(3, 9),
        "model.l2_leaf_reg": xp.FloatRange(0.3, 30, log=True),
        "model.random_strength": xp.FloatRange(0.1, 10, log=True),
    }


class DeepTrees(xp.LightGBM):
    """LightGBM for large tables.

    Parameters
    ----------
    fewest_rows : int
        A blend leaves it out on fewer training rows, where it adds nothing to shallow trees.
    """

    fewest_rows: int = 15_000

    def suits(self, rows: int) -> bool:
        return rows >= self.fewest_rows


@xp.register("tabular-deep-trees")
class TabularDeepTrees(TabularLightGBM):
    """LightGBM with large trees and random splits, for large tables."""

    model = DeepTrees(
        learning_rate=0.15,
        early_stopping_rounds=25,
        refit_trees=300,
        num_leaves=96,
        colsample_bytree=0.6,
        min_child_weight=0.02,
        reg_lambda=5.0,
        extra=BINNING | {"extra_trees": True},
    )


@xp.register("tabular-seasonal")
class TabularSeasonal(xp.Experiment):
    """LightGBM for later test rows, on the calendar in place of the time itself."""

    task = xp.Table()
    features = {"columns": TimelessColumns(), "dates": xp.Dates(), "missing": xp.Missing()}
    model = ForecastTrees(
        learning_rate=0.15,
        early_stopping_rounds=25,
        num_leaves=16,
        min_child_samples=10,
        min_child_weight=0.02,
        extra=BINNING,
    )
    space = TabularLightGBM.space


@xp.register("tabular-lags")
class TabularLags(TabularSeasonal):
    """LightGBM for later test rows, on the calendar and on each series' past."""

    features = {**TabularSeasonal.features, "lags": xp.Lags()}


@xp.register("tabular-linear")
class TabularLinear(xp.Experiment):
    """Ridge or logistic regression on bent numbers, categories and words."""

    task = xp.Table()
    features = [*FEATURES, xp.Words()]
    model = Linear()
    space = {
        "model.penalty": xp.FloatRange(0.01, 1000, log=True),
        "model.bends": xp.IntRange(0, 20),
    }


@xp.register("tabular-mlp")
class TabularMlp(xp.Experiment):
    """A small network with embeddings of numbers and categories."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics()]
    model = Mlp()
    space = {
        "model.width": xp.IntRange(64, 512, log=True),
        "model.depth": xp.IntRange(1, 4),
        "model.dropout": xp.FloatRange(0.0, 0.4),
        "model.learning_rate": xp.FloatRange(1e-3, 3e-2, log=True),
        "model.weight_decay": xp.FloatRange(1e-3, 1.0, log=True),
    }


@xp.register("tabular-kernel")
class TabularKernel(xp.Experiment):
    """Kernel ridge regression, for tables of up to a few thousand rows."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics()]
    model = Kernel()
    space = {"model.rounds": xp.IntRange(0, 4)}


@xp.register("tabular")
class Tabular(xp.Experiment):
    """The best recipe for a table: trees, a kernel, a linear model and a network, blended."""

    # In the order in which a time budget serves them.
    members = [
        TabularLightGBM,
        TabularSeasonal,
        TabularLags,
        TabularKernel,
        TabularDeepTrees,
        TabularLinear,
        TabularMlp,
    ]
    blender = SteadyWeights()
