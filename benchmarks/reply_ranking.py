"""Reply ranking on the shared fifth of the contest's data: the default against `original`.

Each recipe is one whole `xp run reply-ranking` with the corpus, on the same five folds, on one
thread and from an empty cache. Its time is that process's CPU seconds. Differences are paired by
context, as `xp compare` gives them.
"""

import tempfile
from contextlib import chdir
from dataclasses import replace

import pandas as pd

from harness import DATA, ONE_THREAD, STORED, XP, Row, is_wanted, measure, record
from xp.api.references import load_outcome
from xp.results.comparison import difference
from xp.tracking.store import open_store

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ORIGINAL = STORED / "reply-ranking-original.parquet"


def run(*options):
    """Its outcome and CPU seconds."""
    inputs = ["--data", DATA / "yandex2018", "--set", f"corpus={DATA}/ru_dialogues/dialogues.txt"]
    ran = measure(*XP, "run", "reply-ranking", *inputs, *options, "--json", env=ONE_THREAD)
    with open_store() as store:
        return load_outcome(store, store.get(ran.json["run_id"])), ran.cpu


def keep(outcome, cpu):
    columns = {"predicted": outcome.out_of_fold[:, 0].astype("float32"), "fold": outcome.folds}
    frame = pd.DataFrame(columns)
    frame.attrs["cpu"] = cpu
    frame.to_parquet(ORIGINAL, compression="zstd")


def against(original, other):
    """The paired difference, and its text with the 95% interval."""
    found = difference(original, other)
    gap, (low, high) = found.difference, found.interval
    return gap, f"{other.score:,.0f} ({gap:+,.0f}, 95% interval {low:+,.0f} to {high:+,.0f})"


def rows():
    default, cpu = run()
    stored = pd.read_parquet(ORIGINAL)
    assert (stored["fold"] == default.folds).all(), "The folds have changed: rerun the peers."
    original = replace(default, out_of_fold=stored[["predicted"]].to_numpy())
    baseline = f"original {original.score:,.0f}"
    gap, text = against(original, default)
    is_good = default.score >= 87_300 and gap >= 0
    yield Row("Reply ranking: NDCG", text, baseline, None, "87,300, and no worse", is_good)
    speed = stored.attrs["cpu"] / cpu
    times = f"{cpu:,.0f} s", f"original {stored.attrs['cpu']:,.0f} s"
    yield Row("Reply ranking: CPU seconds on one thread", *times, speed, "4x", speed >= 4)
    gap, text = against(original, run("--set", f"encoder={ENCODER}")[0])
    yield Row("Reply ranking: NDCG with the encoder", text, baseline, None, "+500", gap >= 500)


if __name__ == "__main__":
    if is_wanted(ORIGINAL):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            keep(*run("--preset", "original"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        record("reply_ranking", list(rows()))
