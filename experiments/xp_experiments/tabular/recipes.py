import xp


@xp.register("tabular-lightgbm")
class TabularLightGBM(xp.Experiment):
    """LightGBM on the columns of train.csv: binary, multiclass or regression."""

    task = xp.Table()
    features = [xp.Columns()]
    model = xp.LightGBM(
        num_leaves=16, colsample_bytree=0.5, min_child_samples=10, min_child_weight=0.02
    )
    space = {
        "model.learning_rate": xp.FloatRange(0.02, 0.2, log=True),
        "model.num_leaves": xp.IntRange(4, 128, log=True),
        "model.min_child_samples": xp.IntRange(2, 100, log=True),
        "model.colsample_bytree": xp.FloatRange(0.2, 1.0),
        "model.subsample": xp.FloatRange(0.5, 1.0),
        "model.reg_lambda": xp.FloatRange(0.0, 10.0),
    }
