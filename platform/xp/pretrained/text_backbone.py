"""A Hugging Face encoder of text, as a backbone."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from xp.core import import_extra
from xp.pretrained.backbone import Backbone, Upper
from xp.pretrained.languages import prompts_of

_SPARE_POSITIONS = 2  # which RoBERTa's embeddings count and do not use


class TextBackbone(Backbone):
    """The texts of a row pass the frozen blocks apart, and the tuned ones together.

    So a text that is in many rows is encoded once, as in DeFormer (Cao et al., 2020).
    """

    prompts: tuple[str, str]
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
        pairs = combinations(means, 2) if len(means) == 2 else ()
        return torch.cat([*means, *(each for a, b in pairs for each in (a * b, abs(a - b)))], dim=1)

    @property
    def _filler(self) -> int:
        """Any token but padding."""
        return int(getattr(self.network.config, "pad_token_id", None) or 0) + 1
