import gzip
import json
from pathlib import Path

import pytest

import xp
from support import write
from xp_experiments.knowledge_graph.data import euler, sample
from xp_experiments.knowledge_graph.data.reading import read_graph

FACTS = [
    ("00260881", "NA", "260881"),
    ('"Tiny" Tim', "knows of", "null"),
    ("260881", "NA", 'Zoë "Z'),
]


def lines(facts, separator="\t", end="\n"):
    return "".join(separator.join(fact) + end for fact in facts)


def folder_of(**files):
    for name, text in files.items():
        write(f"data/{name}.txt", text)
    return Path("data")


def read(folder):
    return read_graph(folder, "utf-8-sig", 0.05)


def named(graph, split):
    facts, names = getattr(graph, split), graph.names
    entities, relations = names.entities, names.relations
    columns = entities[facts["head"]], relations[facts["relation"]], entities[facts["tail"]]
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.txt", lines(FACTS).encode()),
        ("train.txt", lines(FACTS, end="\r\n").encode("utf-8-sig")),
        ("train.txt", ("\n" + lines(FACTS, end=" \n\n")).encode()),
        ("train.tsv", ("Head\tRelation\tTail\n" + lines(FACTS)).encode()),
        ("freebase_mtr100_mte100-train.txt", lines(FACTS).rstrip().encode()),
        ("icews_2014_train.txt.gz", gzip.compress(lines(FACTS).encode(), mtime=0)),
        (
            "train.csv",
            '00260881,NA,260881\n"""Tiny"" Tim",knows of,null\n260881,NA,"Zoë ""Z"'.encode(),
        ),
    ],
    ids=["plain", "windows", "blank lines", "header", "freebase", "gzip", "csv"],
)
def test_names_stay_text_however_the_file_is_saved(name, content):
    folder = folder_of(valid="null\tNA\tnew\n")
    (folder / name).write_bytes(content)

    graph = read(folder)

    assert named(graph, "train") == FACTS
    assert named(graph, "valid") == [("null", "NA", "new")]
    assert graph.names.entities[-1] == "new"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train": "a\tr\tb\na\tr\n"}, r"train.txt, line 2"),
        ({"train": "a r\n"}, "separated by tabs"),
        ({"train": "a r b\nNew York r b\n"}, "line 2.*need tabs"),
        ({"train": "a\tr\tb\nb\t\tc\n"}, r"line 2, column 'relation'.* is empty"),
        (
            {"train": "a\tr\tb\t2014-01-01\nb\tr\ta\t2014-01-02\nb\tr\tc\tsoon\n"},
            "line 3.*not a date",
        ),
        ({"train": "a\tr\tb\t2014-01-01\n", "valid": "b\tr\ta\n"}, "valid.txt has no dates"),
        ({"train": "a\tr\tb\n", "valid": "b\tr\t?\n"}, "valid.txt has no true fact"),
        ({"train": "a\tr\tb\n", "valid": "b\tr\ta\n", "test": "?\tr\t?\n"}, "not both"),
        ({"train": "a\tr\tb\n"}, "too few distinct facts"),
        ({"one": "a\tr\tb\n", "two": "a\tr\tb\n"}, "needs train.txt"),
        ({"a_train": "a\tr\tb\n", "b_train": "a\tr\tb\n"}, "more than one train file"),
    ],
)
def test_bad_files_are_refused_by_place_and_cause(files, message):
    with pytest.raises(xp.InputError, match=message):
        read(folder_of(**files))


def test_a_single_file_is_split_without_sharing_a_repeated_fact():
    facts = [(f"e{n}", f"r{n % 3}", f"e{n * 7 % 300}") for n in range(200)]
    graph = read(folder_of(facts=lines(facts * 2), README="not facts"))

    train, valid, test = (named(graph, split) for split in ("train", "valid", "test"))

    assert (len(train), len(valid), len(test)) == (180, 10, 10)
    assert sorted(train + valid + test) == sorted(facts)
    assert test == [facts[line - 1] for line in graph.test.index]
    trained = {name for head, _, tail in train for name in (head, tail)}
    assert set(graph.names.entities[: len(trained)]) == trained


def test_validation_facts_are_cut_from_training_where_there_are_none():
    facts = [(f"e{n}", "r", f"e{n + 1}") for n in range(100)]
    graph = read(folder_of(train=lines(facts), test="e3\tother\tnew\n?\tr\te9\n"))

    assert sorted(named(graph, "train") + named(graph, "valid")) == sorted(facts)
    assert named(graph, "test")[0] == ("e3", "other", "new")
    assert graph.test["head"].iloc[1] < 0


def test_euler_json_has_eulers_form_and_reads_back():
    graph = read(folder_of(train=lines(FACTS), valid="null\tNA\tv\n", test="t\tnew\tv\n"))

    written = json.loads(euler.write(graph, Path("euler")).read_text())
    again = read(Path("euler"))

    assert written["nodes"][-1] == {"id": 6, "type": "test", "weight": 1, "features": []}
    assert [node["type"] for node in written["nodes"]] == ["train"] * 5 + ["valid", "test"]
    feature = {"name": "id", "type": "dense", "value": [2]}
    edge = {"src": 6, "dst": 5, "type": "test", "weight": 1, "features": [feature]}
    assert written["edges"][-1] == edge
    for split in ("train", "valid", "test"):
        assert named(again, split) == named(graph, split)
    for names in Path("euler").glob("*.txt"):
        names.unlink()
    assert named(read(Path("euler")), "test") == [("6", "2", "5")]


def test_euler_json_refuses_dates_and_malformed_edges(project):
    sample.write_sample(project)
    with pytest.raises(xp.InputError, match="no place for dates"):
        euler.write(read(project), Path("out"))
    write("data/graph.json", json.dumps({"edges": [{"src": 1, "dst": 2, "type": "train"}]}))
    with pytest.raises(xp.InputError, match=r"graph.json, edge 1"):
        read(Path("data"))
