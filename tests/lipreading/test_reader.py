"""The network, as the default and as the original."""

import numpy as np
import pytest
import torch
from torch import nn

import xp
from xp.config.recipe import Recipe
from xp.core.context import Report, using
from xp_experiments.lipreading import augmentation, network, sample
from xp_experiments.lipreading.decoding import resized
from xp_experiments.lipreading.heads import StepHead
from xp_experiments.lipreading.reader import LipReader
from xp_experiments.lipreading.slots import Slots
from xp_experiments.lipreading.timeline import Timeline


def blocks(clips):
    return xp.Blocks({"clips": xp.Sequences.of(clips)})


def drawn(count, seed, slots=2, symbols=4):
    rng = np.random.default_rng(seed)
    y = rng.integers(symbols, size=(count, slots))
    clips = [[resized(frame[17:51], 16, 24) for frame in sample.draw(row, rng)] for row in y]
    return [np.stack(clip)[..., None] for clip in clips], y


def original(**changes):
    return Recipe.of("lipreading-final", "original").model.set_params(**changes)


@pytest.fixture(scope="module", params=["default", "original"])
def reader(request):
    clips, y = drawn(64, seed=0)
    if request.param == "default":
        return LipReader(epochs=15, mixup=0.5).fit(blocks(clips), y)
    small = {"widths": (8, 16), "blocks": (1, 1), "embedding": 32, "gru": 32, "dropout": 0.0}
    model = original(epochs=30, batch_size=16, learning_rate=0.01, **small)
    return model.fit(blocks(clips), y)


def test_it_reads_new_clips(reader):
    clips, y = drawn(60, seed=1)
    assert (reader.predict(blocks(clips)) == y).all(axis=1).mean() > 0.8  # chance is 1 in 16


def test_it_reads_codes_of_several_lengths_amid_silence():
    def spoken(count, seed):
        rng, (clips, y) = np.random.default_rng(seed), drawn(count, seed, slots=2)
        clips[::2], y[::2, 0] = (short := drawn(count // 2, seed + 9, slots=1))[0], short[1][:, 0]
        y[::2, 1] = -1
        gaps = [[tuple(rng.integers(4, size=2)), (0, 0), (0, 0), (0, 0)] for _ in clips]
        return blocks(
            [np.pad(*each, constant_values=150) for each in zip(clips, gaps, strict=True)]
        ), y

    model, (X, y) = LipReader(epochs=15, clock=True).fit(*spoken(96, 0)), spoken(60, 1)
    target = Slots(2, [*"abcd", ""])

    codes = target.decode(target.scores(model, X))

    assert np.mean(np.equal(codes, ["".join(np.take(target.alphabet, row)) for row in y])) > 0.8
    assert (model.predict(X) == y).all(axis=1).mean() > 0.8


def test_whole_labels_of_several_lengths_give_each_slot_its_chance():
    head, timeline = StepHead(1, torch.tensor([[0, -1], [1, 0]])), Timeline(torch.tensor([1]))
    assert head.probabilities(torch.zeros(1, 2), timeline).tolist() == [[[0.5, 0.5], [0.5, 0]]]


def test_a_prediction_does_not_depend_on_its_batch(reader):
    clips, _ = drawn(4, seed=1)
    clips += [clips[0][:1], clips[1].repeat(9, axis=0), np.zeros_like(clips[2][:1])]
    alone = np.concatenate([reader.predict_proba(blocks([clip])) for clip in clips])
    np.testing.assert_allclose(reader.predict_proba(blocks(clips)), alone, atol=1e-5)
    np.testing.assert_allclose(alone.sum(axis=2), 1, atol=1e-5)


def test_a_loss_does_not_depend_on_its_batch(reader):
    clips, y = drawn(2, seed=1)
    clips[1] = clips[1].repeat(5, axis=0)

    def first_loss(count):
        inputs = tuple(map(torch.tensor, reader.inputs(blocks(clips[:count]))))
        return reader.loss(inputs, torch.tensor(y[:count]))[0]

    torch.testing.assert_close(first_loss(1), first_loss(2))


def test_brightness_and_contrast_do_not_matter(reader):
    clips, _ = drawn(8, seed=1)
    dim = [(clip * 0.4 + 90).round().astype(np.uint8) for clip in clips]
    np.testing.assert_allclose(*(reader.predict_proba(blocks(c)) for c in (clips, dim)), atol=0.03)


def test_the_original_has_its_full_size():
    y = np.array([list(f"{number:03d}") for number in range(1000)], dtype=int)
    module = original().build(blocks([np.zeros((1, 120, 180, 3), np.uint8)]), y)
    assert sum(each.numel() for each in module.parameters()) == pytest.approx(12.5e6, rel=0.005)
    assert module.head.classes.out_features == 1000
    assert (module.side.attention.out_features, module.side.symbols.out_features) == (3, 10)


def test_the_stem_is_a_3d_convolution():
    torch.manual_seed(0)
    stem, frames = network.image_layers(3, 5, 2, None, [4], [0], 0)[0], torch.rand(5, 3, 12, 12)
    stacked = network.Neighbourhoods(1.0, False)(frames, Timeline(torch.tensor([5])))
    video = stacked[:, 3:6].transpose(0, 1)
    kernel = stem.weight.reshape(4, 3, 3, 5, 5).transpose(1, 2)
    expected = nn.functional.conv3d(video, kernel, stride=(1, 2, 2), padding=(1, 2, 2))
    torch.testing.assert_close(stem(stacked), expected.transpose(0, 1))


def test_the_step_head_sums_softmaxes():
    head = StepHead(1, torch.tensor([[0, 1], [1, 1]]))
    logits = torch.tensor([[0.9, 0.1], [0.3, 0.7], [0.5, 0.5]]).log()
    found = head.probabilities(logits, Timeline(torch.tensor([2, 1])))
    torch.testing.assert_close(found[0], torch.tensor([[0.6, 0.4], [0.0, 1.0]]))


def test_resampling_stays_inside_each_clip_and_keeps_its_order():
    torch.manual_seed(0)
    timeline, onto = Timeline(torch.tensor([1, 7, 3])), Timeline(torch.tensor([9, 2, 4]))
    frames, chosen = (100.0 * timeline.clip + timeline.time).view(-1, 1, 1, 1), torch.arange(3) - 1
    found = augmentation.resampled(frames, timeline, chosen, onto).flatten().split([9, 2, 4])
    for values, (low, high) in zip(found, [(200, 202), (0, 0), (100, 106)], strict=True):
        assert low <= values.min() <= values.max() <= high and (values.diff() >= 0).all()


@pytest.mark.parametrize(
    ("clips", "frames", "expected"),
    [
        (100, 8, {"epochs": 120, "batch_size": 32, "augment": 2.2}),
        (3200, 25, {"epochs": 5, "batch_size": 10, "augment": 1.0}),
        (50_000, 75, {"epochs": 4, "batch_size": 8, "augment": 1.0}),
    ],
)
def test_training_scales_with_the_data(clips, frames, expected):
    steps, y = np.zeros((frames, 8, 8, 1), np.uint8), np.arange(clips) % 2
    X = xp.Blocks({"clips": xp.Sequences(steps, np.zeros(clips, int), np.full(clips, frames))})
    reader = LipReader()
    reader.module_ = reader.build(X, y)
    with using(report=Report()) as context:
        planned = reader.make_trainer(xp.Examples(X, y, None)).network
    assert context.report.numbers == expected
    assert (planned.epochs, reader.epochs) == (expected["epochs"], 120)


def test_a_symbol_that_a_fold_lacks_keeps_its_column():
    clips, y = drawn(8, seed=0, symbols=2)
    reader = LipReader(epochs=1).fit(blocks(clips), y)
    scores = Slots(2, list("abc")).scores(reader, blocks(clips))
    assert (scores > 0).all(axis=0).tolist() == [True, True, False] * 2
