"""Reply ranking, after the third place of the Yandex Algorithm 2018 machine-learning track."""

from collections.abc import Mapping
from typing import Any

import xp
from xp_experiments.reply_ranking.features.counting import (
    Counters,
    Echoes,
    Familiarity,
    Grammemes,
    Shapes,
    Sizes,
)
from xp_experiments.reply_ranking.features.embeddings import (
    RarestWords,
    TextVectors,
    VectorSimilarities,
)
from xp_experiments.reply_ranking.features.meaning import (
    ExchangeStates,
    MeaningSimilarities,
    MeaningVectors,
)
from xp_experiments.reply_ranking.features.next_line import NextLineScores, NextLineVectors
from xp_experiments.reply_ranking.features.spelling import (
    CharacterTfidf,
    DotProducts,
    ReplySimilarities,
    ReplyTopics,
)
from xp_experiments.reply_ranking.models.boosting import GoodAndBad
from xp_experiments.reply_ranking.models.network import ReplyNetwork
from xp_experiments.reply_ranking.task import ReplyRanking
from xp_experiments.reply_ranking.text.texts import COLUMNS, OVERLAPS

ORIGINAL_BOOSTING = {
    "character_tfidf": CharacterTfidf(),
    "counters": Counters(),
    "dot_products": DotProducts(),
    "vector_sums": TextVectors(("reply", "context_0"), "sum", files="first"),
    "sentence_vector": TextVectors(files="others"),
    "topics": ReplyTopics(),
    "grammemes": Grammemes(),
}
ORIGINAL_NETWORK = {
    "rarest_words": RarestWords(),
    "sentence_vectors": TextVectors((*COLUMNS, *OVERLAPS)),
    "grammemes": Grammemes(),
    "vector_similarities": VectorSimilarities(),
    "sizes": Sizes(),
}
# The default gives both models the same features, which are then computed once.
DEFAULT = {
    "counters": Counters(),
    "sizes": Sizes(),
    "shapes": Shapes(),
    "echoes": Echoes(),
    "dot_products": DotProducts(),
    "rivals": ReplySimilarities(),
    "grammemes": Grammemes(),
    "familiarity": Familiarity(),
    "vector_similarities": VectorSimilarities(),
    "exchange_vectors": TextVectors(("reply", "context_0")),
    "next_line_scores": NextLineScores(),
    "next_line_vectors": NextLineVectors(),
}
WITH_AN_ENCODER = {"meaning": MeaningSimilarities(), "meaning_vectors": MeaningVectors()}

TREES = xp.LightGBM(
    learning_rate=0.04,
    num_leaves=12,
    min_child_samples=60,
    subsample=0.7,
    colsample_bytree=0.15,
    reg_lambda=5,
    max_bin=31,
)
ORIGINAL_TREES = xp.LightGBM(
    n_estimators=2000,
    learning_rate=0.025,
    colsample_bytree=0.3,
    early_stopping_rounds=0,
    # Coarser bins than LightGBM's own halve the time.
    max_bin=63,
    extra={"min_data_in_bin": 20, "feature_pre_filter": True},
)
ORIGINAL_LAYERS = ReplyNetwork(
    hidden=(128, 32),
    heads=1,
    dropout=0.3,
    least_spread=0.1,
    most_deviations=None,
    block_weight=None,
    epochs=4,
    learning_rate=1e-3,
    weight_decay=0.01,
)


def only(chosen: Mapping[str, Any], others: Mapping[str, Any]) -> dict[str, bool]:
    """Settings that switch some feature sets on and the rest off."""
    return {f"features.{name}": name in chosen for name in [*chosen, *others]}


@xp.register("reply-ranking-boosting")
class ReplyRankingBoosting(xp.Experiment):
    """Rank dialogue replies with two binary LightGBM models."""

    task = ReplyRanking()
    features = ORIGINAL_BOOSTING | DEFAULT | WITH_AN_ENCODER
    model = GoodAndBad(TREES)
    settings = only(DEFAULT, ORIGINAL_BOOSTING)
    presets = {
        "original": {"vector_size": 300, "model": GoodAndBad(ORIGINAL_TREES)}
        | only(ORIGINAL_BOOSTING, DEFAULT),
        "lambdarank": {"model": TREES, "model.objective": "lambdarank"},
    }
    space = {
        "model.num_leaves": xp.IntRange(4, 64, log=True),
        "model.min_child_samples": xp.IntRange(10, 200, log=True),
        "model.colsample_bytree": xp.FloatRange(0.05, 0.5, log=True),
        "model.reg_lambda": xp.FloatRange(0.1, 100, log=True),
    }


@xp.register("reply-ranking-network")
class ReplyRankingNetwork(xp.Experiment):
    """Rank dialogue replies with a small neural network."""

    task = ReplyRanking()
    features = ORIGINAL_NETWORK | DEFAULT | WITH_AN_ENCODER
    model = ReplyNetwork()
    settings = only(DEFAULT, ORIGINAL_NETWORK)
    presets = {
        "original": {"vector_size": 300, "model": ORIGINAL_LAYERS} | only(ORIGINAL_NETWORK, DEFAULT)
    }
    space = {
        "model.epochs": xp.IntRange(3, 15),
        "model.dropout": xp.FloatRange(0.1, 0.6),
        "model.learning_rate": xp.FloatRange(5e-4, 5e-3, log=True),
    }


@xp.register("reply-ranking-tuned")
class ReplyRankingTuned(xp.Experiment):
    """Rank dialogue replies with a pretrained encoder, fine-tuned on a line and its reply."""

    task = ReplyRanking()
    features = {"states": ExchangeStates()}
    model = xp.FineTuner(epochs=1)
    presets = {"quick": {"states.encoder": "all-MiniLM-L6-v2", "layers": 1}}
    space = {
        "model.learning_rate": xp.FloatRange(3e-5, 1e-3, log=True),
        "model.epochs": xp.IntRange(1, 4),
    }


@xp.register("reply-ranking")
class ReplyRankingBlend(xp.Experiment):
    """Rank dialogue replies with a blend of boosting and the network."""

    members = [ReplyRankingBoosting, ReplyRankingNetwork, ReplyRankingTuned]
    blender = xp.OptimisedWeights()
    settings = {"members.reply-ranking-tuned": False}
    presets = {
        "original": {"blender": xp.FixedWeights([1, 0.5])},
        "pretrained": {"members.reply-ranking-tuned": True, "task.encoder": "auto"},
    }
