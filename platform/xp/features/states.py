"""A block of what a backbone's frozen blocks make of each row. All folds and epochs share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch

from xp.core import Array, InputError, devices
from xp.core.arrays import batched
from xp.core.progress import show_progress
from xp.features.sequences import Sequences
from xp.pretrained.backbone import Upper

_MOST_BYTES_KEPT = 4 << 30  # beyond that, each batch computes its own
_TOKENS_AT_ONCE, _PICTURES_AT_ONCE = 2_048, 8


@dataclass(frozen=True)
class States:
    """`codes` has the places of each row's texts or pictures among the distinct `inputs`.

    A view is one way to show a row: an order of its texts, or an augmentation of its pictures.
    """

    backbone: Any
    inputs: Any
    codes: Array
    views: int
    kept: Any = None
    view: int = 0

    is_text: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, codes=self.codes[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        raise InputError("A fine-tuned model cannot take augmented or pseudo-labelled rows.")

    @property
    def lengths(self) -> Array | None:
        return None

    @property
    def training_views(self) -> int:
        return self.views

    def batch(self) -> tuple[Array, ...]:
        """What the backbone's `pooled` takes."""
        raise NotImplementedError


class TokenStates(States):
    is_text = True

    @classmethod
    def of(cls, backbone: Any, tokens: Sequences, codes: Array, views: int) -> Self:
        block = cls(backbone, tokens, codes, views)
        size = 2 * len(tokens.steps) * backbone.network.config.hidden_size
        if size > _MOST_BYTES_KEPT or not backbone.cut:
            return block
        return replace(block, kept=block._computed(np.arange(len(tokens)), show_progress))

    @property
    def lengths(self) -> Array:
        return np.asarray(self.inputs.lengths[self.codes].sum(axis=1))

    def batch(self) -> tuple[Array, ...]:
        """Each row's states end to end, and for each of its texts which tokens are that one's."""
        codes = self.codes[:, ::-1] if self.view else self.codes
        texts = self.kept[codes.ravel()] if self.kept else self._computed(codes.ravel())
        sizes = texts.lengths.reshape(codes.shape)
        ends, places = sizes.cumsum(axis=1)[:, :, None], np.arange(sizes.sum(axis=1).max())
        parts = (ends - sizes[:, :, None] <= places) & (places < ends)
        return Sequences.packed(texts.flat(), sizes.sum(axis=1)).padded(), parts.astype(np.float32)

    def _computed(self, texts: Array, tell: Any = None) -> Sequences:
        tokens = self.inputs[texts]
        order = np.argsort(tokens.lengths, kind="stable")  # for the least padding
        batch_of = np.cumsum(tokens.lengths[order]) // _TOKENS_AT_ONCE
        batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
        steps, starts, done = np.empty(0), np.empty(len(texts), np.int64), 0
        with devices.deterministic(0):
            for number, chosen in enumerate(batches, start=1):
                some, mask = tokens[chosen], tokens[chosen].mask()
                ids = torch.from_numpy(some.padded()).long()
                states = self.backbone.lower(ids, torch.from_numpy(mask).long())[mask]
                if not done:
                    steps = np.empty((tokens.lengths.sum(), states.shape[1]), states.dtype)
                starts[chosen] = done + np.cumsum(some.lengths) - some.lengths
                steps[done : (done := done + len(states))] = states
                tell and tell(number, len(batches))
        return Sequences(steps, starts, tokens.lengths)


@dataclass(frozen=True)
class PictureStates(States):
    """`vectors` are the whole frozen network's for each picture, averaged over the views."""

    vectors: Any = None

    @classmethod
    def of(cls, backbone: Any, pixels: Array, codes: Array, views: int) -> Self:
        device, kept, vectors = devices.select("auto"), None, []
        upper, batches = (
            Upper(backbone).to(device).eval(),
            batched(np.arange(len(pixels)), _PICTURES_AT_ONCE),
        )
        with devices.deterministic(0), torch.no_grad(), devices.quick_products():
            for number, chosen in enumerate(batches, start=1):
                shown = (backbone.viewed(pixels[chosen], view) for view in range(views))
                states = np.stack([backbone.lower(each) for each in shown], axis=1)
                if (
                    number == 1
                    and backbone.cut
                    and len(pixels) * states[0].nbytes < _MOST_BYTES_KEPT
                ):
                    kept = np.empty((len(pixels), *states.shape[1:]), states.dtype)
                if kept is not None:
                    kept[chosen] = states
                pooled = backbone.pooled(upper, torch.from_numpy(states).to(device))
                vectors.append(pooled.reshape(len(chosen), views, -1).mean(dim=1).cpu().numpy())
                show_progress(number, len(batches))
        inputs = pixels if kept is None else None
        return cls(backbone, inputs, codes, views, kept, vectors=np.concatenate(vectors))

    @property
    def training_views(self) -> int:
        """Where states are not kept, every batch may as well get a new view."""
        return self.views if self.kept is not None or self.views == 1 else 2**31

    def batch(self) -> tuple[Array, ...]:
        if self.kept is not None:
            return (self.kept[self.codes, self.view],)
        states = self.backbone.lower(
            self.backbone.viewed(self.inputs[self.codes.ravel()], self.view)
        )
        return (states.reshape(*self.codes.shape, *states.shape[1:]),)

    def row_vectors(self) -> Array:
        return np.asarray(self.vectors[self.codes].reshape(len(self), -1))
