"""Writes docs/benchmarks.md from the recorded rows and each benchmark's own description."""

import ast
import json
import re
import tomllib

from harness import HERE

INTRODUCTION = """\
# Benchmarks

`make bench` runs every benchmark beside its peer and writes this page. It needs the data sets in
`../shared/data` and takes several hours; `python benchmarks/NAME.py` runs one. Peers run in their
own environment, from `benchmarks/peers.txt`. Their predictions for the tables are stored in
`benchmarks/results/peers`, and are made again only if `XP_RERUN_PEERS` is set.

The figures are from two cores of an AMD EPYC with 24 GB of memory, unless a row says otherwise. A
ratio above 1 favours xp. Wall times that are set against a peer's were taken on an idle machine.
Those of lip reading, question pairs and reply ranking were not, and are upper bounds. CPU seconds
vary by about a tenth with the load on the other core. The cause of a miss is under its table.
"""


def section(results):
    script = HERE / f"{results.stem}.py"
    yield f"\n## {results.stem.replace('_', ' ').capitalize()}\n"
    yield f"{ast.get_docstring(ast.parse(script.read_text(encoding='utf-8')))}\n"
    yield "| what | xp | against | ratio | target | |\n|---|---|---|---|---|---|"
    rows = json.loads(results.read_text(encoding="utf-8"))
    for row in rows:
        ratio = "" if row["ratio"] is None else f"{row['ratio']:g}"
        verdict = ("met" if row["met"] else "**missed**") if row["target"] else ""
        cells = [row["what"], row["xp"], row["peer"], ratio, row["target"], verdict]
        yield f"| {' | '.join(cells)} |"
    missed = (row["what"] for row in rows if row["target"] and not row["met"])
    for cause in dict.fromkeys(map(cause_of, missed)):
        yield f"\n**Missed.** {cause.strip()}"


def cause_of(what):
    causes = tomllib.loads((HERE / "causes.toml").read_text(encoding="utf-8"))
    found = (cause for pattern, cause in causes.items() if re.search(pattern, what))
    return next(found, f"{what}: the cause is not known.")


if __name__ == "__main__":
    lines = [line for path in sorted(HERE.glob("results/*.json")) for line in section(path)]
    page = INTRODUCTION + "\n".join(lines) + "\n"
    (HERE.parent / "docs/benchmarks.md").write_text(page, encoding="utf-8")
