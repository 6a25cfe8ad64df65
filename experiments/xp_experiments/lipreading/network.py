"""A small network that pools a clip into one attention slot for each symbol."""

import torch
from torch import Tensor, nn
from torch.nn import functional

import xp


class SlotNetwork(nn.Module):
    def __init__(self, width: int, hidden: int, slots: int, symbols: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in [(3, width), (width, 2 * width), (2 * width, 4 * width)]:
            layers += [
                nn.Conv2d(before, after, 3, 2, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(),
            ]
        self.frames = nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(hidden), nn.ReLU())
        self.gru = nn.GRU(hidden, hidden, batch_first=True, bidirectional=True)
        self.attention, self.symbols = nn.Linear(2 * hidden, slots), nn.Linear(2 * hidden, symbols)

    def forward(self, clips: Tensor, mask: Tensor) -> Tensor:
        lengths, slots = mask.sum(dim=1), self.attention.out_features
        clips = (clips - clips.mean(dim=(2, 3), keepdim=True)) / 32
        around = functional.pad(clips, (0, 0, 0, 0, 1, 1)).unfold(1, 3, 1)[mask].permute(0, 3, 1, 2)
        steps = clips.new_zeros(*mask.shape, self.gru.input_size)
        steps[mask] = self.frames(around)
        packed = nn.utils.rnn.pack_padded_sequence(steps, lengths.cpu(), True, False)
        steps = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], True)[0]
        time = (torch.arange(mask.shape[1], device=mask.device) + 0.5) / lengths[:, None] * slots
        lean = (time[..., None] - torch.arange(slots, device=mask.device) - 0.5).square() * 4
        weights = (
            (self.attention(steps) - lean).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        )
        logits: Tensor = self.symbols(weights.transpose(1, 2) @ steps)
        return logits


class LipReader(xp.Network):
    width: int = 16
    hidden: int = 64
    epochs = 8
    batch_size = 32

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        module = SlotNetwork(self.width, self.hidden, y.shape[1], int(y.max()) + 1)
        module.frames.eval()(torch.zeros(1, 3, *X["clips"].steps.shape[1:]))
        return module

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        return X["clips"].padded(), X["clips"].mask()

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        clips, mask = inputs
        if self.module_.training:
            clips = clips.roll(torch.randint(-2, 3, (2,)).tolist(), dims=(2, 3))
            clips = clips.flip(3) if torch.rand(()) < 0.5 else clips
        logits = self.module_(clips.float(), mask).transpose(1, 2)
        return functional.cross_entropy(logits, y, reduction="none", label_smoothing=0.1).mean(1)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        logits: Tensor = self.module_(inputs[0].float(), inputs[1])
        return logits.softmax(dim=2).flatten(1)
