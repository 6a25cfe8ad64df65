import xp
from xp_experiments.tabular import trees
from xp_experiments.tabular.kernel import Kernel
from xp_experiments.tabular.linear import Linear
from xp_experiments.tabular.mlp import Mlp
from xp_experiments.tabular.neighbours import Neighbours

# Each of these gives no columns where the table has nothing for it.
FEATURES = [xp.Columns(), xp.Dates(), xp.Missing(), xp.Counts(), xp.TargetEncoding()]
FEATURES += [xp.CodeStatistics()]
TREE_FEATURES = [*FEATURES, xp.Topics(), xp.GroupAggregates()]
# A quarter of LightGBM's own sample finds 255 bins as well, in a quarter of the time and memory.
BINNING = {"bin_construct_sample_cnt": 50_000}
RICH = {"features.combinations": True, "features.neighbours": True}
TREE_SPACE = {
    "model.learning_rate": xp.FloatRange(0.05, 0.3, log=True),
    "model.num_leaves": xp.IntRange(3, 160, log=True),
    "model.min_child_samples": xp.IntRange(2, 100, log=True),
    "model.colsample_bytree": xp.FloatRange(0.15, 1.0),
    "model.subsample": xp.FloatRange(0.5, 1.0),
    "model.reg_lambda": xp.FloatRange(0.0, 10.0),
    "model.max_cat_threshold": xp.IntRange(2, 64, log=True),
    "model.max_bin": [63, 255, 1023],
    "model.extra_trees": [False, True],
}


@xp.register("tabular-lightgbm")
class TabularLightGBM(xp.Experiment):
    """LightGBM on the columns of train.csv: binary, multiclass or regression."""

    task = xp.Table()
    features = [*TREE_FEATURES, xp.Combinations(), Neighbours()]
    model = xp.LightGBM(
        learning_rate=0.15,
        early_stopping_rounds=35,
        refit_trees=500,
        refit_factor=3.0,
        num_leaves=16,
        colsample_bytree=0.5,
        min_child_samples=10,
        min_child_weight=0.02,
        extra=BINNING,
    )
    settings = {"features.combinations": False, "features.neighbours": False}
    space = TREE_SPACE | dict.fromkeys(settings, (False, True))
    # Each beat the defaults on some of the development tables.
    starts = [
        RICH | {"num_leaves": 56, "learning_rate": 0.12, "reg_lambda": 3.0, "max_cat_threshold": 8},
        {"extra_trees": True, "num_leaves": 12, "min_child_samples": 3, "colsample_bytree": 0.7},
        RICH | {"extra_trees": True, "num_leaves": 48, "min_child_samples": 4, "reg_lambda": 3.0},
        {"num_leaves": 4, "learning_rate": 0.2, "min_child_samples": 5, "max_bin": 1023},
        {"num_leaves": 40, "learning_rate": 0.08, "min_child_samples": 3, "colsample_bytree": 0.3},
    ]


@xp.register("tabular-xgboost")
class TabularXGBoost(xp.Experiment):
    """XGBoost on the columns of train.csv. It needs the extra `xgboost`."""

    task = xp.Table()
    features = TREE_FEATURES
    model = trees.XGBoostIfInstalled(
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
    model = trees.CatBoostIfInstalled(one_hot_max_size=10, refit_trees=800)
    space = {
        "model.learning_rate": xp.FloatRange(0.03, 0.2, log=True),
        "model.depth": xp.IntRange(3, 9),
        "model.l2_leaf_reg": xp.FloatRange(0.3, 30, log=True),
        "model.random_strength": xp.FloatRange(0.1, 10, log=True),
    }


@xp.register("tabular-deep-trees")
class TabularDeepTrees(xp.Experiment):
    """LightGBM with large trees, on neighbours and combined categories too."""

    task = xp.Table()
    features = TabularLightGBM.features
    model = trees.DeepTrees(
        learning_rate=0.12,
        early_stopping_rounds=25,
        refit_trees=300,
        refit_factor=2.5,
        num_leaves=56,
        colsample_bytree=0.4,
        min_child_samples=4,
        min_child_weight=0.02,
        reg_lambda=3.0,
        max_cat_threshold=8,
        extra=BINNING | {"cat_smooth": 50},
    )
    space = TREE_SPACE


@xp.register("tabular-random-trees")
class TabularRandomTrees(xp.Experiment):
    """LightGBM with random thresholds, for small or noisy tables."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics(), xp.Combinations()]
    model = xp.LightGBM(
        learning_rate=0.15,
        early_stopping_rounds=40,
        refit_trees=600,
        num_leaves=12,
        colsample_bytree=0.7,
        min_child_samples=3,
        min_child_weight=0.02,
        reg_lambda=2.0,
        extra_trees=True,
        extra=BINNING,
    )
    space = TREE_SPACE


@xp.register("tabular-seasonal")
class TabularSeasonal(xp.Experiment):
    """LightGBM for later test rows, on the calendar in place of the time itself."""

    task = xp.Table()
    features = {"columns": trees.TimelessColumns(), "dates": xp.Dates(), "missing": xp.Missing()}
    model = trees.ForecastTrees(
        learning_rate=0.15,
        early_stopping_rounds=25,
        num_leaves=16,
        min_child_samples=10,
        min_child_weight=0.02,
        extra=BINNING,
    )
    space = TREE_SPACE


@xp.register("tabular-lags")
class TabularLags(TabularSeasonal):
    """LightGBM for later test rows, on the calendar and on each series' past."""

    features = {**TabularSeasonal.features, "lags": xp.Lags()}


@xp.register("tabular-linear")
class TabularLinear(xp.Experiment):
    """Ridge or logistic regression on bent numbers, categories and words."""

    task = xp.Table()
    features = [*FEATURES, xp.Words(), xp.Combinations()]
    model = Linear()
    space = {
        "model.penalty": xp.FloatRange(0.01, 1000, log=True),
        "model.bends": xp.IntRange(0, 20),
    }


@xp.register("tabular-mlp")
class TabularMlp(xp.Experiment):
    """A small network with embeddings of numbers and categories."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics(), xp.Combinations(), Neighbours()]
    model = Mlp()
    space = {
        "model.width": xp.IntRange(64, 512, log=True),
        "model.depth": xp.IntRange(1, 4),
        "model.bins": [0, 8, 48],
        "model.dropout": xp.FloatRange(0.0, 0.3),
        "model.learning_rate": xp.FloatRange(4e-3, 4e-2, log=True),
        "model.pull": xp.FloatRange(100, 2000, log=True),
        "model.length": xp.FloatRange(0.5, 3.0, log=True),
    } | dict.fromkeys(RICH, (False, True))
    starts = [{"pull": 1100.0}, {"bins": 0} | dict.fromkeys(RICH, False), {"bins": 8}]


@xp.register("tabular-long-mlp")
class TabularLongMlp(TabularMlp):
    """A wider network that trains for longer, for tables with little noise."""

    features = [*FEATURES, xp.Topics()]
    model = Mlp(width=192, bins=16, length=3.0, pull=700.0, fewest_rows=0)
    space, starts = {key: each for key, each in TabularMlp.space.items() if key not in RICH}, []


@xp.register("tabular-wave-mlp")
class TabularWaveMlp(TabularLongMlp):
    """A smooth network with periodic embeddings of numbers."""

    model = Mlp(bins=0, length=1.5, pull=700.0, fewest_rows=0)


@xp.register("tabular-kernel")
class TabularKernel(xp.Experiment):
    """Kernel ridge regression, for tables of up to a few thousand rows."""

    task = xp.Table()
    features = [*FEATURES, xp.Topics()]
    model = Kernel()
    space = {"model.rounds": xp.IntRange(0, 4)}


WIDER = ["random-trees", "catboost", "long-mlp", "wave-mlp", "xgboost"]
WIDER = [f"tabular-{name}" for name in WIDER]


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
        *WIDER,
    ]
    blender = xp.SteadyWeights(least_gain=0.0015)
    settings = {f"members.{name}": False for name in WIDER}
    presets = {
        "best": dict.fromkeys(settings, True)
        | {
            "budget": 600,
            "members.tabular-mlp.model.fewest_rows": 0,
            "blender": xp.SteadyStacking(
                xp.Stacking(xp.LightGBM(num_leaves=4, learning_rate=0.15, extra_trees=True)),
                xp.SteadyWeights(least_gain=0.0002),
            ),
        }
    }
