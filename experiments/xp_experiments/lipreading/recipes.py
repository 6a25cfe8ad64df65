"""The two rounds of the XWBank 2019 lip-reading contest."""

import xp
from xp_experiments.lipreading.crops import MouthCrops
from xp_experiments.lipreading.reader import LipReader
from xp_experiments.lipreading.task import CodeClips, WordClips

ORIGINAL = {
    "features.clips": {"height": 120, "width": 180, "colour": True, "margin": 20},
    "model": {
        "appearance": 1.0,
        "differences": False,
        "kernel": 5,
        "stride": 2,
        "max_pool": (2, 3),
        "widths": (64, 128, 256, 512),
        "blocks": (1, 2, 2, 2),
        "average_pool": True,
        "embedding": 256,
        "dropout": 0.3,
        "dilations": (),
        "gru": 256,
        "head": "steps",
        "clock": False,
        "budget": None,
        "batch_frames": None,
        "bucketed": True,
        "augment": 0.0,
        "mixup": 0.0,
        "label_smoothing": 0.0,
        "optimizer": "adam",
        "learning_rate": 5e-4,
        "weight_decay": 1e-4,
        "schedule": "constant",
        "warmup": 0.0,
        "gradient_clip": 0.5,
    },
}
QUICK = {"model.epochs": 2}


class LipReading(xp.Experiment):
    features = {"clips": MouthCrops()}
    space = {
        "model.learning_rate": xp.FloatRange(3e-3, 2e-2, log=True),
        "model.weight_decay": xp.FloatRange(0.03, 0.5, log=True),
        "model.augment": xp.FloatRange(0.5, 2.5),
        "model.mixup": xp.FloatRange(0.0, 1.0),
        "model.appearance": xp.FloatRange(0.1, 1.0),
        "model.label_smoothing": xp.FloatRange(0.05, 0.3),
    }


@xp.register("lipreading-words")
class LipReadingWords(LipReading):
    """Names the word that a mouth speaks in a clip."""

    task = WordClips()
    model = LipReader()
    presets = {"original": ORIGINAL | {"model.epochs": 30, "folds": 10}, "quick": QUICK}


@xp.register("lipreading-final")
class LipReadingFinal(LipReading):
    """Reads a number or a code from a clip of a mouth that speaks it symbol by symbol."""

    task = CodeClips()
    model = LipReader(clock=True, mixup=0.5, weight_decay=0.25, label_smoothing=0.25)
    presets = {
        "original": ORIGINAL | {"model.side_weight": 1.0, "model.epochs": 80, "folds": 8},
        "quick": QUICK,
    }
