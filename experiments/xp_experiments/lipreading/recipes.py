import xp
from xp_experiments.lipreading.crops import MouthCrops
from xp_experiments.lipreading.network import LipReader
from xp_experiments.lipreading.task import Clips


@xp.register("lipreading-final")
class LipReadingFinal(xp.Experiment):
    """Reads a number from a clip of a mouth that speaks it digit by digit."""

    task = Clips(prefix="hack_lip", metric="accuracy")
    features = {"clips": MouthCrops()}
    model = LipReader()
    space = {
        "model.learning_rate": xp.FloatRange(1e-3, 1e-2, log=True),
        "model.width": xp.IntRange(8, 32, log=True),
    }
