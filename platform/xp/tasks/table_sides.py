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
    clock, tables = clock_of(main.parts), {}
    if wanted is None:
        tables = dict(_guessed(candidates, main, clock))
    for request in wanted or ():
        name, _, keys = (request, "", "") if request in candidates else request.partition(":")
        found = match_name(name, candidates) or match_name(name.partition(".")[0], candidates)
        if found is None:
            raise unknown("table", name, candidates)
        tables[found] = _learn(candidates[found], keys, main, clock, is_guess=False)
    # A table with one row for each key may be what tells the rows' time.
    parts = [joined(part, [t for t in tables.values() if not t.is_many]) for part in main.parts]
    timed = {
        name: _timed(t, clock or (clock_of(parts) if t.is_many else None))
        for name, t in tables.items()
    }
    for name, table in timed.items():
        if table is None:
            problem = f"{candidates[name]} has no dates, so it may tell of a row's future."
            if wanted is None:
                advice = option("tables", [*(n for n in timed if timed[n]), name])
                problem += f" It is not used, unless you name it: {advice}"
                del tables[name]
            caution(problem)
        if name in tables:
            tables[name] = table or tables[name]
            _mention(tables[name], candidates[name], parts)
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


def _guessed(
    candidates: dict[str, SideFiles], main: MainRows, clock: Clock | None
) -> Iterator[tuple[str, SideTable]]:
    for name, files in candidates.items():
        if files.files[0].path.suffix.lower() == ".txt" or table_files.holds_answers(name):
            continue
        try:
            with using(report=Report()) as context:
                table = _learn(files, "", main, clock, is_guess=True)
        except InputError as error:
            caution(f"{files} is not used. {error}")
        else:
            current().report.absorb(context.report)
            yield name, table


def _timed(table: SideTable, clock: Clock | None) -> SideTable | None:
    """The table as rows may see it at their time. None for events that have no dates."""
    if clock is None or (not table.is_many and {*clock.columns} <= {*table.keys}):
        return table  # such as the weather of the row's own day
    timed = replace(table, clock=clock).with_rows(table.rows)
    if timed.times(table.rows) is not None:
        return timed
    return None if table.is_many else table


def _learn(
    files: SideFiles, named: str, main: MainRows, clock: Clock | None, *, is_guess: bool
) -> SideTable:
    head, kinds = next(files.pieces()), main.kinds
    targets = list(match_names(main.targets, head.columns).values())
    if is_guess and targets:
        advice = option("extra_train", str(files.files[0].path))
        raise InputError(f"It holds the target. If it has more rows to train on: {advice}")
    shared = _named_columns(named, list(head), kinds, files) or _shared_columns(
        files.name, list(head), kinds
    )
    if is_guess and len(shared) == head.shape[1] > 2:
        raise InputError("It has no column that the rows lack.")
    mark = decimal_mark(head, expects_commas=files.files[0].may_have_decimal_commas)
    style = replace(main.schema.style, decimal=mark or main.schema.style.decimal)

    # Keys and times are read as in the main table.
    times = match_names(clock.columns if clock else (), head.columns)
    alike = {name: own for name, own in (times | shared).items() if name in kinds}
    cells = pd.concat(piece[list({*alike.values()})] for piece in _numbered(files))
    typed = pd.DataFrame({n: kinds[n].read(cells[c], files, style)[0] for n, c in alike.items()})
    if not (keys := list(shared) if named else _key(typed[list(shared)], main, times, is_guess)):
        advice = option("tables", [f"{files.name}:{next(iter(kinds), 'KEY')}={head.columns[0]}"])
        raise InputError(f"{files} shares no key with all the rows. Name one, as in: {advice}")
    fixed = {alike[name]: name for name in (*keys, *times) if name in alike}

    others = [name for name in head if name not in (*fixed, *targets)]
    schema, rows, _ = learn_schema(lambda: _numbered(files), files, style, typed=others)
    numbers, categories = _to_sum_up(rows)
    rows = rows.reset_index(drop=True).assign(**{own: typed[name] for own, name in fixed.items()})
    borrowed = {own: _lenient(kinds[name]) for own, name in fixed.items()}
    schema = replace(schema, kinds=schema.kinds | borrowed).opened(fixed)
    is_many = key_texts([typed[name] for name in keys]).dropna().has_duplicates
    return SideTable(
        files.name, rows, schema, {n: alike[n] for n in keys}, is_many, numbers, categories
    )


def _to_sum_up(rows: pd.DataFrame) -> tuple[list[str], dict[str, list[str]]]:
    """The quantities, and the categories and numbered things with the values to count."""
    roles = {
        name: role for name, role in column_roles(rows).items() if role in ("number", "category")
    }
    numbers = [name for name in roles if roles[name] == "number" and not ID_NAME.fullmatch(name)]
    others = [name for name in roles if name not in numbers]
    return numbers, {
        name: _common(rows[name]) if roles[name] == "category" else [] for name in others
    }


def _named_columns(
    keys: str, columns: list[str], kinds: Collection[str], source: object
) -> dict[str, str]:
    """From `shop+item` or `city=name`."""
    pairs = (key.partition("=") for key in keys.split("+") if key)
    return {
        find_column(ours, kinds, "the rows"): find_column(theirs or ours, columns, source)
        for ours, _, theirs in pairs
    }


def _lenient(kind: Kind) -> Kind:
    """A key such as `ALL` among numbers belongs to no row."""
    return replace(kind, has_strays=True) if isinstance(kind, NumberColumn | DateColumn) else kind


def _shared_columns(table: str, columns: list[str], kinds: Collection[str]) -> dict[str, str]:
    """The `id` of `stores.csv` is the rows' `store_id` or `store`, if they have one."""
    shared = match_names(kinds, columns)
    if own := match_name("id", columns):
        singulars = {name_key(table), re.sub("e?s$", "", name_key(table)), name_key(table)[:-1]}
        if named := [n for n in kinds if name_key(n).removesuffix("id") in singulars]:
            shared = {name: column for name, column in shared.items() if column != own}
            shared.setdefault(named[0], own)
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
    columns = listed(name for name in table.rows if name not in table.keys.values())
    text = f"{how} {source} ({columns}) by {listed(table.keys)}{when}. It describes {found} rows."
    (caution if shares[-1] < shares[0] / 2 or not shares[0] else current().report.note)(text)
