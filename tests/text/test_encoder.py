import pickle
import shutil

import numpy as np
import pytest

import xp
from xp.core.errors import InputError

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["How do I reset my password?", "I forgot my password", "Where do penguins live?"]


@pytest.fixture(scope="module")
def encoder():
    return xp.SentenceEncoder(NAME)


def test_texts_of_like_meaning_get_near_unit_vectors(encoder):
    vectors = encoder.encode(TEXTS)

    assert (vectors.dtype, vectors.shape) == (np.float32, (3, 384))
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert vectors[0] @ vectors[1] > 0.6 > 0.2 > vectors[0] @ vectors[2]


def test_a_vector_does_not_depend_on_its_batch(encoder):
    among_others = encoder.encode(["", "long " * 600, TEXTS[1], "short"])

    np.testing.assert_allclose(among_others[2], encoder.encode([TEXTS[1]])[0], atol=1e-5)
    assert np.isfinite(among_others).all()


def test_vectors_are_those_of_sentence_transformers(encoder):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(NAME).encode(TEXTS, normalize_embeddings=True)

    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-5)


def test_each_distinct_text_is_encoded_once(encoder, monkeypatch):
    seen, encode = [], encoder._model.encode
    monkeypatch.setattr(
        encoder._model, "encode", lambda texts, **more: seen.extend(texts) or encode(texts, **more)
    )

    vectors = encoder.encode(TEXTS * 3)

    assert sorted(seen) == sorted(TEXTS)
    np.testing.assert_array_equal(vectors[:3], vectors[6:])


def test_no_texts_give_no_rows_and_a_missing_one_is_named(encoder):
    assert encoder.encode([]).shape == (0, 384)
    with pytest.raises(InputError, match="Text 2 is missing"):
        encoder.encode(["one", None])


def test_a_hub_model_is_pickled_as_its_name_and_commit(encoder):
    stored = pickle.dumps(encoder)

    assert len(stored) < 1000
    assert len(encoder._commit) == 40
    np.testing.assert_array_equal(pickle.loads(stored).encode(TEXTS), encoder.encode(TEXTS))


def test_a_pickle_outlives_the_folder(encoder, project):
    encoder._model.save(str(project / "model"), create_model_card=False)
    stored = pickle.dumps(xp.SentenceEncoder(project / "model"))
    shutil.rmtree(project / "model")

    np.testing.assert_allclose(pickle.loads(stored).encode(TEXTS), encoder.encode(TEXTS), atol=1e-6)


@pytest.mark.parametrize("name", ["./no/such/folder", "not a name", "."])
def test_an_unknown_model_is_named(name):
    with pytest.raises(InputError, match="encoder"):
        xp.SentenceEncoder(name)
