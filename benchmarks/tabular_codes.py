"""The table recipes on amazon, whose nine columns are codes that are written as numbers.

Each is `xp run` with its defaults on one thread, and then `xp score`.
"""

import argparse
import tempfile

from harness import DATA, ONE_THREAD, XP, Row, measure, record

TARGET = 0.915
NAMES = ["tabular-catboost", "tabular-lightgbm", "tabular"]


def row(name, folder):
    options, data = {"cwd": folder, "env": ONE_THREAD}, DATA / "amazon"
    run = measure(*XP, "run", name, "--data", data, "--json", **options)
    answers = ["--answers", data / "answers.csv"]
    score = measure(*XP, "score", run.json["run_id"], *answers, "--json", **options).json["score"]
    found = f"{score:.4f} (cross-validated {run.json['score']:.4f}) in {run.cpu:.0f} CPU s"
    return Row(f"amazon, test AUC of {name}", found, "", None, f"≥ {TARGET}", score >= TARGET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            record("tabular_codes", [row(name, folder)])
