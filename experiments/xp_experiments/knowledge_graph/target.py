"""What is kept of a query's scores, which cover every entity: its ranks and the ten best."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph import export, ranking
from xp_experiments.knowledge_graph.graph import SIDES, Graph

BEST = 10
_QUERY = ["entity", "relation", "side", "time", "answer"]
RANK, RAW_RANK = len(_QUERY), len(_QUERY) + 1
ENTITIES = slice(RAW_RANK + 1, RAW_RANK + 1 + BEST)
SCORES = slice(ENTITIES.stop, ENTITIES.stop + BEST)
_RIVALS = 100  # of an answer, when a blender learns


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
    own, rivals = scores[:, :1], scores[:, 1:]
    return FIGURES[name](1 + ((rivals > own).sum(axis=1) + (rivals >= own).sum(axis=1)) / 2)


def _metric(name: str, per_row: Callable[..., xp.Array]) -> xp.Metric:
    return xp.MeanMetric(name, name != "mean_rank", "values", partial(per_row, name))


METRICS = {name: _metric(name, _of_kept) for name in FIGURES}


class Answers(xp.Target):
    """A row is a query. A model is shown it without its answer, and scores each entity that it
    trained on. The query is kept with its results, so that a blend can ask it again."""

    def __init__(self, graph: Graph) -> None:
        places = range(1, BEST + 1)
        best = [f"{what} {place}" for what in ("entity", "score") for place in places]
        super().__init__([*_QUERY, "rank", "raw rank", *best])
        complete = graph.test[(graph.test[list(SIDES)] >= 0).all(axis=1)]
        self.names = graph.names
        self.facts = pd.concat([graph.train, graph.valid, complete], ignore_index=True)
        self.known = len(graph.train) + len(graph.valid)  # the facts that are no news to a user
        self.trained_entities = int(graph.train[list(SIDES)].max(axis=None)) + 1

    def scores(self, model: Any, X: xp.Blocks) -> xp.Array:
        """An entity that the model never met is as good as a guess: it gets the mean score."""
        named = {
            name: block.drop(columns="answer", errors="ignore")
            if isinstance(block, pd.DataFrame)
            else block
            for name, block in X.named.items()
        }
        scores = np.asarray(model.predict(xp.Blocks(named)), dtype=np.float32)
        if unseen := len(self.names.entities) - scores.shape[1]:
            means = scores.mean(axis=1).clip(scores.min(axis=1), scores.max(axis=1))
            return np.hstack([scores, np.tile(means[:, None], unseen)])
        return np.require(scores, requirements=["C", "W"])

    def keep(self, scorer: xp.Scorer, rows: pd.DataFrame) -> xp.Array:
        kept = np.full((len(rows), len(self.columns)), np.nan)
        kept[:, :RANK] = rows.reindex(columns=_QUERY, fill_value=0)
        answers = rows["answer"].to_numpy()
        for batch, truths in self._with_truths(rows):
            scores = scorer(rows.iloc[batch])
            ranks = np.column_stack(ranking.ranks(scores, answers[batch].clip(0), truths))
            kept[batch, RANK : RAW_RANK + 1] = np.where(answers[batch, None] < 0, np.nan, ranks)
            known = truths.only(truths.facts < self.known)
            scores[known.queries, known.entities] = -np.inf
            values, entities = ranking.best(scores, BEST)
            places = np.arange(values.shape[1])
            for start, found in [(ENTITIES.start, entities), (SCORES.start, values)]:
                kept[batch[:, None], start + places] = np.where(values > -np.inf, found, np.nan)
        return kept

    def mix(self, sources: Sequence[xp.Source], rule: xp.Rule, ids: pd.Index) -> xp.Array:
        def scorer(rows: pd.DataFrame) -> xp.Array:
            # Every score is a row of its own to the rule, as entities have no columns in common.
            scores = np.stack([source.scorer(rows).reshape(-1, 1) for source in sources])
            return rule(scores).reshape(len(rows), -1)

        return self.keep(scorer, self.queries(sources[0].kept, ids))

    def blend_inputs(
        self, sources: Sequence[xp.Source], truth: xp.Truth, metric: xp.Metric
    ) -> tuple[xp.Array, xp.Truth, xp.Metric]:
        """Each answer's score, then those of the wrong entities that some member likes most."""
        rows, count = self.queries(sources[0].kept, truth.ids), len(self.names.entities)
        answers = rows["answer"].to_numpy()
        shortlists = np.empty((len(sources), len(rows), 1 + min(_RIVALS, count)), np.float32)
        for batch, truths in self._with_truths(rows):
            scores = np.stack([source.scorer(rows.iloc[batch]) for source in sources])
            centred = scores - scores.mean(axis=2, keepdims=True)
            appeal = (centred / (centred.max(axis=2, keepdims=True) + 1e-12)).max(axis=0)
            appeal[truths.queries, truths.entities] = -np.inf
            values, rivals = ranking.best(appeal, _RIVALS)
            listed = np.take_along_axis(scores, np.c_[answers[batch], rivals][None], axis=2)
            # Where a small graph has too few wrong entities, the rest lose to every answer.
            listed[:, :, 1:] = np.where(values > -np.inf, listed[:, :, 1:], scores.min() - 1)
            shortlists[:, batch] = listed
        return shortlists, truth, _metric(metric.name, _of_shortlist)

    def likeness(self, kept: xp.Array) -> xp.Array:
        return 1 / kept[:, RANK]

    def export(self, model: Any, folder: Path) -> None:
        if hasattr(model, "embeddings"):
            export.write(model.embeddings(self.names), folder / "embeddings")

    def agree(self, now: xp.Array, before: xp.Array) -> bool:
        """Rounding may swap two entities, but leaves the score at each place alone."""
        return super().agree(now[:, SCORES], before[:, SCORES])

    def queries(self, kept: xp.Array, ids: pd.Index | None = None) -> pd.DataFrame:
        rows = pd.DataFrame(kept[:, :RANK], index=ids, columns=_QUERY)
        rows = rows.astype({name: np.int32 for name in _QUERY if name != "time"})
        return rows if self.names.calendar else rows.drop(columns="time")

    def batches(self, rows: pd.DataFrame) -> list[xp.Array]:
        return ranking.batches(rows, len(self.names.entities))

    def _with_truths(self, rows: pd.DataFrame) -> Iterator[tuple[xp.Array, ranking.Truths]]:
        index, batches = ranking.TruthIndex(self.facts, rows), self.batches(rows)
        for done, batch in enumerate(batches):
            xp.current().progress(done, len(batches))
            yield batch, index.of(batch)
