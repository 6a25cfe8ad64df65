import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from xp.api.references import load_predictor
from xp.config.recipe import Recipe
from xp.core.context import using
from xp.tracking.store import open_store
from xp_experiments.reply_ranking import sample
from xp_experiments.reply_ranking.features import meaning
from xp_experiments.reply_ranking.models.boosting import GoodAndBad
from xp_experiments.reply_ranking.task import FIELDS, ReplyRanking


def random_order(path):
    """What a file's replies score when they are all tied."""
    truth = ReplyRanking().read_answers(path, None)
    return xp.ndcg(scale=100_000)(truth, np.zeros((len(truth), 1)))


def test_the_default_learns_and_predicts_with_its_sources_gone(folder, corpus):
    sample.write(folder)
    result = xp.run("reply-ranking", folder, folds=2, settings={"corpus": corpus})
    answers = folder / "answers.tsv"
    assert result.score > random_order(folder / "train.tsv") + 2000
    assert xp.score(result.run_id, answers).score > random_order(answers) + 2000

    for source in (corpus, folder / "train.tsv"):
        source.unlink()
    shutil.rmtree(".xp")
    lines = (folder / "public.tsv").read_text(encoding="utf-8").splitlines(keepends=True)
    again = xp.predict(result.run_id, folder, "again.tsv")
    assert again.submission.read_bytes() == result.submission.read_bytes()

    with open_store() as store:
        predictor = load_predictor(store, result.run_id)
    raw = pd.DataFrame([line.rstrip("\n").split("\t") for line in lines], columns=FIELDS)
    as_typed = raw.replace("", None).assign(reply=raw["reply"].str.replace(" ,", ",").str.upper())
    backwards = predictor.predict_raw(as_typed[::-1])
    np.testing.assert_allclose(backwards[::-1], predictor.predict_raw(raw), atol=1e-5)


def test_the_original_has_the_contests_sizes_and_weights():
    recipe = Recipe.of("reply-ranking", "original")
    trees = recipe.members["reply-ranking-boosting"].model.booster
    assert (trees.n_estimators, trees.learning_rate, trees.colsample_bytree) == (2000, 0.025, 0.3)
    assert not trees.early_stopping_rounds
    assert (recipe.task.vector_size, recipe.blender.weights) == (300, [1, 0.5])


@pytest.mark.parametrize(
    ("name", "preset"), [("reply-ranking", "original"), ("reply-ranking-boosting", "lambdarank")]
)
def test_a_preset_runs_on_two_vector_files(name, preset, folder):
    Path("a.vec").write_text("2 2\nпоезд 1 0\nбилет 1 1\n", encoding="utf-8")
    Path("b.vec").write_text("суп 1 0 0\nужин 0 1 0\n", encoding="utf-8")
    settings = {"vectors": "a.vec,b.vec", "n_estimators": 20, "min_child_samples": 5}
    result = xp.run(name, folder, preset=preset, folds=2, settings=settings)
    assert result.score > random_order(folder / "train.tsv")
    assert len(result.submission.read_text().splitlines()) == 85


def test_a_row_counts_as_much_as_its_confidence():
    X, y = np.zeros((40, 1)), np.repeat([2.0, 0.0], 20)
    model = GoodAndBad(xp.LightGBM(n_estimators=2, early_stopping_rounds=0))
    assert model.fit(X, y, np.repeat([0.9, 0.1], 20)).predict(X) == pytest.approx(0.9 - 0.1)


def test_the_encoder_compares_meanings_and_encodes_new_text(folder):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    sample.write(folder, contexts=4)
    data = ReplyRanking(encoder=name).read(folder)
    with using(resources=data.resources):
        similarities = meaning.MeaningSimilarities().fit(data.rows)
        vectors = meaning.MeaningVectors(size=3).fit(data.rows)
    rows = data.rows.iloc[1:3].assign(
        context_0="i own a car .", reply=["the soup is cold .", "my automobile ."]
    )
    apart, alike = similarities.transform(rows)["meaning like context_0"]
    assert alike > apart + 0.3
    assert vectors.transform(rows).shape == (2, 3)
