"""What is kept of a query's scores, which cover every entity: its ranks and the ten best."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data import export
from xp_experiments.knowledge_graph.data.graph import ASKED, SIDES, SplitGraph, facts_of
from xp_experiments.knowledge_graph.evaluation import ranking

BEST = 10
_QUERY = ["entity", "relation", "side", "time", "answer"]
RANK, RAW_RANK = len(_QUERY), len(_QUERY) + 1
ENTITIES = slice(RAW_RANK + 1, RAW_RANK + 1 + BEST)
SCORES = slice(ENTITIES.stop, ENTITIES.stop + BEST)
_HARD_NEGATIVES = 100  # of an answer, when a blender learns
_DEEPEST = 4  # how much further below its mean than above it a member's scores may reach


def _hits(most: int, ranks: xp.Array) -> xp.Array:
    return np.where(np.isnan(ranks), np.nan, ranks <= most)


FIGURES: dict[str, Callable[[xp.Array], xp.Array]] = {
    "mrr": np.reciprocal,
    "mean_rank": np.asarray,
    **{f"hits_at_{most}": partial(_hits, most) for most in (1, 3, 10)},
}


def _of_kept(name: str, labels: xp.Array, kept: xp.Array) -> xp.Array:
    return FIGURES[name](kept[:, RANK])


def _of_shortlist(name: str, labels: xp.Array, scores: xp.Array) -> xp.Array:
    own, negatives = scores[:, :1], scores[:, 1:]
    return FIGURES[name](1 + ((negatives > own).sum(axis=1) + (negatives >= own).sum(axis=1)) / 2)


def _metric(name: str, per_row: Callable[..., xp.Array]) -> xp.Metric:
    return xp.MeanMetric(name, name != "mean_rank", "values", partial(per_row, name))


METRICS = {name: _metric(name, _of_kept) for name in FIGURES}


class EntityRanking(xp.Target):
    """A row is a query. A model is shown it without its answer, and scores each entity that it
    trained on. The query is kept with its results, so that a blend can ask it again."""

    is_elementwise = True  # entities have no columns in common

    def __init__(self, graph: SplitGraph) -> None:
        places = range(1, BEST + 1)
        best = [f"{what} {place}" for what in ("entity", "score") for place in places]
        ends = ["end"] if graph.names.period else []
        super().__init__([*_QUERY, "rank", "raw rank", *best, *ends])
        complete = graph.test[(graph.test[list(SIDES)] >= 0).all(axis=1)]
        self.names = graph.names
        self.facts = pd.concat([graph.train, graph.valid, complete], ignore_index=True)
        self.known = len(graph.train) + len(graph.valid)  # the facts that are no news to a user
        self.trained_entities = int(graph.train[list(SIDES)].max(axis=None)) + 1

    def scores(self, model: Any, X: xp.Blocks) -> xp.Array:
        """An entity that the model never met is as good as a guess: it gets the mean score."""
        frames = {name: block for name, block in X.named.items() if isinstance(block, pd.DataFrame)}
        named = X.named | {
            n: each.drop(columns="answer", errors="ignore") for n, each in frames.items()
        }
        scores = np.asarray(model.predict(xp.Blocks(named)), dtype=np.float32)
        if unseen := len(self.names.entities) - scores.shape[1]:
            means = scores.mean(axis=1).clip(scores.min(axis=1), scores.max(axis=1))
            return np.hstack([scores, np.tile(means[:, None], unseen)])
        return np.require(scores, requirements=["C", "W"])

    def keep(self, predict: xp.PredictFunction, rows: pd.DataFrame) -> xp.Array:
        kept = np.full((len(rows), len(self.columns)), np.nan)
        kept[:, :RANK] = rows.reindex(columns=_QUERY, fill_value=0)
        if self.names.period:
            kept[:, -1] = rows["end"]
        answers = rows["answer"].to_numpy()
        for batch, known_answers in self._with_known_answers(rows):
            scores = predict(rows.iloc[batch].assign(answer=np.int32(ASKED)))
            ranks = np.column_stack(ranking.ranks(scores, answers[batch].clip(0), known_answers))
            kept[batch, RANK : RAW_RANK + 1] = np.where(answers[batch, None] < 0, np.nan, ranks)
            known = known_answers.only(known_answers.facts < self.known)
            scores[known.queries, known.entities] = -np.inf
            values, entities = ranking.best(scores, BEST)
            places = np.arange(values.shape[1])
            for start, found in [(ENTITIES.start, entities), (SCORES.start, values)]:
                kept[batch[:, None], start + places] = np.where(values > -np.inf, found, np.nan)
        return kept

    def mix(self, members: Sequence[xp.Member], rule: xp.Rule, ids: pd.Index) -> xp.Array:
        def predict(rows: pd.DataFrame) -> xp.Array:
            return np.require(
                rule(np.stack([each.predict(rows) for each in members])), requirements=["C", "W"]
            )

        return self.keep(predict, self.queries(members[0].kept, ids))

    def blend_inputs(
        self, members: Sequence[xp.Member], truth: xp.Truth, metric: xp.Metric
    ) -> tuple[xp.Array, xp.Truth, xp.Metric]:
        """Each answer's score, then those of the wrong entities that some member likes most."""
        rows, count = self.queries(members[0].kept, truth.ids), len(self.names.entities)
        answers = rows["answer"].to_numpy()
        width = 1 + min(_HARD_NEGATIVES, count)
        shortlists = np.empty((len(members), len(rows), width), np.float32)
        for batch, known_answers in self._with_known_answers(rows):
            asked = rows.iloc[batch].assign(answer=np.int32(ASKED))
            scores = np.stack([member.predict(asked) for member in members])
            centred = scores - scores.mean(axis=2, keepdims=True)
            # By its best score alone, a member that only marks a few down would like all the rest.
            scales = np.maximum(centred.max(axis=2), -centred.min(axis=2) / _DEEPEST) + 1e-12
            appeal = np.divide(centred, scales[..., None], out=centred).max(axis=0)
            appeal[known_answers.queries, known_answers.entities] = -np.inf
            values, negatives = ranking.best(appeal, _HARD_NEGATIVES)
            listed = np.take_along_axis(scores, np.c_[answers[batch], negatives][None], axis=2)
            # Where a small graph has too few wrong entities, the rest lose to every answer.
            listed[:, :, 1:] = np.where(values > -np.inf, listed[:, :, 1:], scores.min() - 1)
            shortlists[:, batch] = listed
        return shortlists, truth, _metric(metric.name, _of_shortlist)

    def likeness(self, kept: xp.Array) -> xp.Array:
        return 1 / kept[:, RANK]

    def show_predictions(self, labels: xp.Array, kept: xp.Array) -> pd.DataFrame:
        """A filtered rank of 1 means that only other true answers came before this one."""
        best = np.nan_to_num(kept[:, ENTITIES.start]).astype(np.int64)
        true, predicted = self.names.entities[labels], self.names.entities[best]
        predicted = predicted.where(kept[:, RANK] > 1, true)
        return pd.DataFrame({"true": true, "predicted": predicted, "rank": kept[:, RANK]})

    def export(self, model: Any, folder: Path) -> None:
        if hasattr(model, "embeddings"):
            export.write(model.embeddings(self.names), folder / "embeddings")

    def stable_part(self, kept: xp.Array) -> xp.Array:
        """Rounding may swap two entities, but leaves the score at each place alone."""
        return kept[:, SCORES]

    def queries(self, kept: xp.Array, ids: pd.Index | None = None) -> pd.DataFrame:
        rows = pd.DataFrame(kept[:, :RANK], index=ids, columns=_QUERY)
        rows = rows.astype({name: np.int32 for name in _QUERY if name != "time"})
        if self.names.period:
            rows.insert(_QUERY.index("time") + 1, "end", kept[:, -1])
        return rows if self.names.calendar else rows.drop(columns="time")

    def batches(self, rows: pd.DataFrame) -> list[xp.Array]:
        return ranking.batches(rows, len(self.names.entities))

    def _with_known_answers(
        self, rows: pd.DataFrame
    ) -> Iterator[tuple[xp.Array, ranking.KnownAnswers]]:
        whole = rows[(rows["entity"] >= 0) & (rows["answer"] >= 0)]  # perhaps from another file
        facts = pd.concat([self.facts, facts_of(whole, whole["answer"].to_numpy())])
        index, batches = ranking.AnswerIndex(facts, rows), self.batches(rows)
        for done, batch in enumerate(batches):
            xp.show_progress(done, len(batches))
            yield batch, index.of(batch)
