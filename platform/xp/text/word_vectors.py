"""Word vectors from a file or from fastText, held as plain arrays that need neither again."""

import re
import struct
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from xp.core import Array, InputError, import_extra
from xp.io.paths import open_text

_BUCKETS_PER_WORD = 4
_MOST_BUCKETS = 2_000_000  # fastText's own default
_COUNTS_LINE = re.compile(r"(\d+) (\d+)")
_BINARY_HEADER = struct.Struct("<2i12id2i")  # signature, version, settings, entries, words
_BINARY_SIGNATURE = 793712314


@dataclass(frozen=True)
class _Subwords:
    """fastText's table of hashed character n-grams, or a part of it."""

    shortest: int
    longest: int
    buckets: int
    kept: Array  # the bucket of each row of `vectors`, ascending
    vectors: Array

    def shares(self, tokens: Sequence[str]) -> Any:
        """(tokens, buckets): each token's weights, which average its n-grams."""
        hashed = [list(self._hashes(token)) for token in tokens]
        counts = np.array([len(each) for each in hashed], dtype=np.int64)
        columns = np.fromiter((h for each in hashed for h in each), np.int64) % self.buckets
        weights = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32)
        starts = np.append(0, np.cumsum(counts))
        return sparse.csr_array((weights, columns, starts), shape=(len(tokens), self.buckets))

    def compose(self, tokens: Sequence[str]) -> Array:
        return np.asarray(self.shares(tokens)[:, self.kept] @ self.vectors)

    def found_in(self, tokens: Sequence[str]) -> Self:
        used = np.isin(self.kept, self.shares(tokens).indices)
        return replace(self, kept=self.kept[used], vectors=self.vectors[used])

    def _hashes(self, token: str) -> Iterator[int]:
        """FNV-1a over signed bytes, as in fastText, so that its files keep their meaning."""
        letters = [letter.encode(errors="replace") for letter in f"<{token}>"]
        for start in range(len(letters)):
            hashed = 2166136261
            for length, letter in enumerate(letters[start : start + self.longest], start=1):
                for byte in letter:
                    signed = byte if byte < 128 else byte | 0xFFFFFF00
                    hashed = (hashed ^ signed) * 16777619 & 0xFFFFFFFF
                if length >= self.shortest and (length > 1 or 0 < start < len(letters) - 1):
                    yield hashed


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """A vector for every token: its own, or the mean of its subwords', or else zeros.

    Make one with `WordVectors.load` or `WordVectors.train`.

    Parameters
    ----------
    rows : dict
        Each token's row of `vectors`, in the source's order, which usually starts with the
        commonest.
    vectors : array
        The tokens' vectors.
    subwords : object, optional
        fastText's table of character n-grams.
    """

    rows: dict[str, int]
    vectors: Array
    subwords: _Subwords | None = None

    @classmethod
    def load(cls, path: str | Path, encoding: str = "utf-8-sig") -> Self:
        """Read a fastText `.bin`, or text with a token and its numbers on each line.

        The text may start with the line of counts that a `.vec` file has.

        Parameters
        ----------
        path : str or path
            The file.
        encoding : str
            The encoding of a text file.
        """
        path = Path(path)
        if not path.is_file():
            raise InputError(f"There is no file of word vectors {path}.")
        if path.suffix.lower() == ".bin":
            return cls._of_fasttext(_open_binary(path))
        try:
            return cls(*_read_text(path, encoding))
        except UnicodeError as error:
            kind = encoding.removesuffix("-sig")
            raise InputError(f"{path} is neither {kind} text nor named *.bin.") from error

    @classmethod
    def train(
        cls,
        sentences: Iterable[Sequence[str]],
        *,
        size: int = 100,
        epochs: int = 5,
        min_count: int = 2,
        subwords: tuple[int, int] | None = (3, 6),
        method: Literal["skipgram", "cbow"] = "skipgram",
        window: int = 5,
        learning_rate: float = 0.05,
    ) -> Self:
        """Train fastText, on one thread, because only then does the same text give the same
        vectors.

        Parameters
        ----------
        sentences : list of list of str
            The tokens of each sentence.
        size : int
            The length of a vector.
        epochs : int
            Passes over the text.
        min_count : int
            How often a token must occur to get a vector of its own.
        subwords : tuple of int, optional
            The lengths of the shortest and the longest character n-gram.
        method : {'skipgram', 'cbow'}
            fastText's model.
        window : int
            How many tokens on each side are a token's context.
        learning_rate : float
            fastText's learning rate.
        """
        fasttext = import_extra("fasttext", "text")
        counts: Counter[str] = Counter()
        with tempfile.TemporaryDirectory() as folder:
            text = Path(folder, "sentences.txt")
            with text.open("w", encoding="utf-8") as file:
                for tokens in sentences:
                    counts.update(tokens)
                    file.write(" ".join(tokens) + "\n")
            known = sum(count >= min_count for count in counts.values())
            if known < 2:  # fastText would search for ever for a second word to contrast with
                return cls({}, np.zeros((0, size), dtype=np.float32))
            shortest, longest = subwords or (0, 0)
            model = fasttext.train_unsupervised(
                str(text),
                model=method,
                dim=size,
                epoch=epochs,
                ws=window,
                lr=learning_rate,
                minCount=min_count,
                minn=shortest,
                maxn=longest,
                bucket=min(_BUCKETS_PER_WORD * known, _MOST_BUCKETS),
                thread=1,
                verbose=0,
            )
        return cls._of_fasttext(model)

    @classmethod
    def _of_fasttext(cls, model: Any) -> Self:
        words, settings = model.get_words(on_unicode_error="replace"), model.f.getArgs()
        matrix = np.asarray(model.f.getInputMatrix())  # a view, where the wrapper would copy
        vectors = np.empty((len(words), matrix.shape[1]), dtype=np.float32)
        # fasttext-community's `get_word_vector` scales to length one; `.vec` files hold this mean.
        for row, word in enumerate(words):
            vectors[row] = matrix[model.f.getSubwords(word, "replace")[1] or [row]].mean(axis=0)
        rows = {word: row for row, word in enumerate(words)}
        if not (settings.maxn and settings.bucket):
            return cls(rows, vectors)
        table = matrix[len(words) :]
        kept = np.flatnonzero(table.any(axis=1))
        subwords = _Subwords(settings.minn, settings.maxn, settings.bucket, kept, table[kept])
        return cls(rows, vectors, subwords)

    @property
    def size(self) -> int:
        return int(self.vectors.shape[1])

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, token: str) -> bool:
        return token in self.rows

    def words(self, tokens: Iterable[str]) -> Array:
        """(tokens, size) in float32."""
        tokens = list(tokens)
        rows = np.fromiter((self.rows.get(token, -1) for token in tokens), np.int64, len(tokens))
        found = np.zeros((len(tokens), self.size), dtype=np.float32)
        found[rows >= 0] = self.vectors[rows[rows >= 0]]
        if self.subwords and len(unknown := np.flatnonzero(rows < 0)):
            found[unknown] = self.subwords.compose([tokens[each] for each in unknown])
        return found

    def keeping(self, tokens: Iterable[str], commonest: int = 100_000) -> Self:
        """A copy cut down to `tokens`, the first `commonest` words, and the subwords of both.

        Published models take gigabytes, which a fitted feature set should not carry.
        """
        if len(self) <= commonest:
            return self
        words = list(dict.fromkeys([*list(self.rows)[:commonest], *tokens]))
        known = [word for word in words if word in self.rows]
        rows = {word: row for row, word in enumerate(known)}
        return type(self)(rows, self.words(known), self.subwords and self.subwords.found_in(words))


def _open_binary(path: Path) -> Any:
    with path.open("rb") as file:
        header = _BINARY_HEADER.unpack(file.read(_BINARY_HEADER.size).ljust(_BINARY_HEADER.size))
    signature, size, is_supervised, buckets = header[0], header[2], header[9] == 3, header[10]
    if signature != _BINARY_SIGNATURE:
        raise InputError(f"{path} is not a fastText model. Other vectors can be given as text.")
    # fastText reads past the end of a half-downloaded file without noticing.
    if path.stat().st_size < 4 * size * (buckets + header[-1] * (1 if is_supervised else 2)):
        raise InputError(f"{path} is cut short, or is a quantised model, which has no use here.")
    try:
        return import_extra("fasttext", "text").load_model(str(path))
    except ValueError as error:
        raise InputError(f"fastText cannot read {path}: {error}") from error


def _read_text(path: Path, encoding: str) -> tuple[dict[str, int], Array]:
    rows: dict[str, int] = {}
    numbers, size, promised, listed = bytearray(), 0, 0, 0
    with open_text(path, encoding) as file:
        for line, text in enumerate(file, start=1):
            # Not `str.split()`: published files have tokens with no-break spaces in them.
            fields = list(filter(None, text.rstrip("\r\n").replace("\t", " ").split(" ")))
            if not fields:
                continue
            token, *cells = fields
            if not size and (counts := _COUNTS_LINE.fullmatch(" ".join(fields))):
                promised, size = map(int, counts.groups())
                continue
            size, listed = size or len(cells), listed + 1
            vector = _vector(token, cells, size, f"{path}, line {line}")
            if token not in rows:
                rows[token] = len(rows)
                numbers += vector.tobytes()
    if listed < max(promised, 1):
        expected = f", but its first line promises {promised:,}" if promised else ""
        raise InputError(f"{path} has {listed:,} word vectors{expected}.")
    return rows, np.frombuffer(numbers, dtype=np.float32).reshape(-1, size)


def _vector(token: str, cells: list[str], size: int, place: str) -> Array:
    if len(cells) != size or not cells:
        expected = f"{size} are expected" if size else "numbers parted by spaces are expected"
        raise InputError(f"{place}: {token[:40]!r} has {len(cells)} numbers where {expected}.")
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, dtype=np.float32)
    except ValueError as error:
        raise InputError(f"{place}: {error}.") from error
    if not np.isfinite(vector).all():
        raise InputError(f"{place}: the vector of {token!r} is not finite.")
    return vector
