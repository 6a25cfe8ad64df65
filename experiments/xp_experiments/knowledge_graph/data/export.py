"""Writes embeddings with their names, for NumPy and for gensim."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

import xp


def write(tables: Iterable[tuple[str, Sequence[str], xp.Array]], folder: Path) -> None:
    """For each table, `NAME.npz` with `names` and `vectors`, and `NAME.bin` as word2vec has it."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, names, vectors in tables:
        np.savez(folder / f"{table}.npz", names=np.array(names, dtype=str), vectors=vectors)
        with (folder / f"{table}.bin").open("wb") as file:
            file.write(b"%d %d\n" % vectors.shape)
            for word, vector in zip(_words(names), np.asarray(vectors, dtype="<f4"), strict=True):
                file.write(word.encode() + b" " + vector.tobytes() + b"\n")


def _words(names: Sequence[str]) -> Iterator[str]:
    """word2vec's format ends a name at a space. More underscores keep changed names apart."""
    taken = set(names)
    for name in names:
        word = re.sub(r"\s", "_", name)
        if word != name:
            while word in taken:
                word += "_"
            taken.add(word)
        yield word
