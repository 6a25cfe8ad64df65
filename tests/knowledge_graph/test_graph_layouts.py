"""Which column is which, in the layouts that graphs are published in."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import advised, write
from xp.core.context import Report, using
from xp_experiments.knowledge_graph.__main__ import to_euler
from xp_experiments.knowledge_graph.task import KnowledgeGraph

TRIPLE = ["head", "relation", "tail"]


def ring(entity="e{}", relation="r{}", entities=60, relations=3):
    """Each relation leads to two neighbours of its own."""
    facts = [
        (entity.format(head), relation.format(r), entity.format((head + 5 * r + step) % entities))
        for head in range(entities)
        for r in range(relations)
        for step in (1, 2)
    ]
    return pd.DataFrame(facts, columns=TRIPLE).sample(frac=1, random_state=0)


def splits(facts):
    return {"train": facts[60:], "valid": facts[:30], "test": facts[30:60]}


def save(facts, name="{}.txt", **options):
    for split, rows in splits(facts).items():
        path = write(Path("data", name.format(split)), "")
        rows.to_csv(path, **{"sep": "\t", "header": False, "index": False} | options)


def read(task=None):
    """The facts of all splits as text, in the order of `ring`, and the run's notes."""
    task = task or KnowledgeGraph()
    with using(report=Report()) as context:
        task.read(Path("data"))
    facts = task.target_.names.decode(task.target_.facts)
    return pd.concat([facts[-60:], facts[:-60]]), " ".join(context.report.notes)


def assert_same(found, facts):
    assert found.to_numpy().tolist() == facts.astype(str).to_numpy().tolist()


def numbers(kind, count=360):
    rng = np.random.default_rng(0)
    return {
        "confidence": rng.random(count).round(3),
        "rating": rng.integers(1, 6, count),
        "count": rng.geometric(0.3, count),
        "score": rng.integers(150, 999, count),
        "year": rng.integers(1990, 2020, count),
        "step": rng.integers(0, 40, count),
        "source": rng.choice(["wiki", "news"], count),
    }[kind]


@pytest.mark.parametrize(
    "header",
    [
        ["tail", "head", "relation"],
        ["Object", "Subject", "Predicate"],
        ["target_id", "source_id", "edge_type"],
        ["t", "h", "r"],
        ["node2", "node1", "label"],
    ],
)
def test_columns_are_taken_by_their_header(header):
    save(ring()[["tail", "head", "relation"]], header=header)
    assert_same(read()[0], ring())


def test_each_file_is_read_by_its_own_header():
    save(ring(), header=True)
    splits(ring())["test"][TRIPLE[::-1]].to_csv("data/test.txt", sep="\t", index=False)
    splits(ring())["valid"].to_csv("data/valid.txt", sep="\t", index=False, header=False)
    assert_same(read()[0], ring())


def test_a_header_in_other_words_is_no_fact():
    save(ring(), header=["Kopf", "Beziehung", "Ende"])
    assert_same(read()[0], ring())


@pytest.mark.parametrize("header", [True, False, ["0", "1", "2"]])
@pytest.mark.parametrize("names", [("e{}", "r{}"), ("{}", "{}")])
def test_a_saved_index_is_skipped(header, names):
    save(ring(*names), "{}.tsv", index=True, header=header)
    assert_same(read()[0], ring(*names))


@pytest.mark.parametrize(
    "order", [TRIPLE, ["head", "tail", "relation"], ["relation", "head", "tail"]]
)
@pytest.mark.parametrize("names", [("e{}", "r{}"), ("{}", "{}")])
def test_an_unnamed_order_is_checked_against_the_values(order, names):
    save(ring(*names)[order])

    facts, notes = read()

    assert_same(facts, ring(*names))
    assert "60 entities, 3 relations and no times: 300 training, 30 validation" in notes
    assert (f"is read as {', '.join(order)}" in notes) == (order != TRIPLE)


def test_a_graph_may_have_more_relations_than_entities():
    save(facts := ring(entities=7, relations=30))
    assert_same(read()[0], facts)


def test_an_order_with_one_sign_against_it_is_refused_with_both_options():
    facts = ring().assign(tail=lambda facts: "item " + facts["tail"])
    save(facts[["head", "tail", "relation"]])

    usual, other = advised(read, "kg-complex")

    assert_same(read(other.task)[0], facts)
    assert_same(read(usual.task)[0], facts[["head", "tail", "relation"]])


def test_the_converter_takes_the_same_advice():
    save(ring().assign(rating=numbers("rating")))

    to_euler(Path("data"), Path("euler"), settings=["columns=head,relation,tail,skip"])

    assert len(json.loads(Path("euler/graph.json").read_text())["edges"]) == 360


def test_a_test_file_in_another_order_is_refused():
    save(ring("{}", "{}"))
    splits(ring("{}", "{}"))["test"][["head", "tail", "relation"]].to_csv(
        "data/test.txt", sep="\t", index=False, header=False
    )
    with pytest.raises(xp.InputError, match=r"relations in .*test.txt are not in the training"):
        read()


def test_a_test_file_with_heads_and_tails_swapped_is_refused():
    facts = ring().assign(tail=lambda facts: facts["relation"] + " item " + facts["tail"].str[-1])
    facts.iloc[-40:] = ring()[-40:].assign(relation="back", head=facts["tail"][-40:])
    facts.iloc[30:60] = facts.iloc[30:60, ::-1].to_numpy()
    save(facts)

    (recipe,) = advised(read, "kg-complex")

    assert_same(read(recipe.task)[0], facts)


def test_a_first_fact_whose_names_never_come_again_is_no_header():
    facts = ring()
    facts.iloc[60] = ["Kopf", "Beziehung", "Ende"]
    save(facts)
    assert_same(read()[0], facts)


@pytest.mark.parametrize("kind", ["year", "step"])
def test_a_fourth_column_of_times_is_read(kind):
    save(facts := ring().assign(date=numbers(kind)))
    found, notes = read()
    assert_same(found, facts)
    assert f"{facts['date'].nunique()} times" in notes


@pytest.mark.parametrize(("kind", "header"), [("confidence", False), ("year", [*TRIPLE, "weight"])])
def test_a_confidence_or_a_column_of_another_name_is_no_time(kind, header):
    save(ring().assign(extra=numbers(kind)), header=header)
    found, notes = read()
    assert_same(found, ring())
    assert "is not part of the facts" in notes


@pytest.mark.parametrize("kind", ["rating", "count", "score", "source"])
def test_a_fourth_column_with_two_readings_is_refused_with_the_options(kind):
    save(facts := ring().assign(extra=numbers(kind)))

    without, *as_time = advised(read, "kg-complex")

    assert_same(read(without.task)[0], ring())
    assert len(as_time) == (kind != "source")
    for recipe in as_time:
        assert_same(read(recipe.task)[0], facts)


def test_false_and_partial_facts_are_left_out_and_counted():
    save(ring())
    for split in ("valid", "test"):
        true = splits(ring())[split].assign(truth=1)
        both = pd.concat([true, true.assign(tail="e0", truth=-1)]).sort_index(kind="stable")
        both.loc[true.index].to_csv(f"data/{split}.txt", sep="\t", index=False, header=False)
    with Path("data/train.txt").open("a") as file:
        file.write("e1\tr1\t\n?\tr1\te2\n\t\t\n")

    found, notes = read()

    assert_same(found, ring())
    assert "valid.txt: left out 30 lines that are not marked true" in notes
    assert "train.txt: left out 2 lines without a head or a tail" in notes


def test_openkes_layout_is_head_tail_relation_under_a_count():
    facts = ring("{}", "{}", entities=12, relations=12)
    for split, rows in splits(facts).items():
        lines = "".join(f"{head} {tail} {relation}\n" for head, relation, tail in rows.to_numpy())
        write(f"data/{split}2id.txt", f"{len(rows)}\n{lines}")
    for other in ("entity2id", "relation2id", "type_constrain", "test2id_all", "1-n"):
        write(f"data/{other}.txt", "1\nname\t0\n")
    assert_same(read()[0], facts)

    write("data/test2id.txt", "31\n0 1 2\n")
    with pytest.raises(xp.InputError, match="the count 31, but has 1 facts"):
        read()


def test_re_nets_layout_has_hours_and_a_column_of_zeros():
    facts = ring("{}", "{}").assign(date=np.roll(np.arange(360) // 60 * 24, 60))
    save(facts.assign(zero=0))
    write("data/stat.txt", "60\t3\t0\n")
    assert_same(read()[0], facts)


@pytest.mark.parametrize("name", ["{}.txt", "{}.nt"])
def test_n_triples_keep_their_terms(name):
    facts = ring("<http://x.org/a,b#{}>", "<urn:r:{}>")
    facts.iloc[-3:, 2] = ['"a \\"b\\" ."@en-GB', '"1"^^<urn:int>', "_:b0"]
    for split, rows in splits(facts).items():
        lines = "".join(f"{' '.join(fact)} .\n" for fact in rows.to_numpy())
        write(Path("data", name.format(split)), f"# a comment\n{lines}")
    assert_same(read()[0], facts)

    write(Path("data", name.format("test")), "<a> <b> <c> .\n<a> <b> ;\n")
    with pytest.raises(xp.InputError, match="line 2 is not N-Triples"):
        read()


def test_facts_may_have_a_start_and_an_end_with_unknown_digits():
    spans = [
        ("1952-##-##", "1960-03-##", "1952-01-01", "1960-03-01"),
        ("-405-##-##", "####-##-##", "-405-01-01", "-405-01-01"),
        ("19##-##-##", "2001-05-17", "2001-05-17", "2001-05-17"),
        ("812-02-03", "", "0812-02-03", "0812-02-03"),
        ("####-##-##", "####-##-##", "-405-01-01", "2001-05-17"),
    ]
    times = np.tile(spans, (72, 1))
    save(ring().assign(start=times[:, 0], end=times[:, 1]))
    task = KnowledgeGraph()

    assert_same(read(task)[0], ring().assign(date=times[:, 2], end=times[:, 3]))
    rows = task.read_test(Path("data")).rows
    np.testing.assert_array_equal(task.parse(task.raw_example(rows)).iloc[:, :5], rows.iloc[:, :5])


@pytest.mark.parametrize("form", ["xlsx", "jsonl", "parquet", "zip", "spaces"])
def test_other_containers_hold_the_same_facts(form):
    Path("data").mkdir()
    for split, rows in splits(ring()).items():
        path = Path(f"data/{split}.{form}")
        if form == "xlsx":
            rows.to_excel(path, index=False, header=False)
        elif form == "jsonl":
            rows[TRIPLE[::-1]].to_json(path, orient="records", lines=True)
        elif form == "parquet":
            rows.to_parquet(path)
        elif form == "zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(f"{split}.csv", rows.to_csv(index=False))
        else:
            rows.to_csv(path.with_suffix(".txt"), sep=" ", index=False, header=False)
    assert_same(read()[0], ring())


@pytest.mark.parametrize("split", ["valid", "test"])
@pytest.mark.parametrize("text", ["", "\n", "head\trelation\ttail\n"])
def test_an_empty_split_is_refused(split, text):
    save(ring())
    Path(f"data/{split}.txt").write_text(text)
    with pytest.raises(xp.InputError, match=f"{split}.txt has no (rows|facts)"):
        read()


def test_new_facts_are_read_as_the_training_facts_were():
    save(ring()[["head", "tail", "relation"]])
    data = (task := KnowledgeGraph()).read(Path("data"))
    new = write("new.txt", "e1\te2\tr0\nnobody\te2\tr0\ne3\te4\tr1\n")

    of_file, of_folder = task.read_labelled(new), task.read_labelled(Path("data"))

    pd.testing.assert_frame_equal(
        of_folder.rows, data.rows[data.folds == 0], check_index_type=False
    )
    facts = task.row_identity(of_file.rows).to_numpy().tolist()
    assert facts == [["e1", "r0", "e2"]] * 2 + [["e3", "r1", "e4"]] * 2
    assert of_file.groups.tolist() == [0, 0, 2, 2]
    assert len(task.read_test(new).rows) == 6
