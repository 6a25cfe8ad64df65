"""Whatever the ids and the order of the test file, each row gets its own prediction."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, strategies as st

from support import write
from xp_experiments.knowledge_graph.task import KnowledgeGraph
from xp_experiments.lipreading.slots import Slots
from xp_experiments.lipreading.task import CodeClips
from xp_experiments.question_pairs.task import QuestionPairs
from xp_experiments.reply_ranking.task import ReplyRanking

names = st.text('07aN,;"é$', min_size=1, max_size=4).map("n{}n".format)
ids = st.lists(names, min_size=2, max_size=6, unique=True)
seeds = st.integers(0, 1000)


def read(task, files):
    shutil.rmtree("data", ignore_errors=True)
    for name, text in files.items():
        write(f"data/{name}", text)
    return task.read(Path("data")).test


def written(task, layout, predictions, **dialect):
    task.write_submission(layout, predictions, Path("out"))
    with Path("out").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))


@given(ids=ids, seed=seeds)
def test_each_pair_gets_its_probability_in_the_samples_order(ids, seed):
    rng, task = np.random.default_rng(seed), QuestionPairs()
    shares, order = pd.Series(rng.random(len(ids)), ids), rng.permutation(ids).tolist()
    pairs = pd.DataFrame({"test_id": ids, "question1": "why", "question2": "how"})
    sample = pd.DataFrame({"test_id": order, "is_duplicate": 0})
    test = read(
        task,
        {
            "train.csv": "question1,question2,is_duplicate\na,b,0\nc,c d,1\n",
            "test.csv": pairs.to_csv(index=False),
            "sample_submission.csv": sample.to_csv(index=False),
        },
    )

    _, *rows = written(task, test.layout, shares[test.layout.index].to_numpy()[:, None])

    assert [(name, float(share)) for name, share in rows] == list(shares[order].items())


@given(
    contexts=st.lists(st.integers(0, 999), min_size=1, max_size=4, unique=True), ids=ids, seed=seeds
)
def test_replies_are_listed_by_context_and_then_best_first(contexts, ids, seed):
    rng, task = np.random.default_rng(seed), ReplyRanking()
    scores = {(context, reply): rng.random() for context in contexts for reply in ids}
    lines = [f"{context}\tа\tб\tв\t{reply}\tда\n" for context, reply in scores]
    train = "1\tа\tб\tв\t0\tда\tgood\t1\n1\tа\tб\tв\t1\tнет\tbad\t1\n"
    test = read(task, {"train.tsv": train, "final.tsv": "".join(rng.permutation(lines))})
    predictions = [[scores[int(context), reply]] for context, reply in test.layout.to_numpy()]

    rows = written(task, test.layout, np.array(predictions), delimiter="\t", quotechar=None)

    expected = sorted(scores, key=lambda key: (key[0], -scores[key]))
    assert [(int(context), reply) for context, reply in rows] == expected


@given(ids=ids, seed=seeds)
def test_each_clip_gets_its_code_with_its_leading_zeros(ids, seed):
    task, digits = CodeClips(), np.random.default_rng(seed).integers(3, size=(len(ids), 2))
    task.target_ = Slots(2, ["0", "1", "2"])

    rows = written(task, pd.DataFrame(index=ids), np.eye(3)[digits].reshape(len(ids), -1))

    assert rows == [[name, f"{a}{b}"] for name, (a, b) in zip(ids, digits, strict=True)]


@given(entities=ids, seed=seeds)
def test_a_query_lists_the_best_entities_that_are_no_known_answer(entities, seed):
    task, (first, second, *_) = KnowledgeGraph(), entities
    merit = pd.Series(np.random.default_rng(seed).random(len(entities)), entities)
    train = "".join(f"{name}\tis\t{name}\n" for name in entities)
    facts = {"valid.txt": f"{first}\tlikes\t{first}\n", "test.txt": f"{first}\tlikes\t{second}\n"}
    test = read(task, facts | {"train.txt": train})
    scores = merit[task.target_.names.entities].to_numpy(np.float32)
    kept = task.target_.keep(lambda rows: np.tile(scores, (len(rows), 1)), test.rows)

    rows = written(task, test.layout, kept, delimiter="\t", quotechar=None)

    best = merit.sort_values(ascending=False).index
    assert rows == [["1", "head", *best], ["1", "tail", *best.drop(first)]]
