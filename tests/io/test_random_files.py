"""Random tables and configs read back as they were written, and damaged ones are refused cleanly.

Each test tries a few seeds. With `XP_FUZZ_SECONDS=60`, each tries new ones for that long, counting
from `XP_FUZZ_SEED`.
"""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import random
import re
import shutil
import time
from contextlib import suppress
from itertools import count, zip_longest
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import yaml

import xp
from xp.config.files import read_config
from xp.config.recipe import Recipe
from xp.io import delimited

PIECES = [
    *"ab1 0,;|\"'\t\n#-.\\",
    '""',
    "é",
    "好",
    "\x00",
    "\x1f",
    "\u2028",
    "```",
    "sep=",
    "Total",
]
PIECES += ["None", "NA", "\ufeff", "\xa0", "=", "\U0001f600"]
VALUES = [
    ["1", "2.5", "-3", "1e3", "inf", "", "NA", "1e999"],
    ["1,5", "1.234,5", "1,234", "12", "(3)", "2-", "1 234"],
    ["$5", "€5", "5%", "5 kg", "0", "-$2.50", "٣", "１２"],
    ["1.1", "1.10", "1E5", "10E4", "007", "9" * 25],
    ["2024-01-31", "31/01/2024", "1/2/24", "24-01-31", "9999-12-31", "31 Jan 2024", "2024-13-45"],
    ["2024-01-31T10:00:00Z", "2024-01-31 25:00", "Jan 5, 2024 3:00 PM", "0001-01-01", "2024-02"],
    ["2024-01-31 10:00:00.123456789", "2999-01-01 10:00+05:30", "1/31/55", "Mon, 5 May 99"],
    ["9:35 PM", "13:35 PM", "1:02:03", "59:30", "2 days 01:00:00", "1h 5m", "PT5S", "9" * 20 + "d"],
    ["True", "false", "1", "0", "Y", "N", "", "null"],
    ["[1, 2]", "[3.5, NaN]", "[]", "[1, e]", '["a"]', "[1 2]"],
]


def randoms(usual):
    seconds = float(os.environ.get("XP_FUZZ_SECONDS", 0))
    end, first = time.monotonic() + seconds, int(os.environ.get("XP_FUZZ_SEED", 0))
    for seed in count(first) if seconds else range(usual):
        if seconds and time.monotonic() > end:
            print(f"{seed - first} seeds")
            return
        yield seed, random.Random(seed)


def each_seed(check, usual):
    """Goes on after a failure, so that a long run shows every kind."""
    failures = {}
    for seed, rng in randoms(usual):
        try:
            check(rng)
        except Exception as error:
            failures.setdefault(str(error)[:30], f"seed {seed}: {error!r:.600}")
    assert not failures, "\n".join(list(failures.values())[:12])


def text(rng, pieces=PIECES):
    return "".join(rng.choices(pieces, k=rng.choice([0, 1, 1, 2, 3, 6])))


def table(rng):
    names = rng.sample(["id", "city", "a b", "größe", "x,y", "n;m", "note"], rng.randint(2, 4))
    pieces = rng.sample(PIECES, rng.randint(1, 8))
    rows = [[text(rng, pieces) for _ in names] for _ in range(rng.choice([1, 2, 3, 8, 130]))]
    rows[rng.randrange(len(rows))] = [rng.choice(["", "None"])] * len(names)
    return names, [*rows, ["Total", *"7" * (len(names) - 1)]] if rng.random() < 0.2 else rows


def as_delimited(rng, names, rows):
    """The file's name and bytes, or None where it is also another table's."""
    mark, end = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    if mark == "\t" and not any(c in cell for row in rows for cell in row for c in "\t\n"):
        cells = [cell for row in rows for cell in row]
        if rng.random() < 0.5 and all(cell.count('"') < 2 for cell in cells):
            return "t.tsv", end.join(map(mark.join, [names, *rows])) + end
    file, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(file, delimiter=mark, quoting=quoting, lineterminator="\n").writerows([names, *rows])
    lines = file.getvalue().removesuffix("\n").split("\n")
    are_full = all(line.count("\t") == len(names) - 1 or not line.strip(" ") for line in lines)
    if mark == "\t" and are_full and len(lines) > len(rows) + 1:
        return None
    return "t.csv", rng.choice(["", "\ufeff"]) + end.join(lines) + rng.choice(["", end, end * 3])


def saved(rng, names, rows):
    frame, file = pd.DataFrame(rows, columns=names, dtype=object), io.BytesIO()
    form = rng.choices(["text", "jsonl", "parquet", "xlsx"], [14, 2, 2, 1])[0]
    name, encoding = f"t.{form}", "utf-8-sig"
    if form == "text":
        if (found := as_delimited(rng, names, rows)) is None:
            return None
        encoding = rng.choice(["utf-8", "utf-8", "utf-16"])
        name, content = found[0], found[1].encode(encoding)
    elif form == "jsonl":
        lines = (json.dumps(row, ensure_ascii=False) for row in frame.to_dict("records"))
        content = "\n".join(lines).encode()
    elif form == "parquet":
        content = frame.to_parquet()
    elif any(re.search(r"[\x00\x1f=]|\A\s+\Z", c) for row in rows for c in row) or not any(
        rows[-1]
    ):
        return None  # openpyxl does not write these
    else:
        frame.to_excel(file, index=False, engine="openpyxl")
        content = file.getvalue()
    packers = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
    if (packing := rng.choices([*packers, ".zip"], [30, 3, 1, 1, 3])[0]) == ".zip":
        with ZipFile(name + packing, "w") as archive:
            archive.writestr(f"folder/{name}", content)
    else:
        Path(name + packing).write_bytes(packers[packing](content))
    return Path(name + packing), encoding


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        new = rng.choice([b"", rng.randbytes(1), rng.choice(PIECES).encode(), content[:at][-9:]])
        content[at : at + rng.choice([0, 1, 1, 5, 10**6])] = new
    return bytes(content)


def test_a_table_in_any_format_and_dialect_has_the_same_cells_and_rows(monkeypatch):
    def check(rng):
        monkeypatch.setattr(delimited, "CHARACTERS_PER_PIECE", rng.choice([30, 10**6, 10**6]))
        names, rows = table(rng)
        if file := saved(rng, names, rows):
            read = xp.read_table(file[0], encoding=file[1], exact=True, keep_empty=True)
            found = [list(read), *read.to_numpy().tolist()]
            for now, before in zip_longest(found, [names, *rows]):
                assert now == before, (file[0], file[0].read_bytes()[:80])

    each_seed(check, 150)


def test_a_damaged_table_is_read_or_refused():
    def check(rng):
        if file := saved(rng, *table(rng)):
            file[0].write_bytes(damaged(rng, file[0].read_bytes()))
            forms = [{}, {"header": False}, {"names": ["p", "q"], "quoted": False}]
            with suppress(xp.InputError):
                xp.read_table(file[0], encoding=file[1], **rng.choice(forms))

    each_seed(check, 100)


def test_every_test_row_is_read_alike_from_a_file_and_from_a_request():
    def check(rng):
        shutil.rmtree("data", ignore_errors=True)
        Path("data").mkdir()
        pools = [rng.sample(pool, rng.randint(1, 3)) for pool in rng.choices(VALUES, k=2)]
        size = rng.choice([4, 12, 50])
        frame = pd.DataFrame({f"c{n}": rng.choices(pool, k=size) for n, pool in enumerate(pools)})
        labels = rng.choice([["0", "1"], ["0", "1"], rng.choice(VALUES)])
        frame.assign(y=rng.choices(labels, k=size)).to_csv("data/train.csv", index=False)
        (test := frame.iloc[: rng.randint(1, 4)]).to_csv("data/test.csv", index=False)
        task = xp.Table("y", day_first=rng.choice([None, True]), last_year=rng.choice([None, 2030]))
        try:
            rows = task.read(Path("data")).test.rows
        except xp.InputError:
            return
        assert len(rows) == len(test)
        for request in (test, task.raw_example(rows)):
            again = task.parse(request).set_axis(rows.index)
            pd.testing.assert_frame_equal(again.astype(rows.dtypes), rows)

    each_seed(check, 25)


def nested(rng, depth=0):
    if depth > 2 or rng.random() < 0.6:
        return text(rng, [*PIECES, ": ", "&a", "*a", "!!", "{", "[", "~", "1e3"])
    if rng.random() < 0.5:
        return [nested(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    return {f"k{number}": nested(rng, depth + 1) for number in range(rng.randint(0, 3))}


def config_text(rng, content):
    if rng.random() < 0.3:
        return json.dumps(
            content, indent=rng.choice([None, 2, "\t"]), ensure_ascii=rng.random() < 0.5
        )
    flow, style = rng.choice([None, False]), rng.choice([None, None, "|", '"'])
    return yaml.safe_dump(content, allow_unicode=True, default_flow_style=flow, default_style=style)


def test_a_config_reads_back_as_it_was_written():
    def check(rng):
        content = {f"key{number}": nested(rng) for number in range(rng.randint(1, 4))}
        Path("config").write_text(
            config_text(rng, content), "utf-8", newline=rng.choice(["", "\r\n"])
        )
        assert read_config(Path("config")).settings == content

    each_seed(check, 100)


def test_a_damaged_config_is_used_or_refused():
    recipe = Recipe.of("tabular-lightgbm")
    keys = [
        "folds",
        "seed",
        "target",
        "ignore",
        "tables",
        "last_year",
        "num_leaves",
        "model",
        "space",
    ]

    def check(rng):
        values = [*rng.choice(VALUES), nested(rng), nested(rng)]
        content = config_text(
            rng, {key: rng.choice(values) for key in rng.sample(keys, 2)}
        ).encode()
        Path("config").write_bytes(damaged(rng, content) if rng.random() < 0.6 else content)
        with suppress(xp.InputError):
            recipe.with_settings(read_config(Path("config")).settings)

    each_seed(check, 60)


@pytest.mark.parametrize("index", [["store", "day"], "row"])
def test_parquet_keeps_its_index_in_every_piece(index, monkeypatch):
    monkeypatch.setattr("xp.io.typed_files._CELLS_PER_PIECE", 12)
    frame = pd.DataFrame({"store": np.arange(20) % 3, "day": np.arange(20) // 3, "x": 0.5})
    stored = frame.set_axis(pd.RangeIndex(100, 140, 2, name="row"))
    stored = stored if index == "row" else frame.set_index(index)
    stored.to_parquet("t.parquet")
    read = xp.read_table(Path("t.parquet"), exact=True).reset_index(drop=True)
    pd.testing.assert_frame_equal(read, stored.reset_index())
