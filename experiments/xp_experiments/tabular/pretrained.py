"""Tables of texts and of pictures, on pretrained models."""

from itertools import product
from pathlib import Path

import pandas as pd

import xp
from xp_experiments.tabular.kernel import Kernel
from xp_experiments.tabular.linear import Linear
from xp_experiments.tabular.recipes import FEATURES, TabularLightGBM

TUNING_SPACE = {
    "model.learning_rate": xp.FloatRange(3e-5, 1e-3, log=True),
    "model.layer_decay": xp.FloatRange(0.6, 1.0),
    "model.epochs": xp.IntRange(1, 6),
}
SMALL_ENCODER = {"encoder": "sentence-transformers/all-MiniLM-L6-v2"}
SMALL_PICTURES = {"size": 56}


class TextTable(xp.Table):
    """A table whose sample is of text."""

    def write_sample(self, folder: Path) -> None:
        things = ("film", "meal", "hotel", "concert", "book", "service", "journey", "show")
        moods = {"good": ("lovely", "superb", "a joy", "great"), "bad": ("dull", "awful", "a mess")}
        rows = [
            (f"{start} the {thing} was {word}", mood)
            for start, thing, mood in product(("I think", "To me"), things, moods)
            for word in moods[mood]
        ]
        table = pd.DataFrame(rows, columns=["review", "mood"]).sample(frac=1, random_state=0)
        table[22:].to_csv(folder / "train.csv", index_label="id")
        table[["review"]][:22].to_csv(folder / "test.csv", index_label="id")
        table[["mood"]][:22].to_csv(folder / "answers.csv", index_label="id")


@xp.register("text-tuned")
class TextTuned(xp.Experiment):
    """A pretrained encoder, fine-tuned on the text of a table."""

    task = TextTable()
    features = {"states": xp.TextStates()}
    model = xp.FineTuner()
    presets = {"quick": SMALL_ENCODER | {"layers": 1, "epochs": 1}}
    space = TUNING_SPACE


@xp.register("text-frozen")
class TextFrozen(xp.Experiment):
    """A linear model on a frozen encoder's vectors, beside the table's other columns."""

    task = TextTable()
    features = [xp.SentenceVectors(), *FEATURES]
    model = Linear(bends=0)
    presets = {"quick": SMALL_ENCODER}
    space = {"model.penalty": xp.FloatRange(0.1, 3000, log=True)}


@xp.register("text-kernel")
class TextKernel(xp.Experiment):
    """Kernel ridge regression on a frozen encoder's vectors, beside the table's other columns."""

    task = TextTable()
    features = TextFrozen.features
    model = Kernel(rounds=0, most_rows=20_000, most_points=12_000)
    presets = TextFrozen.presets
    space = {"model.rounds": xp.IntRange(0, 2)}


@xp.register("text")
class Text(xp.Experiment):
    """The best recipe for a table of texts: a tuned encoder, a frozen one, words and columns."""

    members = [TextKernel, TextFrozen, TextTuned, "tabular-linear", TabularLightGBM]
    blender = xp.PooledOdds(least_gain=0.001)


@xp.register("images-tuned")
class ImagesTuned(xp.Experiment):
    """A pretrained backbone, fine-tuned on the pictures of a table or a folder."""

    task = xp.ImageTable()
    features = {"states": xp.ImageStates()}
    model = xp.FineTuner(batch_size=16, learning_rate=1e-4)
    presets = {"quick": SMALL_PICTURES | {"epochs": 1}}
    space = TUNING_SPACE


@xp.register("images-frozen")
class ImagesFrozen(xp.Experiment):
    """A linear model on a frozen backbone's vectors, beside the table's other columns."""

    task = xp.ImageTable()
    features = {**ImagesTuned.features, "measures": xp.ImageMeasures(), "columns": xp.Columns()}
    model = xp.FrozenBackbone(Linear(bends=0))
    presets = {"quick": SMALL_PICTURES}
    space = TextFrozen.space


@xp.register("images-kernel")
class ImagesKernel(xp.Experiment):
    """Kernel ridge regression on the table's other columns and the pictures' measures."""

    task = xp.ImageTable()
    features = [xp.ImageMeasures(), *FEATURES, xp.Topics()]
    model = Kernel()
    space = {"model.rounds": xp.IntRange(0, 4)}


@xp.register("images-lightgbm")
class ImagesLightGBM(TabularLightGBM):
    """LightGBM on the table's other columns and the pictures' measures."""

    task = xp.ImageTable()
    features = [xp.ImageMeasures(), *TabularLightGBM.features]


@xp.register("images")
class Images(xp.Experiment):
    """The best recipe for pictures: a tuned backbone, a frozen one and the other columns."""

    members = [ImagesFrozen, ImagesTuned, ImagesKernel, ImagesLightGBM]
    blender = xp.PooledOdds(least_gain=0.001)
