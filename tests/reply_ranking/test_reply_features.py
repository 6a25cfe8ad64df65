from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

import xp
from xp.core.context import using
from xp_experiments.reply_ranking import recipes
from xp_experiments.reply_ranking.features import counting, embeddings, next_line
from xp_experiments.reply_ranking.features.spelling import CharacterTfidf, ReplySimilarities
from xp_experiments.reply_ranking.task import ReplyRanking
from xp_experiments.reply_ranking.text import morphology
from xp_experiments.reply_ranking.text.language import Corpus, Language
from xp_experiments.reply_ranking.text.ngrams import Ngrams
from xp_experiments.reply_ranking.text.texts import Texts


def dialogue(line, *replies, earlier=""):
    context = {"context_id": "1", "context_2": "", "context_1": earlier, "context_0": line}
    return pd.DataFrame(context | {"reply": list(replies)})


def described(feature_set, rows, corpus=None, **language):
    with using(resources=Language(Corpus(corpus), **language)):
        return feature_set.fit_transform(rows)


def vector_file(name, **vectors):
    lines = (f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in vectors.items())
    Path(name).write_text("".join(lines), encoding="utf-8")
    return Path(name)


def as_array(block):
    if isinstance(block, embeddings.Lookup):
        return block.vectors()
    return block.toarray() if sparse.issparse(block) else np.asarray(block)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Ngrams("character", 3, None), {"analyzer": "char", "ngram_range": (1, 3)}),
        (Ngrams("word", 2, None), {"token_pattern": r"\w+", "ngram_range": (1, 2)}),
        (Ngrams("character", 1, 2, idf=False), {"analyzer": "char", "max_features": 2}),
    ],
)
def test_ngrams_are_scikit_learns(ours, theirs):
    known, new = ["да , да , да", "", "мама мыла раму", "а"], ["раму мыла", "да мама", "", "ъ"]
    expected = TfidfVectorizer(use_idf=ours.idf, **theirs).fit(known).transform(known + new)
    found = ours.fit(known).transform(known + new)
    assert found.shape == expected.shape
    np.testing.assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray(), 1e-5)


def test_the_character_block_stays_sparse_as_far_as_lightgbm():
    rows = dialogue("мама мыла раму", "мама мыла раму", "нет")
    block = described(CharacterTfidf(terms=10), rows)
    blocks = xp.Blocks({"characters": block, "counters": described(counting.Counters(), rows)})
    matrix = xp.CodedMatrix(blocks)(blocks)
    assert sparse.issparse(matrix)
    assert matrix.shape == (2, 31 + 18)
    assert matrix[:, 30].toarray().ravel() == pytest.approx([1, 0])


def test_counters():
    rows = dialogue("где мой кот", "где мой кот", "мой", "коты ушли , кот тут", earlier="он тут")
    found = described(counting.Counters(), rows)
    assert found["words of reply"].tolist() == [3, 1, 4]
    assert found["words of overlap_0"].tolist() == [3, 1, 1]
    assert found["words of overlap"].tolist() == [3, 1, 2]
    assert found["reply is context_0"].tolist() == [1, 0, 0]
    assert found["reply is in context_0"].tolist() == [1, 1, 0]


def test_another_form_of_a_word_is_an_echo_by_lemmas_only():
    found = described(counting.Echoes(), dialogue("я вижу кошку", "кошки")).iloc[0]
    assert (found["words: nothing new"], found["lemmas: nothing new"]) == (0, 1)


def test_grammemes_are_shares_of_the_words():
    found = described(counting.Grammemes(), dialogue("", "она читала книгу , брат")).iloc[0]
    assert found[["VERB in reply", "NOUN in reply", "femn in reply"]].tolist() == [0.25, 0.5, 0.75]
    assert not found.filter(like="context_0").any()


def test_each_word_is_parsed_once():
    morphology._reading.cache_clear()
    rows = dialogue("кот спит", "кот ест", "кот спит")
    for feature_set in (counting.Counters(), counting.Echoes(), counting.Grammemes()):
        described(feature_set, rows)
    assert morphology._reading.cache_info().misses == len(Texts(rows).words) == 3


def test_rivals_are_the_other_replies_of_the_same_context():
    alone = dialogue("а", "да да да").assign(context_id="2")
    rows = pd.concat([dialogue("а", "да да да", "да да да", "нет"), alone], ignore_index=True)
    found = described(ReplySimilarities(), rows)
    assert found["nearest rival by characters"].tolist() == pytest.approx([1, 1, 0, 0])
    assert found["mean rival by characters"].tolist() == pytest.approx([0.5, 0.5, 0, 0])


def test_relative_numbers_are_less_their_contexts_mean():
    found = described(counting.Counters(relative=True), dialogue("а", "раз", "раз два три"))
    assert found["words of reply, relative"].tolist() == [-1, 1]


def test_the_first_file_gives_the_sums_and_the_others_the_sentence_vector():
    files = vector_file("a.vec", кот=[3, 4], спит=[1, 0]), vector_file("b.vec", кот=[0, 0, 2])
    rows, blocks = dialogue("спит", "кот спит"), recipes.ORIGINAL_BOOSTING
    sums = described(clone(blocks["vector_sums"]), rows, vector_files=files)
    sentence = described(clone(blocks["sentence_vector"]), rows, vector_files=files)
    assert (sums.tolist(), sentence.tolist()) == ([[4, 4, 1, 0]], [[0, 0, 0.5]])


def test_the_rarest_words_keep_their_order():
    files = (vector_file("a.vec", я=[1, 0], кот=[0, 1], сом=[0, -1]),)
    rows = dialogue("я", "сом я кот", "я сом")
    found = described(embeddings.RarestWords(count=2), rows, vector_files=files).vectors()
    assert found[0, 0].tolist() == [[0, -1], [0, 1]]
    assert found[0, 1].tolist() == [[1, 0], [0, 0]]


def test_pretraining_learns_which_answer_follows(corpus):
    rows = dialogue("где ужин ?", "вот билет .", "вот суп .", "вот зонт .")
    scores = described(next_line.NextLineScores(epochs=10), rows, corpus=corpus)
    assert scores["follows context_0"].argmax() == 1


@pytest.mark.parametrize(("content", "problem"), [(b"\n\n", "no text"), (b"\xe4\xe0", "not utf-8")])
def test_a_bad_corpus_is_refused(content, problem):
    Path("bad.txt").write_bytes(content)
    with pytest.raises(xp.InputError, match=problem):
        described(counting.Familiarity(), dialogue("а", "б"), corpus=Path("bad.txt"))


def test_no_feature_depends_on_other_contexts_or_fails_on_empty_text(folder, corpus):
    data = ReplyRanking(corpus=corpus, vector_size=8).read(folder)
    rows = data.test.rows
    one = np.flatnonzero(rows["context_id"] == "63")[::-1]
    every_set = recipes.ORIGINAL_BOOSTING | recipes.ORIGINAL_NETWORK | recipes.DEFAULT
    for name, template in every_set.items():
        with using(resources=data.resources):
            fitted = clone(template).fit(data.rows)
        together, alone = (as_array(fitted.transform(each)) for each in (rows, rows.iloc[one]))
        np.testing.assert_allclose(alone, together[one], atol=1e-6, err_msg=name)
        assert np.isfinite(as_array(fitted.transform(dialogue("", "")))).all(), name
