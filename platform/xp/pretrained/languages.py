"""Which encoder suits some texts, and what it expects in front of them."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from xp.core import current
from xp.pretrained.files import settings_in

AUTO = "auto"
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# A frozen encoder runs once, so it can be larger than one that every fold trains.
_ENGLISH = {
    "frozen": "sentence-transformers/all-mpnet-base-v2",
    "tuned": "sentence-transformers/all-MiniLM-L12-v2",
}
_TEXTS_JUDGED = 2_000
_SURELY_ENGLISH = frozenset(word for word in ENGLISH_STOP_WORDS if len(word) > 2)
_LEAST_ENGLISH_SHARE = 0.12  # English prose has about a third, other languages a fiftieth


def chosen_encoder(name: str | Path, texts: Iterable[str], use: str) -> str | Path:
    """`name`, unless that is `auto`. The multilingual encoder reads English too, so it is safe."""
    if name != AUTO:
        return name
    words = re.findall(r"[^\W\d_]+", " ".join(islice(texts, _TEXTS_JUDGED)).casefold())
    letters = "".join(words)
    is_latin = len(letters.encode("ascii", "ignore")) >= 0.98 * len(letters)
    common = sum(word in _SURELY_ENGLISH for word in words)
    is_english = is_latin and common > _LEAST_ENGLISH_SHARE * len(words)
    chosen = _ENGLISH[use] if is_english else _MULTILINGUAL
    current().report.note(f"The {use} encoder is {chosen}, by the texts' language.")
    return chosen


def prompts_of(name: str, folder: Path) -> tuple[str, str]:
    """What goes before a query or any lone text, and before a passage that answers it."""
    own = settings_in(folder, "config_sentence_transformers.json").get("prompts") or {}
    if own.get("query"):
        return own["query"], own.get("passage") or own.get("document") or ""
    names = f"{Path(name).name} {settings_in(folder, 'config.json').get('_name_or_path', '')}"
    # The e5 models name theirs only in their cards.
    return ("query: ", "passage: ") if re.search(r"\be5-(small|base|large)", names) else ("", "")
