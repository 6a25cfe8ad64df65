"""The experiments from end to end, on the generated sample."""

import shutil

import numpy as np
import pandas as pd
import pytest

import xp
from support import write
from xp.api.references import load_predictor
from xp.core.context import using
from xp.tracking.store import open_store
from xp_experiments.question_pairs.features.embedded import Embedded, EmbeddedPairs
from xp_experiments.question_pairs.features.encoded import Encoded
from xp_experiments.question_pairs.task import QuestionPairs

CHANCE = np.log(2)


@pytest.fixture
def folder(project):
    (project / "data").mkdir()
    QuestionPairs().write_sample(project / "data")
    return project / "data"


def run(name, folder, preset=None, **settings):
    return xp.run(name, data=folder, preset=preset, settings=settings | {"folds": 2})


def predictor_of(result):
    with open_store() as store:
        return load_predictor(store, result.run_id)


@pytest.mark.parametrize(("preset", "epochs"), [(None, 6), ("original", 1)])
def test_the_blend_scores_new_pairs_alike_in_either_order_and_in_any_company(
    folder, preset, epochs
):
    result = run("question-pairs", folder, preset, epochs=epochs)
    test_score = xp.score(result.run_id, folder / "answers.csv").score
    shutil.rmtree(folder)
    predictor = predictor_of(result)
    raw = predictor.example.assign(words2="W00001 unheard", chars2="L0001 u n")
    raw.iloc[0] = "never seen " * 50
    swapped = raw.set_axis(["words2", "chars2", "words1", "chars1"], axis=1)

    together = predictor.predict_raw(raw)

    assert test_score < result.score < 0.85 * CHANCE
    assert ((together > 0) & (together < 1)).all()
    np.testing.assert_allclose(predictor.predict_raw(swapped), together, atol=1e-5)
    np.testing.assert_allclose(predictor.predict_raw(raw[3:4]), together[3:4], atol=1e-5)


def test_shuffled_labels_score_at_chance(folder):
    train = pd.read_csv(folder / "train.csv")
    train["label"] = np.random.default_rng(0).permutation(train["label"])
    train.to_csv(folder / "train.csv", index=False)

    assert run("question-pairs", folder, "quick").score == pytest.approx(CHANCE, abs=0.02)


def test_the_graph_can_be_switched_off_piece_by_piece(folder):
    switches = ["augmentation", "post_processing", "label_graph", "co_occurrence"]

    scores = [
        run("question-pairs-lightgbm", folder, **dict.fromkeys(switches[:count], False)).score
        for count in range(5)
    ]

    assert len(set(scores)) == 5
    assert max(scores) < CHANCE


def test_folds_share_no_question_where_the_test_file_shares_none_with_training(project):
    """Each triangle has one label and random words: only the graph could tell that label."""
    rng, lines = np.random.default_rng(0), []
    for triangle in range(150):
        a, b, c = (" ".join(map(str, rng.integers(1000, size=4))) for _ in range(3))
        lines += [f"{one},{other},{triangle % 2}" for one, other in [(a, b), (b, c), (c, a)]]
    for name, part in [("train", lines[:360]), ("test", lines[360:])]:
        write(f"data/{name}.csv", "\n".join(["question1,question2,is_duplicate", *part]))

    flattered = run("question-pairs-lightgbm", project / "data", new_questions=False)
    honest = run("question-pairs-lightgbm", project / "data")

    assert flattered.score < CHANCE - 0.1
    assert honest.score > xp.score(honest.run_id, "data/test.csv").score - 0.02
    assert "label graph is left out" in " ".join(honest.notes)


def test_new_questions_are_scored_as_new_even_where_all_pairs_are_connected(project):
    rng = np.random.default_rng(0)
    pairs, is_loud = rng.integers(150, size=(1500, 2)), rng.random(150) < 0.3
    lines = [f"ask w{a},ask w{b},{int(is_loud[a] or is_loud[b])}" for a, b in pairs if a != b]
    write("data/train.csv", "\n".join(["question1,question2,is_duplicate", *lines]))

    flattered, honest = (
        run("question-pairs-lightgbm", project / "data", new_questions=are_new)
        for are_new in (False, True)
    )

    assert flattered.score < 0.3 and honest.score > CHANCE - 0.05


def test_a_few_raw_pairs_train_and_another_folder_is_predicted(project):
    lines = [f"How is {i}?,{'How goes' if i % 2 else 'Who ate'} {i}?,{i % 2}" for i in range(12)]
    write("data/train.csv", "\n".join(["question1,question2,is_duplicate", *lines]))
    write("new/test.csv", "question1,question2\nПривет,?\nสวัสดี,How is 3?\n")

    result = run("question-pairs", project / "data", "quick")
    predicted = pd.read_csv(xp.predict(result.run_id, "new", "out.csv").submission)

    assert predicted["y_pre"].between(0, 1, inclusive="neither").tolist() == [True, True]


def test_a_registered_model_takes_qids_or_tokens_and_names_an_unknown_qid(folder, monkeypatch):
    import mlflow.pyfunc

    xp.register_model(run("question-pairs-lightgbm", folder).run_id, "pairs")
    pairs = pd.read_csv(folder / "test.csv")[:3]
    questions = pd.read_csv(folder / "question.csv", index_col="qid")
    sides = [questions.loc[pairs[f"q{i}"]].add_suffix(i).reset_index(drop=True) for i in "12"]
    shutil.rmtree(folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder.parent / 'mlflow.db'}")
    model = mlflow.pyfunc.load_model("models:/pairs/1")

    pd.testing.assert_frame_equal(model.predict(pairs), model.predict(pd.concat(sides, axis=1)))
    with pytest.raises(Exception, match="column 'q2': 'Q9' is not a qid"):
        model.predict(pairs.assign(q2="Q9"))


def test_an_embedding_file_gives_the_vectors_and_an_unknown_token_gets_zeros(folder):
    write(folder / "word_embed.txt", "W00001 1 2\nunasked 3 4\n")
    data = QuestionPairs().read(folder)
    with using(resources=data.resources):
        fitted = Embedded("words", length=3).fit(data.rows)
    new = fitted.transform(pd.DataFrame({"words1": ["unasked new W00001 cut"], "words2": ["new"]}))

    both = EmbeddedPairs.concatenate([fitted.transform(data.rows[:2]), new])[np.array([2])]

    found = both.vectors[both.first.flat()] * fitted.scale_
    np.testing.assert_allclose(found, [[3, 4], [0, 0], [1, 2]], rtol=1e-5)


def test_an_encoder_gives_the_cosine_of_known_and_new_questions_alike():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["How do I reset my password?", "I forgot my password", "Where do penguins live?"]
    pairs = pd.DataFrame({"question1": texts[0], "question2": texts[1:], "chars1": "h o w"})

    fitted = Encoded(name, axes=2).fit(pairs[:1])

    vectors = fitted.encoder_.encode(texts)
    cosines = fitted.transform(pairs)["encoder_cosine"]
    np.testing.assert_allclose(cosines, vectors[1:] @ vectors[0], atol=1e-3)
    assert Encoded().fit_transform(pairs) is None
