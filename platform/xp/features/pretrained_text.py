"""Feature sets of text from a pretrained encoder. They need the extra `encoder`."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from xp.core import Array, Count, InputError, devices, learnt
from xp.features.kinds import LabelFree
from xp.features.roles import columns_for
from xp.features.sequences import Sequences
from xp.features.states import TokenStates
from xp.io.cells import to_text
from xp.pretrained.languages import AUTO, chosen_encoder
from xp.pretrained.text_backbone import TextBackbone
from xp.text.encoder import SentenceEncoder


class EncodedTexts(LabelFree):
    """What a frozen and a fine-tuned encoder share.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns of text. By default all that hold free text, or else the wordiest one.
    encoder : str
        A Hugging Face name or a folder. `auto` chooses by the texts' language.
    """

    columns: str | list[str] | None = None
    encoder: str = AUTO
    names_: list[str] = learnt()
    uses_seed = False

    def texts(self, X: pd.DataFrame) -> list[pd.Series]:
        """One column for each text of a row."""
        return [to_text(X[name]) for name in self.names_]

    def choose_columns(self, X: pd.DataFrame) -> list[str]:
        if names := columns_for(X, self.columns, "text"):
            return names
        others = columns_for(X, None, "category", "identifier")
        words = {
            name: to_text(X[name]).str.count(r"\pL{2,}|[^\x00-\x7f]").mean() for name in others
        }
        if max(words.values(), default=0) < 1:
            advice = "If a column holds some, name it in this feature set's `columns`."
            raise InputError(f"{type(self).__name__} finds no text in the table. {advice}")
        return [max(words, key=lambda name: words[name])]

    def _encoder_for(self, X: pd.DataFrame, use: str) -> Any:
        self.names_ = self.choose_columns(X)
        some = pd.concat(self.texts(X.iloc[:: max(1, len(X) // 500)]))
        return chosen_encoder(self.encoder, some, use)


class SentenceVectors(EncodedTexts):
    """Each text's vector from a frozen sentence encoder."""

    encoder_: SentenceEncoder = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encoder_ = SentenceEncoder(self._encoder_for(X, "frozen"))
        return self

    def transform(self, X: pd.DataFrame) -> Array:
        return np.hstack([self.encoder_.encode(texts) for texts in self.texts(X)])


class TextStates(EncodedTexts):
    """What `xp.FineTuner` learns from: each text's tokens after the encoder's frozen layers.

    Parameters
    ----------
    layers : int, optional
        How many top layers are tuned. By default four, or all of them where there is a GPU.
    length : int
        The most tokens of a text. A row's texts share the encoder's own limit.
    pairing : {'ordered', 'symmetric', 'reply'}
        How two texts relate. `symmetric` compares them token by token, and trains and predicts on
        both orders. With `reply` the second answers the first, which matters to a model's prompts.

    Examples
    --------
    >>> features = [xp.TextStates(["premise", "claim"], "FacebookAI/roberta-base", layers=6)]
    """

    layers: Count | None = None
    length: Count = 128
    pairing: Literal["ordered", "symmetric", "reply"] = "ordered"
    backbone_: TextBackbone = learnt()
    layers_on_a_cpu: ClassVar[int] = 4

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.backbone_ = TextBackbone(self._encoder_for(X, "tuned"))
        self.backbone_.aligns = self.pairing == "symmetric"
        is_on_cpu = devices.select("auto").type == "cpu"
        self.backbone_.split(self.layers or (self.layers_on_a_cpu if is_on_cpu else None))
        return self

    def transform(self, X: pd.DataFrame) -> TokenStates:
        columns, backbone = self.texts(X), self.backbone_
        most = min(self.length, backbone.longest // len(columns))
        query, passage = backbone.prompts
        if self.pairing == "reply":
            columns = [query + each for each in columns[:-1]] + [passage + columns[-1]]
        else:
            columns = [query + each for each in columns]
        codes, distinct = pd.factorize(pd.concat(columns))
        tokens = [np.array(each, np.int32) for each in backbone.tokens(distinct.tolist(), most)]
        views = 2 if self.pairing == "symmetric" and len(columns) > 1 else 1
        codes = codes.reshape(len(columns), -1).T
        return TokenStates.of(backbone, Sequences.of(tokens), codes, views)
