"""The one training loop, through a small network of sequences."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import xp
from xp.core import devices
from xp.core.context import FitControl, Report, using
from xp.models import trainer
from xp.models.batches import batches
from xp.models.muon import Muon, orthogonalised
from xp.models.precision import mixed_precision


class MeanOfSteps(xp.Network):
    epochs = 6
    batch_size = 16
    learning_rate = 0.02
    random_state = 0

    def build(self, X, y):
        hidden = [nn.Linear(3, 16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 16), nn.ReLU()]
        return nn.Sequential(*hidden, nn.Linear(16, 2))

    def inputs(self, X):
        return X["steps"].padded(), X["steps"].mask()

    def loss(self, inputs, y):
        return functional.cross_entropy(self.outputs(inputs), y, reduction="none")

    def outputs(self, inputs):
        steps, mask = inputs
        return (self.module_(steps) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def make_trainer(self, examples):
        self.trainer = Watched(self, examples)
        return self.trainer


class Watched(xp.Trainer):
    def __init__(self, network, examples):
        super().__init__(network, examples)
        self.rates, self.trained_on, self.after_epoch = [], set(), []

    def batch_loss(self, rows):
        if self.module.training:
            self.rates.append(self.optimizer.param_groups[0]["lr"])
            self.trained_on.update(rows.tolist())
        return super().batch_loss(rows)

    def train_epoch(self, epoch, rng):
        loss = super().train_epoch(epoch, rng)
        self.after_epoch.append(weights(self.network))
        return loss


class Kept:
    """A checkpoint that, like the cache, keeps a copy."""

    state = None

    def load(self):
        return self.state and pickle.loads(self.state)

    def save(self, state):
        self.state = pickle.dumps(state)


def sequences(rows=96):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    items = [rng.normal(2 * label - 1, 1, (rng.integers(1, 9), 3)).astype("f4") for label in y]
    return xp.Blocks({"steps": xp.Sequences.of(items)}), y


def weights(network):
    return nn.utils.parameters_to_vector(network.module_.parameters()).detach().clone()


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "adagrad", "sgd", "muon"])
def test_every_optimizer_learns(optimizer):
    X, y = sequences()
    rate = 0.2 if optimizer in ("sgd", "adagrad") else 0.02
    network = MeanOfSteps(optimizer=optimizer, learning_rate=rate).fit(X, y)
    assert (network.predict(X).argmax(axis=1) == y).mean() > 0.9


def test_the_seed_alone_decides_the_weights():
    X, y = sequences()
    first = weights(MeanOfSteps().fit(X, y))
    torch.manual_seed(123)
    before = torch.get_rng_state()
    assert torch.equal(weights(MeanOfSteps().fit(X, y)), first)
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.equal(weights(MeanOfSteps(random_state=1).fit(X, y)), first)


def test_batches_hold_like_lengths_and_come_shuffled():
    rng = np.random.default_rng(0)
    rows, lengths = np.arange(2001), rng.integers(1, 40, 2001)
    first, second = (batches(rows, 32, lengths, rng) for _ in range(2))

    assert sorted(np.concatenate(first)) == list(rows)
    assert {len(batch) for batch in first} == {31, 32}
    assert sum(lengths[batch].max() * len(batch) for batch in first) < 1.15 * lengths.sum()
    means = [lengths[batch].mean() for batch in first]
    assert abs(np.corrcoef(means[:-1], means[1:])[0, 1]) < 0.3
    assert not set(map(frozenset, first)) & set(map(frozenset, second))


def test_predictions_keep_the_rows_order_and_ignore_padding():
    X, y = sequences()
    network = MeanOfSteps(epochs=1).fit(X, y)
    alone = [network.predict(X[np.array([row])])[0] for row in range(len(y))]
    np.testing.assert_allclose(network.predict(X), alone, atol=1e-5)


def test_a_row_without_weight_teaches_nothing():
    X, y = sequences()
    counts = np.arange(len(y)) % 2
    fits = [MeanOfSteps().fit(X, labels, counts) for labels in (y, np.where(counts, y, 1 - y))]
    assert torch.equal(*map(weights, fits))


def test_the_cosine_schedule_warms_up_and_fades():
    rates = np.array(MeanOfSteps(warmup=0.25).fit(*sequences()).trainer.rates) / 0.02
    assert (np.diff(rates[:9]) > 0).all() and (np.diff(rates[9:]) < 0).all()
    assert rates[[0, 9, 22, -1]] == pytest.approx([1 / 18, 1, 0.5, 0], abs=0.002)


def test_the_constant_schedule_stays():
    assert set(MeanOfSteps(schedule="constant", warmup=0).fit(*sequences()).trainer.rates) == {0.02}


def test_clipping_bounds_each_step():
    options = {"optimizer": "sgd", "weight_decay": 0, "schedule": "constant", "warmup": 0}
    network = MeanOfSteps(gradient_clip=0.01, batch_size=96, **options).fit(*sequences())
    steps = torch.stack(network.trainer.after_epoch).diff(dim=0).norm(dim=1)
    assert steps.numpy() == pytest.approx(0.02 * 0.01, rel=0.01)


def test_early_stopping_keeps_the_best_epoch_on_whole_groups_it_never_trained_on():
    X, _ = sequences()
    noise, groups = np.random.default_rng(1).integers(2, size=len(X)), np.arange(len(X)) // 4
    with using(report=Report(), groups=groups) as context:
        network = MeanOfSteps(epochs=200, patience=3, holdout=0.25, warmup=0).fit(X, noise)
    inner, watched = list(context.report.curves["inner_loss"].values()), network.trainer

    assert len(inner) == np.argmin(inner) + 1 + 3 < 200
    assert torch.equal(weights(network), watched.after_epoch[np.argmin(inner)])
    assert len(watched.stopping) == 24
    assert set(groups[watched.stopping]).isdisjoint(groups[list(watched.trained_on)])


def test_averaging_gives_the_mean_of_the_last_epochs():
    network = MeanOfSteps(averaging=0.5).fit(*sequences())
    torch.testing.assert_close(
        weights(network), torch.stack(network.trainer.after_epoch[3:]).mean(0)
    )


@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "muon"}, {"averaging": 0.7}, {"patience": 2, "holdout": 0.3}]
)
def test_a_resumed_fit_ends_with_identical_weights(options, monkeypatch):
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_CHECKPOINTS", -1)
    (X, y), kept = sequences(), Kept()
    with using(report=Report()) as straight:
        unbroken = MeanOfSteps(**options).fit(X, y)

    def interrupt(epoch, loss):
        if epoch == 3:
            raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        using(control=FitControl(checkpoints=lambda: kept, on_epoch=interrupt)),
    ):
        MeanOfSteps(**options).fit(X, y)
    with using(control=FitControl(checkpoints=lambda: kept), report=Report()) as again:
        resumed = MeanOfSteps(**options).fit(X, y)

    assert len(resumed.trainer.after_epoch) == len(unbroken.trainer.after_epoch) - 3
    assert torch.equal(weights(resumed), weights(unbroken))
    assert again.report.curves == straight.report.curves


def test_divergence_is_named():
    with pytest.raises(xp.XpError, match=r"loss became (nan|inf) in epoch .*learning_rate"):
        MeanOfSteps(optimizer="sgd", learning_rate=1e12).fit(*sequences())


def test_a_missing_gpu_stops_training_but_not_prediction(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(xp.InputError, match="finds no GPU"):
        devices.select("cuda")
    assert devices.select("cuda:1", for_training=False).type == "cpu"
    with pytest.raises(xp.InputError, match="not 'gpu'"):
        devices.select("gpu")


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_orthogonalising_levels_the_singular_values_and_keeps_the_directions(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix[None])[0] @ right.T
    torch.testing.assert_close(values, torch.eye(16), atol=0.35, rtol=0)


def test_muon_leaves_the_outer_layers_to_adamw():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16), nn.Linear(16, 16))
    theirs, x = copy.deepcopy(ours), torch.randn(32, 16)
    for module, kind in [(ours, Muon), (theirs, torch.optim.AdamW)]:
        module(x).square().sum().backward()
        kind(module.parameters(), lr=0.01).step()
    same = [torch.equal(a.weight, b.weight) for a, b in zip(ours, theirs, strict=True)]
    assert same == [True, False, True]


@pytest.mark.parametrize(("width", "kernel", "stride"), [(1, 3, 2), (2, 5, 3), (4, 3, 2)])
def test_mixed_precision_gives_a_narrow_map_its_true_gradient(width, kernel, stride):
    torch.manual_seed(0)
    layer, maps = nn.Conv2d(64, 96, kernel, stride, kernel // 2), torch.randn(100, 64, 2, width)
    (exact,) = torch.autograd.grad(layer(maps).square().mean(), layer.weight)
    with mixed_precision(layer, torch.device("cpu")):
        loss = layer(maps).float().square().mean()
        assert torch.is_autocast_enabled("cpu") == devices.has_bfloat16(torch.device("cpu"))

    (found,) = torch.autograd.grad(loss, layer.weight)
    assert (found - exact).abs().max() < 0.02 * exact.abs().max()
    assert not layer._forward_pre_hooks
