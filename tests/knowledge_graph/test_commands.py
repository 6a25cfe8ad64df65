import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import all_runs, artifact, write
from xp.api.references import load_predictor
from xp.tracking.store import open_store
from xp_experiments.knowledge_graph.data import export, sample

SMALL = {"epochs": 6, "dimensions": 16}


@pytest.fixture
def data(project):
    (project / "data").mkdir()
    sample.write_sample(project / "data")
    return project / "data"


def test_a_stored_model_answers_questions_by_name(data):
    result = xp.run("kg-tntcomplex", data, settings=SMALL)
    with open_store() as store:
        predictor = load_predictor(store, result.run_id)
    head, relation, tail, date = (data / "test.txt").read_text().splitlines()[0].split("\t")
    asked = pd.DataFrame({"head": ["?", head], "relation": relation, "tail": [tail, "?"]})
    asked = asked.assign(date=date).set_axis([7, 7])

    answers = predictor.task.present(predictor.predict_raw(asked))

    submitted = [line.split("\t")[2:] for line in result.submission.read_text().splitlines()]
    assert answers.filter(like="entity").to_numpy().tolist() == submitted[:2]
    assert (np.diff(answers.filter(like="score")) <= 0).all()
    for wrong, message in [
        (asked.assign(relation="adores"), "'adores' is not in the graph"),
        (asked.assign(head=head, tail=tail), r"must be \?"),
        (asked.drop(columns="date"), "Unknown column 'date'"),
    ]:
        with pytest.raises(xp.InputError, match=message):
            predictor.predict_raw(wrong)


def test_exported_vectors_give_the_runs_scores(data):
    result = xp.run("kg-transe", data, preset="original", settings=SMALL)
    entities, relations = (
        pd.DataFrame(table["vectors"], index=table["names"])
        for name in ("entities", "relations")
        for table in [np.load(artifact(result.run_id, f"embeddings/{name}.npz"))]
    )
    head, relation, *_ = (data / "test.txt").read_text().split("\t")
    best = result.submission.read_text().splitlines()[1].split("\t")[2:]

    distances = (entities - entities.loc[head] - relations.loc[relation]).abs().sum(axis=1)

    assert distances[best].is_monotonic_increasing
    assert distances[best[0]] <= distances.nsmallest(5).max()


def test_the_word2vec_file_keeps_names_apart():
    vectors = np.arange(6, dtype=np.float32).reshape(3, 2)

    export.write([("entities", ["a b", "a_b", "é"], vectors)], Path("out"))

    words = ["a_b_", "a_b", "é"]
    records = (
        f"{word} ".encode() + row.tobytes() for word, row in zip(words, vectors, strict=True)
    )
    assert Path("out/entities.bin").read_bytes() == b"3 2\n" + b"\n".join(records) + b"\n"


def test_prediction_keeps_lines_with_new_names(data):
    result = xp.run("kg-ttranse", data, settings=SMALL)
    write(
        "new/test.txt", "nobody\tmeets\t?\t2030-01-01\n?\tadores\tperson 0 of town 0\t2024-03-02\n"
    )

    predicted = xp.predict(result.run_id, "new", "out.txt")

    lines = [line.split("\t") for line in Path("out.txt").read_text().splitlines()]
    assert [(*line[:2], len(line)) for line in lines] == [("1", "tail", 12), ("2", "head", 12)]
    assert "2 lines" in predicted.notes[0]


def test_a_blend_with_one_weight_ranks_as_that_member(data):
    settings = {"epochs": 2, "dimensions": 8}
    alone = xp.run("kg-recurrence", data, settings={"epochs": 2})
    fixed = {"blender": "weights", "blender.weights": [0, 1]}

    same = xp.run("kg-temporal", data, settings=settings | fixed)
    learnt = xp.run("kg-temporal", data, settings=settings)

    assert same.score == pytest.approx(alone.score, abs=1e-3)
    assert same.extra["test"] == pytest.approx(alone.extra["test"], abs=1e-3)
    assert learnt.score > learnt.extra["best_member"]["score"] - 0.02


@pytest.mark.parametrize("verb", [["run"], ["tune", "--trials", "1"]], ids=["run", "tune"])
def test_two_processes_make_one_run_as_good_as_one_process(data, verb):
    alone = xp.run("kg-transh", data, settings=SMALL)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--standalone", "--local-addr", "127.0.0.1", "--rdzv-endpoint", "127.0.0.1:0"]
    command = ["-m", "xp", *verb, "kg-transh", "--data", data, "--json"]
    settings = [part for key, value in SMALL.items() for part in ("--set", f"{key}={value}")]

    done = subprocess.run(
        [*torchrun, *loopback, *command, *settings],
        capture_output=True,
        text=True,
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
    )

    assert done.returncode == 0, done.stderr
    together = json.loads(done.stdout)
    assert together["computed"]
    assert together["score"] == pytest.approx(alone.score, abs=0.04)
    assert (
        len(all_runs("tags.`xp.metric` = 'mrr'")) == len(list(Path("submissions").iterdir())) == 2
    )


def test_runs_are_checked_tuned_compared_and_blended_like_any_others(data):
    tuned = xp.tune("kg-transe", data, settings=SMALL, trials=2)
    other = xp.run("kg-complex", data, settings=SMALL)

    blended = xp.blend(tuned.run_id, other.run_id)

    assert blended.extra["test"]["mrr"] > 0.2
    ranks = [
        pd.read_parquet(artifact(each.run_id, "predictions/out_of_fold.parquet"))["predicted rank"]
        for each in (tuned, other)
    ]
    (difference,) = xp.compare(tuned.run_id, other.run_id).differences
    assert difference.correlation == pytest.approx((1 / ranks[0]).corr(1 / ranks[1]))
    assert xp.check("kg-complex", data).status == "pass"
    assert xp.check("kg-complex", data, submission=blended.submission).status == "pass"
