"""Finds the other tables of a folder, and the key by which each belongs to the rows."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import InputError, Report, current, listed, unknown, using
from xp.core.scheme import Clock
from xp.features.roles import column_roles
from xp.features.side_tables import SideTable, key_texts
from xp.io.cautions import caution, option
from xp.io.kinds import DateColumn, Kind, NumberColumn, TextColumn
from xp.io.names import find_column, match_name, match_names, name_key
from xp.io.numbers import decimal_mark
from xp.io.paths import find_sample, tables_in
from xp.io.schema import Schema, learn_schema
from xp.io.tables import TableFile
from xp.tasks import table_files
from xp.tasks.table_roles import ID_NAME

_MOST_VALUES_COUNTED = 5
_FEWEST_ROWS_MATCHED = 0.02


@dataclass(frozen=True)
class SideFiles:
    """One table, perhaps in a training and a test part."""

    name: str
    files: list[TableFile]

    def __str__(self) -> str:
        return " and ".join(file.path.name for file in self.files)

    def pieces(self) -> Iterator[pd.DataFrame]:
        names: list[str] = []
        for piece in (piece for file in self.files for piece in file.pieces()):
            names = names or list(piece)
            yield piece[[find_column(name, piece.columns, self) for name in names]].set_axis(
                names, axis=1
            )


def side_files(folder: Path, taken: Collection[Path | None], encoding: str) -> dict[str, SideFiles]:
    """By name. `train_visits.csv` and `test_visits.csv` are the one table `visits`."""
    found: dict[str, SideFiles] = {}
    resolved = {path.resolve() for path in (*taken, find_sample(folder)) if path}
    for path, stem in tables_in(folder).items():
        if path.resolve() not in resolved:
            name = re.sub(r"(?i)^(train|test)[\W_]+|[\W_]+(train|test)$", "", stem)
            found.setdefault(name, SideFiles(name, [])).files.append(
                TableFile(path, encoding=encoding)
            )
    return found


@dataclass(frozen=True)
class MainRows:
    """The rows that other tables may describe: training rows first, then any test rows."""

    parts: list[pd.DataFrame]
    schema: Schema
    id_column: str | None
    targets: Collection[str]

    @property
    def kinds(self) -> dict[str, Kind]:
        """Of the columns that can be keys. The id can, unless it means another row in each file."""
        is_key = self.id_column and self.parts[0].index.name == self.id_column
        is_key = is_key and not any(p.index.isin(self.parts[0].index).any() for p in self.parts[1:])
        own = {name: kind for name, kind in self.schema.kinds.items() if name in self.parts[0]}
        return own | ({str(self.id_column): TextColumn()} if is_key else {})

    def keys(self, names: Sequence[str]) -> list[pd.Index]:
        return [key_texts([part.get(name, part.index) for name in names]) for part in self.parts]


def learn_tables(
    wanted: list[str] | None,
    candidates: dict[str, SideFiles],
    main: MainRows,
    clock_of: Callable[[list[pd.DataFrame]], Clock | None],
) -> dict[str, SideTable]:
    """The tables that are `wanted`, or else all that surely belong to the rows."""
    tables: dict[str, SideTable] = {}
    for request in list(candidates) if wanted is None else wanted:
        name, _, keys = (request, "", "") if request in candidates else request.partition(":")
        if (
            found := match_name(name, candidates) or match_name(name.partition(".")[0], candidates)
        ) is None:
            raise unknown("table", name, candidates)
        files, report = candidates[found], Report()
        is_prose = files.files[0].path.suffix.lower() == ".txt"
        if wanted is None and (is_prose or table_files.holds_answers(found)):
            continue
        try:
            with using(report=report):
                tables[found] = _learn(files, keys, main, clock_of(main.parts), wanted is None)
        except InputError as error:
            if wanted is not None:
                raise
            caution(f"{files} is not used. {error}")
        else:
            current().report.absorb(report)
    # A table with one row for each key may be what tells the rows' time.
    parts = [joined(part, [t for t in tables.values() if not t.is_many]) for part in main.parts]
    clock = clock_of(main.parts) or clock_of(parts)
    for name, table in list(tables.items()):
        knows_time = clock and (table.is_many or {*clock.columns} <= {*main.parts[0]})
        timed = replace(table, clock=clock).with_rows(table.rows)
        if knows_time and timed.times(table.rows) is not None and not _is_keyed_by(table, clock):
            tables[name] = table = timed
        elif clock and table.is_many:
            problem = f"{candidates[name]} has no dates, so it may tell of a row's future."
            if wanted is None:
                del tables[name]
                advice = option("tables", [*tables, name])
                caution(f"{problem} It is not used, unless you name it: {advice}")
                continue
            caution(problem)
        _mention(table, candidates[name], parts)
    return dict(sorted(tables.items(), key=lambda pair: pair[1].is_many))


def joined(rows: pd.DataFrame, tables: Collection[SideTable]) -> pd.DataFrame:
    for table in tables:
        new = {name: values for name, values in table.describe(rows).items() if name not in rows}
        rows = pd.concat([rows, pd.DataFrame(new, rows.index, copy=False)], axis=1)
    return rows


def renewed(table: SideTable, pieces: Iterator[pd.DataFrame], source: object) -> SideTable:
    """With other rows, which are held to the schema of the first."""
    rows = pd.concat(table.schema.apply(pieces, source), ignore_index=True)
    keys = key_texts([rows[name] for name in table.keys.values()]).dropna()
    if not table.is_many and keys.has_duplicates:
        key = keys[keys.duplicated()][0].replace("\x1f", ", ")
        raise InputError(f"{source} has several rows for {key!r}, but had one in training.")
    return table.with_rows(rows)


def _learn(
    files: SideFiles, named: str, main: MainRows, clock: Clock | None, is_guess: bool
) -> SideTable:
    head, kinds = next(files.pieces()), main.kinds
    targets = list(match_names(main.targets, head.columns).values())
    if is_guess and targets:
        advice = option("extra_train", str(files.files[0].path))
        raise InputError(f"It holds the target. If it has more rows to train on: {advice}")
    if named:
        pairs = (key.partition("=") for key in named.split("+"))
        shared = {
            find_column(a, kinds, "the rows"): find_column(b or a, head, files) for a, _, b in pairs
        }
    else:
        shared = _shared_columns(files.name, list(head), kinds)
    times = match_names(clock.columns if clock else (), head.columns)
    alike = {n: c for n, c in (times | shared).items() if n in kinds}
    cells = (
        pd.concat((piece[list(set(alike.values()))] for piece in files.pieces()), ignore_index=True)
        if alike
        else head[[]]
    )
    style = main.schema.style
    typed = pd.DataFrame({n: kinds[n].read(cells[c], files, style)[0] for n, c in alike.items()})
    keys = list(shared) if named else _key(typed[list(shared)], main, times, is_guess)
    if not keys:
        example = option("tables", [f"{files.name}:{next(iter(kinds), 'KEY')}={head.columns[0]}"])
        raise InputError(
            f"No column of {files} names rows of both files. Name a key, as in: {example}"
        )
    # Keys and times are read as in the main table.
    fixed = {name: alike[name] for name in (*keys, *times) if name in alike}
    others = [name for name in head if name not in (*fixed.values(), *targets)]
    if (
        is_guess
        and not [name for name in others if name not in shared.values()]
        and len(head.columns) > 2
    ):
        raise InputError("It has no column that the rows lack.")
    mark = decimal_mark(head, expects_commas=files.files[0].may_have_decimal_commas)
    style = replace(style, decimal=mark or style.decimal)
    schema, rows, _ = learn_schema(lambda: _numbered(files), files, style, typed=others)
    rows = rows.reset_index(drop=True).assign(**{fixed[name]: typed[name] for name in fixed})
    schema = replace(schema, kinds=schema.kinds | {fixed[n]: _lenient(kinds[n]) for n in fixed})
    is_many = key_texts([typed[name] for name in keys]).dropna().has_duplicates
    with using(resources=None):
        roles = column_roles(rows.drop(columns=list(fixed.values())))
    numbers = [n for n, role in roles.items() if role == "number" and not ID_NAME.fullmatch(n)]
    categories = {
        name: _common(rows[name]) if role == "category" else []
        for name, role in roles.items()
        if role in ("number", "category") and name not in numbers
    }
    schema = schema.opened(fixed.values())
    return SideTable(
        files.name, rows, schema, {n: fixed[n] for n in keys}, is_many, numbers, categories
    )


def _lenient(kind: Kind) -> Kind:
    """A key such as `ALL` among numbers belongs to no row."""
    return replace(kind, has_strays=True) if isinstance(kind, NumberColumn | DateColumn) else kind


def _shared_columns(table: str, columns: list[str], kinds: Collection[str]) -> dict[str, str]:
    """The `id` of `stores.csv` is the rows' `store_id` or `store`, if they have one."""
    shared = match_names(kinds, columns)
    if own := match_name("id", columns):
        singulars = {name_key(table), re.sub("e?s$", "", name_key(table)), name_key(table)[:-1]}
        if named := [n for n in kinds if name_key(n).removesuffix("id") in singulars]:
            return {n: c for n, c in shared.items() if c != own} | {
                named[0]: shared.get(named[0], own)
            }
    return shared


def _key(typed: pd.DataFrame, main: MainRows, times: Collection[str], is_guess: bool) -> list[str]:
    """All the shared columns if they name one row, or else the one that has most values."""

    def matched(names: list[str]) -> float:
        """The share of rows that the table describes, in the part where that is least."""
        known = key_texts([typed[name] for name in names]).dropna()
        shares = [keys.isin(known).mean() for keys in main.keys(names)]
        return float(min(shares) if is_guess else shares[0])

    def is_unique(names: list[str]) -> bool:
        return not key_texts([typed[name] for name in names]).dropna().has_duplicates

    def rank(name: str) -> tuple[bool, bool, int]:
        """A bare `id` most often numbers the table's own rows."""
        is_key = bool(ID_NAME.fullmatch(name)) and name_key(name) != "id"
        return name_key(name) != "id", is_key, typed[name].nunique()

    whole = [n for n, c in typed.items() if c.dtype.kind != "f" or not (c % 1 > 0).any()]
    usable = [name for name in whole if matched([name]) >= _FEWEST_ROWS_MATCHED]
    things = [name for name in usable if name not in times and typed[name].dtype.kind != "M"]
    for id_ in (name for name in things if name == main.id_column and is_unique([name])):
        if all(_agree(typed, main, id_, name) for name in things):
            return [id_]
    best = max(things or usable, key=rank, default=None)
    if best is None or is_unique([best]):
        return [best] if best else []
    together = [name for name in usable if name_key(name) != "id"] or usable
    if is_unique(together) and matched(together) > matched([best]) / 2:
        return together
    return [best] if things or not times else []


def _agree(typed: pd.DataFrame, main: MainRows, id_: str, name: str) -> bool:
    """Whether rows with one id have one value here in both tables."""
    ours, theirs = main.keys([id_, name])[0], key_texts([typed[id_], typed[name]])
    return bool(ours.isin(theirs).sum() > 0.9 * main.parts[0].index.isin(typed[id_]).sum())


def _is_keyed_by(table: SideTable, clock: Clock | None) -> bool:
    """Such as the weather of the row's own day, which is no future."""
    return clock is not None and not table.is_many and {*clock.columns} <= {*table.keys}


def _numbered(files: SideFiles) -> Iterator[pd.DataFrame]:
    """Lines of a second file count on from the first's."""
    done = 0
    for piece in files.pieces():
        piece = piece if piece.index[0] > done else piece.set_axis(piece.index + done)
        done = piece.index[-1]
        yield piece


def _common(column: pd.Series) -> list[str]:
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return list(counts.index[:_MOST_VALUES_COUNTED])


def _mention(table: SideTable, source: object, parts: list[pd.DataFrame]) -> None:
    how = "Summed up" if table.is_many else "Joined"
    when = ", as known before each row's time" if table.clock else ""
    shares = [np.mean(table.count(part) > 0) for part in parts]
    found = " and ".join(
        f"{s:.0%} of {n}" for s, n in zip(shares, ("training", "test"), strict=False)
    )
    text = f"{how} {source} by {listed(table.keys)}{when}: it describes {found} rows."
    (caution if shares[-1] < shares[0] / 2 or not shares[0] else current().report.note)(text)
