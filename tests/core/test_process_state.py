"""xp leaves the user's process as it found it."""

import random

import numpy as np
import optuna
import torch

import xp
from support import command, lay_out, write

NETWORK = """
    import xp

    def layers():
        import torch

        return torch.nn.Linear(5, 2)

    @xp.register("net")
    class Net(xp.Experiment):
        task = xp.Table()
        features = [xp.Columns()]
        model = xp.TorchModule(layers(), epochs=1)
        space = {"model.learning_rate": [0.1, 0.01]}
"""


def state():
    generators = (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )
    flags = torch.are_deterministic_algorithms_enabled(), torch.get_num_threads()
    return generators, flags, optuna.logging.get_verbosity()


def test_generators_and_settings_are_as_before():
    write("experiments/net.py", NETWORK)
    data, threads = lay_out(), torch.get_num_threads()
    xp.run("net", data, folds=2)  # some libraries draw random numbers as they are imported
    torch.set_num_threads(3)
    try:
        before = state()
        write("experiments/net.py", NETWORK.replace("epochs=1", "epochs=2"))
        xp.check("net", data)
        xp.predict(xp.tune("net", data, trials=2, folds=2).name, data, "again.csv")
        assert state() == before
    finally:
        torch.set_num_threads(threads)


def test_a_module_that_a_file_builds_starts_alike_however_torch_is_imported():
    write("experiments/net.py", NETWORK)
    data = lay_out()
    fresh = command("run", "net", "--data", data, "--folds", 2)
    xp.cache(clear=True)
    assert xp.run("net", data, folds=2).score == fresh["score"]
