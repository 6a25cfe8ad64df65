"""Puts frames in order by the counter or the time in their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from fnmatch import filter as filter_names
from pathlib import Path

import xp

Numbers = tuple[Decimal, ...]

_WHOLE = re.compile(r"\d+")
_DECIMAL = re.compile(r"(?<![\d.])\d+\.\d+(?!\.?\d)|\d+")
# Such as 12-00-59, 1m02s, 3s040 and 120059_960.
_CLOCK = re.compile(r"\d[-_:.h][0-5]\d[-_:.m][0-5]\d|\d[m:][0-5]\d|\ds\d{3}|\d{6}[-_.]\d{3}")
_MOST_STRAYS = 0.25  # of the images; with more, the words in the names may vary by design


def in_order(folder: Path, names: list[str]) -> tuple[str, ...]:
    """The longest series of names that differ only in their numbers. The rest are strays."""
    numbered = [name for name in names if _WHOLE.search(_stem(name))]
    if not numbered:
        return ()
    number = _DECIMAL if _may_be_decimals(numbered) else _WHOLE
    found = {name: tuple(map(Decimal, number.findall(_stem(name)))) for name in numbered}
    frames, *others = _grouped(numbered, lambda name: number.sub("*", _stem(name)))
    if len(frames) < (1 - _MOST_STRAYS) * len(numbered):
        for place in (0, -1):  # such as 001_sil.png and 002_ah.png
            if _is_counter([each[place] for each in found.values()]):
                return tuple(sorted(numbered, key=lambda name: found[name][place]))
    is_bare = number.fullmatch(_stem(frames[0]))
    if others and len(others[0]) == len(frames) and not is_bare:
        raise _two_series(folder, frames, others[0])
    return _sorted(folder, {name: found[name] for name in frames})


def _sorted(folder: Path, found: dict[str, Numbers]) -> tuple[str, ...]:
    """Names of one pattern, in which several numbers may vary."""
    names = list(found)
    first, *twins = _grouped(names, found.__getitem__)[0]
    if twins:
        raise xp.InputError(
            f"{folder} has frame {found[first][-1]} twice: {first}, {twins[0]}. "
            f"Keep one{_advice([first], twins)}"
        )
    fields = [field for field in zip(*found.values(), strict=True) if len(set(field)) > 1]
    if len(fields) < 2 or all(_CLOCK.search(_stem(name)) for name in names):
        return tuple(sorted(names, key=found.__getitem__))
    unique = [field for field in fields if len(set(field)) == len(names)]
    orders = {
        tuple(name for _, name in sorted(zip(field, names, strict=True)))
        for field in [field for field in unique if _is_counter(field)] or unique
    }
    if len(orders) > 1:
        cause = "Their numbers give different orders: rename them, as in 1.png"
        raise xp.InputError(f"{folder} holds {xp.listed(names, 3)}. {cause}.")
    if orders:
        return orders.pop()
    counter = max(fields, key=lambda field: len(set(field)))
    rest = zip(*(field for field in fields if field is not counter), strict=True)
    frames, second, *_ = _grouped(names, dict(zip(names, rest, strict=True)).__getitem__)
    if len(frames) < (1 - _MOST_STRAYS) * len(names):
        raise _two_series(folder, frames, second)
    return tuple(sorted(frames, key=found.__getitem__))


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    """The largest group first, and among equals the one with the shortest names."""
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return sorted(groups.values(), key=lambda group: (-len(group), len(_stem(group[0]))))


def _may_be_decimals(names: list[str]) -> bool:
    """`0.25` comes before `0.5`, but `7.10` beside `7.9` is a counter."""
    tails = [tail for name in names for tail in re.findall(r"\d\.(\d+)", _stem(name))]
    is_padded = len(set(map(len, tails))) == 1
    return is_padded or not any(len(tail) > 1 and tail.endswith("0") for tail in tails)


def _is_counter(numbers: Numbers | list[Decimal]) -> bool:
    """Whether they count up by one, perhaps with a few frames missing."""
    span = max(numbers) - min(numbers)
    return len(set(numbers)) == len(numbers) and len(numbers) - 1 <= span < 1.5 * len(numbers)


def _two_series(folder: Path, frames: list[str], others: list[str]) -> xp.InputError:
    return xp.InputError(
        f"{folder} holds two series of frames, with {frames[0]} and {others[0]}. "
        f"Keep one{_advice(frames, others)}"
    )


def _advice(frames: list[str], others: list[str]) -> str:
    """The option that takes these frames by a word of their names, if one tells them apart."""
    for word in re.finditer(r"[\W_]?[^\W_]+(?=([\W_]?))", frames[0]):
        pattern = "*" * (word.start() > 0) + word[0] + (word[1] and f"{word[1]}*")
        is_number = word[0].strip("_-. ").isdigit() and len(frames) == 1
        if not is_number and filter_names(frames + others, pattern) == frames:
            return f", or choose it with {xp.option('frames', pattern)}"
    return "."
