import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.metrics import r2_score

import xp
from support import lay_out
from xp.features import states
from xp.pretrained import backbone, files
from xp.pretrained.languages import chosen_encoder, prompts_of

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TINY = {"num_hidden_layers": 3, "hidden_size": 16, "num_attention_heads": 2, "pad_token_id": 0}
WORDS = {"dreadful": 0.0, "poor": 1.0, "fine": 2.0, "wonderful": 3.0}


def reviews(rows=96):
    rng = np.random.default_rng(0)
    things, words = rng.choice(["film", "soup", "room"], rows), rng.choice(list(WORDS), rows)
    texts = [
        f"on day {n} the {t} was {w}" for n, (t, w) in enumerate(zip(things, words, strict=True))
    ]
    return pd.DataFrame({"review": texts}), things, np.array([WORDS[word] for word in words])


def described(X, encoder=SMALL, **options):
    return xp.Blocks({"states": xp.TextStates(encoder=encoder, **options).fit_transform(X)})


@pytest.fixture(scope="module")
def tokenizer():
    with files.ModelFiles(SMALL).folder() as folder:
        return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "mpnet", "modernbert", "albert", "t5"])
def test_any_encoder_is_cut_so_that_its_parts_give_what_the_whole_gives(kind, tokenizer, project):
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **TINY)
    transformers.AutoModel.from_config(config).save_pretrained(project / kind)
    tokenizer.save_pretrained(project / kind)
    X, _, stars = reviews(12)
    block = described(X, str(project / kind), layers=1)["states"]
    cut = block.backbone

    batch = xp.devices.to_tensors(block.batch(), torch.device("cpu"))
    ids = torch.tensor(tokenizer([X["review"][0]])["input_ids"])
    whole = cut.run(cut.network, ids, torch.ones_like(ids)).mean(dim=1)
    parts = cut.pooled(backbone.Upper(cut).eval(), *batch)[:1]
    torch.testing.assert_close(parts, whole, atol=0.01, rtol=0.01)
    tuned = xp.FineTuner(epochs=1).fit(xp.Blocks({"states": block}), stars)
    assert np.isfinite(tuned.predict(xp.Blocks({"states": block}))).all()


def test_one_network_learns_several_targets_and_stores_only_what_it_changed():
    X, things, stars = reviews()
    blocks, y = described(X, layers=1), np.c_[things == "soup", stars > 1].astype(int)
    first, second = xp.FineTuner().fit_several(blocks[np.arange(72)], y[:72], None)
    held_out = blocks[np.arange(72, 96)]

    for column, model in enumerate((first, second)):
        assert (model.predict_proba(held_out).argmax(axis=1) == y[72:, column]).mean() > 0.9
    stored = pickle.dumps(first)
    assert len(stored) < 8e6  # one layer of six, and no embeddings
    np.testing.assert_array_equal(
        pickle.loads(stored).predict_proba(held_out), first.predict_proba(held_out)
    )


def test_values_are_learnt_alike_whether_or_not_the_frozen_states_are_kept(monkeypatch):
    X, _, stars = reviews()
    kept = described(X, layers=1)
    model = xp.FineTuner().fit(kept[np.arange(72)], 1000 + stars[:72])
    assert r2_score(1000 + stars[72:], model.predict(kept)[72:]) > 0.8
    monkeypatch.setattr(states, "_MOST_BYTES_KEPT", 0)
    np.testing.assert_allclose(
        model.predict(described(X, layers=1)), model.predict(kept), atol=1e-3
    )


def test_a_symmetric_pair_gets_one_answer_in_either_order_whatever_its_length():
    X, _, stars = reviews(24)
    X["other"] = ["", None, "long " * 5000, *X["review"][:21]]
    options = {"layers": 1, "pairing": "symmetric", "length": 9999}
    forwards = described(X, columns=["review", "other"], **options)
    model = xp.FineTuner(epochs=1, batch_size=4).fit(forwards, stars > 1)
    backwards = described(X, columns=["other", "review"], **options)
    np.testing.assert_allclose(
        model.predict_proba(backwards), model.predict_proba(forwards), atol=1e-3
    )


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("Where is the card that you sent me?", True),
        ("Wo ist die Karte, die Sie mir geschickt haben?", False),
        ("Où est la carte que vous avez envoyée ?", False),
        ("我的卡在哪里", False),
        ("", False),
    ],
)
def test_the_encoder_follows_the_language(text, is_english):
    assert ("multilingual" not in chosen_encoder("auto", [text], "tuned")) == is_english


def test_e5_gets_its_prompts(project):
    assert prompts_of("intfloat/e5-small-v2", project) == ("query: ", "passage: ")
    assert prompts_of(SMALL, project) == ("", "")


def test_a_model_that_cannot_be_had_gives_the_command_that_gets_it():
    with pytest.raises(xp.InputError, match="hf download no such model"):
        described(reviews(4)[0], "no such model")


def test_a_registered_model_predicts_without_the_hub(monkeypatch, project):
    X, _, stars = reviews()
    data = lay_out(X.assign(y=stars > 1).rename_axis("id").reset_index())
    result = xp.run("text-tuned", data, preset="quick", folds=2)
    version = xp.register_model(result.name, "reviews").version
    shutil.rmtree(project / ".xp")
    monkeypatch.setattr(files, "_snapshot", lambda *_: pytest.fail("The hub was asked."))
    monkeypatch.setattr(files, "_carried", {})
    monkeypatch.setattr(backbone, "_networks", {})

    again = xp.predict(f"reviews/{version}", data, "again.csv")
    assert again.submission.read_text() == result.submission.read_text()
