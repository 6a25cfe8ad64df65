"""What is known of the language beyond the labelled rows: a corpus, vectors, an encoder."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import xp
from xp_experiments.reply_ranking.text.texts import Texts
from xp_experiments.reply_ranking.text.writing import TextStyle, words_of

MOST_CORPUS_LINES = 3_000_000


@dataclass(frozen=True)
class Corpus:
    path: Path | None = None
    style: TextStyle = field(default_factory=TextStyle)
    encoding: str = "utf-8-sig"

    def lines(self) -> list[str]:
        """Each line in the training text's style. An empty one parts two dialogues."""
        return xp.remember(read_corpus, self.path, self.style, self.encoding) if self.path else []


@dataclass(frozen=True)
class Language:
    """The task hands this to its feature sets, which share what it reads and trains."""

    corpus: Corpus = field(default_factory=Corpus)
    vector_files: tuple[Path, ...] = ()
    vector_size: int = 50
    vector_epochs: int = 5
    encoder: str | None = None

    def word_vectors(self, texts: Texts) -> list[xp.WordVectors]:
        """One set for each file, or else one that is trained on the corpus and on `texts`."""
        if self.vector_files:
            return [xp.remember(load_vectors, path, texts.words) for path in self.vector_files]
        sizes = self.vector_size, self.vector_epochs
        return [xp.remember(train_vectors, self.corpus, texts.distinct, *sizes)]


def language() -> Language:
    return xp.current().resources_of(Language) or Language()


def read_corpus(path: Path, style: TextStyle, encoding: str) -> list[str]:
    try:
        with xp.open_text(path, encoding) as file:
            lines = [line.strip().lstrip("-–— ") for line in islice(file, MOST_CORPUS_LINES)]
            if file.readline():
                xp.current().report.note(f"Used the first {len(lines):,} lines of the corpus.")
    except UnicodeError as error:
        advice = "Save it as UTF-8, or name its encoding with --set corpus_encoding=NAME."
        raise xp.InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text. {advice}"
        ) from error
    if not any(lines):
        raise xp.InputError(f"The corpus {path} has no text.")
    return style.rewrite(lines)


def load_vectors(path: Path, words: list[str]) -> xp.WordVectors:
    return xp.WordVectors.load(path).keeping(words)


def train_vectors(corpus: Corpus, texts: list[str], size: int, epochs: int) -> xp.WordVectors:
    sentences = (words_of(text) for text in [*corpus.lines(), *texts] if text)
    min_count = 5 if corpus.path else 2
    return xp.WordVectors.train(sentences, size=size, epochs=epochs, min_count=min_count)
