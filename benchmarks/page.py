"""Writes docs/benchmarks.md from the recorded rows and each benchmark's own description.

With the argument `peers` or `limits`, it first runs the benchmarks of that part of page.toml.
"""

import ast
import json
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

from harness import HERE

PAGE = tomllib.loads((HERE / "page.toml").read_text(encoding="utf-8"))
PARTS = {"peers": "Beside peers", "limits": "Against targets and limits"}
HEADER = "| what | xp | against | ratio | target | |\n|---|---|---|---|---|---|"


def rows_of(name):
    return json.loads((HERE / "results" / f"{name}.json").read_text(encoding="utf-8"))


def line(row, what=None):
    ratio = "" if row["ratio"] is None else f"{row['ratio']:g}"
    verdict = ("met" if row["met"] else "**missed**") if row["target"] else ""
    cells = [what or row["what"], row["xp"], row["peer"], ratio, row["target"], verdict]
    return f"| {' | '.join(cells)} |"


def headlines():
    yield f"# Benchmarks\n\n{HEADER}"
    for what, (name, pattern) in PAGE["headlines"].items():
        (row,) = (each for each in rows_of(name) if re.search(pattern, each["what"]))
        yield line(row, what)
    yield f"\n{PAGE['introduction'].strip()}"


def section(name, title):
    script = ast.parse((HERE / f"{name}.py").read_text(encoding="utf-8"))
    yield f"\n### {title}\n\n{ast.get_docstring(script)}\n\n{HEADER}"
    yield from map(line, rows := rows_of(name))
    missed = (row["what"] for row in rows if row["target"] and not row["met"])
    for cause in dict.fromkeys(map(cause_of, missed)):
        yield f"\n**Missed.** {cause.strip()}"


def cause_of(what):
    found = (cause for pattern, cause in PAGE["causes"].items() if re.search(pattern, what))
    return next(found, f"{what}: the cause is not known.")


def lines():
    yield from headlines()
    for part, heading in PARTS.items():
        yield f"\n## {heading}"
        for name, title in PAGE[part].items():
            yield from section(name, title)


def has_run(name):
    """Its rows replace all the former ones, unless it fails."""
    path = HERE / "results" / f"{name}.json"
    former = path.read_bytes()
    path.unlink()
    failed = True
    try:
        failed = subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode
    finally:
        if failed:
            path.write_bytes(former)
    return not failed


def failures_among(names):
    paired = [name for name in PAGE["in_pairs"] if name in names]
    with ThreadPoolExecutor(2) as pool:
        ran = dict(zip(paired, pool.map(has_run, paired), strict=True))
    ran |= {name: has_run(name) for name in names if name not in paired}
    return [name for name in names if not ran[name]]


if __name__ == "__main__":
    failed = failures_among([name for part in sys.argv[1:] for name in PAGE[part]])
    (HERE.parent / "docs/benchmarks.md").write_text("\n".join(lines()) + "\n", encoding="utf-8")
    sys.exit(f"These failed, and keep their former rows: {', '.join(failed)}." if failed else 0)
