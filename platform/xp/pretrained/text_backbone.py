"""A Hugging Face encoder of text, as a backbone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from xp.core import import_extra
from xp.pretrained.backbone import Backbone, Upper
from xp.pretrained.languages import prompts_of

_SPARE_POSITIONS = 2  # which RoBERTa's embeddings count and do not use
_SHARPNESS = 12.0  # of the softmax over cosines


class TextBackbone(Backbone):
    """The texts of a row pass the frozen blocks apart, and the tuned ones together.

    So a text that is in many rows is encoded once, as in DeFormer (Cao et al., 2020).
    """

    prompts: tuple[str, str]
    aligns = False  # two texts are also compared token by token
    tokenizer: Any

    def on_load(self, folder: Path) -> None:
        with self.refusing():
            library = import_extra("transformers", "encoder")
            self.tokenizer = library.AutoTokenizer.from_pretrained(folder)
        self.prompts = prompts_of(self.name, folder)

    @property
    def longest(self) -> int:
        """The most tokens in a row."""
        return int(getattr(self.network.config, "max_position_embeddings", 512)) - _SPARE_POSITIONS

    def tokens(self, texts: Sequence[str], most: int) -> list[list[int]]:
        most = min(most, self.longest)
        # No token is longer, and tokenising a whole book for its first page takes long.
        cut = [text[: 100 * most] for text in texts]
        ids = self.tokenizer(cut, truncation=True, max_length=most)["input_ids"]
        return [each or [self._filler] for each in ids]

    def probe(self) -> tuple[Tensor, ...]:
        ids = torch.tensor(self.tokens(["Is this cut where it should be?"], 32))
        return ids, torch.ones_like(ids)

    def run(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        ids, mask = inputs
        states: Tensor = network(input_ids=ids, attention_mask=mask).last_hidden_state
        return states

    def pooled(self, upper: Upper, *batch: Tensor) -> Tensor:
        """Each text's mean state. Two texts also get their product and their difference."""
        states, parts = batch  # `parts` is 1 where a token belongs to a text, for each text
        mask = parts.sum(dim=1).long()
        outputs = upper(states, torch.full_like(mask, self._filler), mask)
        with torch.autocast(states.device.type, enabled=False):
            means = (parts @ outputs.float() / parts.sum(dim=2, keepdim=True)).unbind(dim=1)
            if len(means) != 2:
                return torch.cat(means, dim=1)
            unmatched = _unmatched(outputs.float(), parts) if self.aligns else []
        return torch.cat([*means, means[0] * means[1], abs(means[0] - means[1]), *unmatched], dim=1)

    @property
    def _filler(self) -> int:
        """Any token but padding."""
        return int(getattr(self.network.config, "pad_token_id", None) or 0) + 1


def _unmatched(tokens: Tensor, parts: Tensor) -> list[Tensor]:
    """How each token differs from its likes in the other text, as in ESIM (Chen et al., 2017).

    One changed word decides many pairs, and hardly moves a mean.
    """
    directions = functional.normalize(tokens, dim=2)
    is_across = (parts.mT @ parts.flip(1)).bool()
    likeness = (_SHARPNESS * directions @ directions.mT).masked_fill(~is_across, -1e4)
    gaps = abs(tokens - likeness.softmax(dim=2) @ tokens) * parts.sum(dim=1)[:, :, None]
    return [gaps.sum(dim=1) / parts.sum(dim=(1, 2))[:, None], gaps.amax(dim=1)]
