"""The question-pair experiments."""

import xp
from xp_experiments.question_pairs.features.augmentation import InferredPairs
from xp_experiments.question_pairs.features.cooccurrence import CoOccurrence
from xp_experiments.question_pairs.features.embedded import Embedded
from xp_experiments.question_pairs.features.encoded import Encoded, PairStates
from xp_experiments.question_pairs.features.label_graph import LabelGraph
from xp_experiments.question_pairs.features.overlap import TextOverlap
from xp_experiments.question_pairs.features.powerful import PowerfulTokens
from xp_experiments.question_pairs.features.token_weights import TokenWeights
from xp_experiments.question_pairs.models.graph_guided import GraphGuided
from xp_experiments.question_pairs.models.siamese import Siamese
from xp_experiments.question_pairs.task import QuestionPairs

HAND_FEATURES = {
    "text_overlap": TextOverlap(),
    "powerful_tokens": PowerfulTokens(),
    "token_weights": TokenWeights(),
    "co_occurrence": CoOccurrence(),
    "label_graph": LabelGraph(),
    "encoded": Encoded(),
    "augmentation": InferredPairs(),
}

ORIGINAL = {
    "folds": 10,
    "features.text_overlap.extended": False,
    "features.powerful_tokens": {"min_pairs": 7, "min_rate": 0.9, "tags": 50},
    "features.token_weights": False,
    "features.co_occurrence.extended": False,
    "features.label_graph": {"text": False, "links": False},
    "features.augmentation": {"ratio": 2.0, "weight": 1.0},
}

ORIGINAL_NETWORK = Siamese(
    reader="lstm",
    width=75,
    reader_dropout=0.5,
    dense=(256, 64),
    dropout=0.3,
    hand_features=[
        *("words_tfidf_shared", "words_two_sided", "words_one_sided"),
        *("chars_tfidf_shared", "chars_two_sided", "chars_one_sided"),
        *("words_edit_distance", "words_length_difference"),
        *("degree_to_5", "degree_to_30", "degree_to_130", "degree_difference", "common_share"),
    ],
    optimizer="adam",
    learning_rate=1e-3,
    weight_decay=0.0,
    schedule="constant",
    warmup=0.0,
    batch_size=256,
    epochs=30,
    patience=3,
)


@xp.register("question-pairs-lightgbm")
class QuestionPairsLightGBM(xp.Experiment):
    """Do two questions mean the same? Boosted trees on overlap, token and graph features."""

    task = QuestionPairs()
    features = HAND_FEATURES
    model = GraphGuided(
        xp.LightGBM(
            learning_rate=0.04,
            num_leaves=15,
            min_child_samples=40,
            colsample_bytree=0.3,
            reg_lambda=5.0,
            max_bin=63,
        )
    )
    presets = {"original": ORIGINAL, "pretrained": {"encoder": "auto"}}
    space = {
        "model.learning_rate": xp.FloatRange(0.02, 0.15, log=True),
        "model.num_leaves": xp.IntRange(7, 127, log=True),
        "model.min_child_samples": xp.IntRange(10, 200, log=True),
        "model.colsample_bytree": xp.FloatRange(0.15, 0.8),
        "model.reg_lambda": xp.FloatRange(0.1, 50, log=True),
    }


@xp.register("question-pairs-siamese")
class QuestionPairsSiamese(xp.Experiment):
    """Do two questions mean the same? A siamese network on words, characters and hand features."""

    task = QuestionPairs()
    features = HAND_FEATURES | {"words": Embedded("words", 24), "chars": Embedded("chars", 40)}
    model = GraphGuided(Siamese())
    presets = {
        "original": {
            **ORIGINAL,
            "features.words": {"length": 15, "size": 300},
            "features.chars": {"length": 20, "size": 300},
            "model": GraphGuided(ORIGINAL_NETWORK),
        },
        "quick": {"model.epochs": 2, "model.width": 16},
        "pretrained": {"encoder": "auto"},
    }
    space = {
        "model.learning_rate": xp.FloatRange(5e-4, 1e-2, log=True),
        "model.width": xp.IntRange(32, 128, log=True),
        "model.epochs": xp.IntRange(3, 12),
        "model.dropout": xp.FloatRange(0.0, 0.4),
        "model.reader_dropout": xp.FloatRange(0.0, 0.4),
    }


@xp.register("question-pairs-tuned")
class QuestionPairsTuned(xp.Experiment):
    """Do two questions mean the same? A pretrained encoder, fine-tuned on both orders."""

    task = QuestionPairs()
    features = {"states": PairStates()}
    model = xp.FineTuner(epochs=1)
    presets = {"quick": {"encoder": "all-MiniLM-L6-v2", "layers": 1}}
    space = {
        "model.learning_rate": xp.FloatRange(3e-5, 1e-3, log=True),
        "model.epochs": xp.IntRange(1, 5),
    }


@xp.register("question-pairs")
class QuestionPairsBlend(xp.Experiment):
    """Do two questions mean the same? The blend of the trees and the siamese network."""

    members = [QuestionPairsLightGBM, QuestionPairsSiamese, QuestionPairsTuned]
    blender = "stacking"
    settings = {"members.question-pairs-tuned": False}
    presets = {"pretrained": {"members.question-pairs-tuned": True}}
