import pickle
from pathlib import Path

import fasttext
import numpy as np
import pytest

import xp

ANIMALS, TOOLS = ["кошка", "собака", "лошадь", "cow"], ["молоток", "отвёртка", "пила", "awl"]


def sentences(count=400):
    rng = np.random.default_rng(0)
    return [list(rng.choice(ANIMALS if number % 2 else TOOLS, 6)) for number in range(count)]


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    (folder / "text").write_text("\n".join(map(" ".join, sentences())), encoding="utf-8")
    settings = {"dim": 8, "minn": 1, "maxn": 5, "bucket": 500, "t": 1, "thread": 1, "verbose": 0}
    fasttext.train_unsupervised(str(folder / "text"), **settings).save_model(str(folder / "m.bin"))
    return folder / "m.bin"


def load(text):
    Path("v.vec").write_bytes(text.encode())
    return xp.WordVectors.load("v.vec")


def test_a_binary_model_gives_fasttexts_own_vectors_after_its_file_is_gone(binary):
    tokens = ["кошка", "кошками", "cows", "я", "猫😀", "кошка"]
    model = fasttext.load_model(str(binary))
    expected = [model.get_input_matrix()[model.get_subwords(t)[1]].mean(axis=0) for t in tokens]
    Path("copy.bin").write_bytes(binary.read_bytes())
    stored = pickle.dumps(xp.WordVectors.load("copy.bin"))
    Path("copy.bin").unlink()

    found = pickle.loads(stored).words(tokens)

    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("kept", "problem"), [(slice(100), "cut short"), (slice(4, None), "not a")]
)
def test_a_broken_binary_is_refused(binary, kept, problem):
    Path("broken.bin").write_bytes(binary.read_bytes()[kept])
    with pytest.raises(xp.InputError, match=problem):
        xp.WordVectors.load("broken.bin")


@pytest.mark.parametrize(
    "text",
    [
        "2 2\n007 1 2 \na\u00a0b 3 4 \n",
        "007 1 2\na\u00a0b 3 4\n007 9 9",
        "\ufeff007\t1.0\t2e0\r\n\r\na\u00a0b  3  4\r\n",
    ],
)
def test_text_with_or_without_counts(text):
    vectors = load(text)
    assert (vectors.size, len(vectors), "007" in vectors) == (2, 2, True)
    assert vectors.words(["a\u00a0b", "7", "007"]).tolist() == [[3, 4], [0, 0], [1, 2]]
    assert vectors.words([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a 1 2\nb 1\n", "line 2: 'b' has 1 numbers where 2"),
        ("a 1 2\n\nb 1 x\n", "line 3: .*'x'"),
        ("a 1 nan\n", "line 1: .* not finite"),
        ("a,1,2\n", "line 1: .* parted by spaces"),
        ("3 2\na 1 2\n", "has 1 word vectors, but its first line promises 3"),
        ("", "has 0 word vectors"),
    ],
)
def test_bad_text_names_its_place(text, problem):
    with pytest.raises(xp.InputError, match=problem):
        load(text)


def test_training_repeats_and_brings_words_of_one_topic_together():
    first, again = (xp.WordVectors.train(iter(sentences(3000)), size=8, epochs=20) for _ in "12")
    tokens = [*ANIMALS, *TOOLS, "лошадью"]
    np.testing.assert_array_equal(first.words(tokens), again.words(tokens))
    units = first.words(tokens) / np.linalg.norm(first.words(tokens), axis=1, keepdims=True)
    assert (units[:4] @ units[0]).min() > (units[4:8] @ units[0]).max()
    assert len(pickle.dumps(first)) < 10_000


@pytest.mark.parametrize("text", [[], [["one", "one"]], [["a", "b"]]])
def test_too_little_text_gives_zeros(text):
    assert xp.WordVectors.train(text, size=3).words(["one"]).tolist() == [[0, 0, 0]]


def test_without_subwords_a_new_token_is_zero():
    vectors = xp.WordVectors.train(sentences(), size=4, subwords=None)
    assert not vectors.words(["кошками"]).any()


def test_a_cut_down_copy_keeps_the_vectors_asked_for(binary):
    whole, wanted = xp.WordVectors.load(binary), ["пила", "пилами"]
    small = whole.keeping(wanted, commonest=1)
    np.testing.assert_array_equal(small.words(wanted), whole.words(wanted))
    assert len(pickle.dumps(small)) < len(pickle.dumps(whole)) / 2
