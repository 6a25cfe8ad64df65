"""The task: a folder of facts in, the ten best heads and tails out."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.knowledge_graph.data import fact_files, graph, reading, sample
from xp_experiments.knowledge_graph.data.graph import ASKED, QUESTION, SIDES, TAIL, UNKNOWN
from xp_experiments.knowledge_graph.evaluation import target
from xp_experiments.knowledge_graph.evaluation.target import EntityRanking


class KnowledgeGraph(xp.Task):
    """A graph's facts. A validation or test fact is two rows: a query for each of its ends.

    Parameters
    ----------
    encoding : str
        The files' encoding.
    day_first : bool, optional
        Whether `01/02/2014` is in February, where nothing in the file settles it.
    held_out_share : float
        The share of the facts in each split that a folder without validation facts is cut into.
    """

    encoding: str = "utf-8-sig"
    day_first: bool | None = None
    held_out_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    metric = "mrr"
    target_: EntityRanking = xp.learnt()

    own_metrics = target.METRICS
    label_columns = ("answer",)

    def read(self, folder: Path) -> xp.Data:
        read = reading.read_graph(folder, self.encoding, self.held_out_share, self.day_first)
        self.target_ = EntityRanking(read)
        _note_repeats(read)
        parts = [graph.queries_of(read.train, TAIL), graph.both_ways(read.valid)]
        rows, trained = pd.concat(parts, ignore_index=True), len(read.train)
        facts = np.arange(len(rows), dtype=np.int32)
        facts[trained + 1 :: 2] -= 1
        test = _unlabelled(read.test) if len(read.test) else None
        folds = np.where(facts < trained, np.int8(-1), np.int8(0))
        return xp.Data(rows, rows["answer"].to_numpy(), test, groups=facts, folds=folds)

    def read_test(self, folder: Path) -> xp.Unlabelled:
        if found := reading.read_test_texts(folder, self.encoding):
            source, texts = found
        else:  # the test facts that a run cuts from a single file
            read = reading.read_graph(folder, self.encoding, self.held_out_share, self.day_first)
            if read.test.empty:
                raise xp.InputError(f"{folder} has no test.txt.")
            source, texts = folder, _texts(read.test, read.names)
        facts = self.target_.names.encode(texts, source)
        if strange := int((facts.iloc[:, :3] == UNKNOWN).any(axis=1).sum()):
            xp.current().report.note(
                f"{strange:,} lines of {source} hold a name that the model's graph lacks."
            )
        return _unlabelled(facts)

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        """The answers are the test facts themselves, which the run has ranked already."""
        if (layout["answer"] == ASKED).any():
            raise xp.InputError(
                "This run's test lines had question marks, so it kept no ranks. "
                "Run it again with whole facts as the test file."
            )
        facts = self.target_.names.encode(fact_files.read_facts(path, self.encoding), path)
        ranked = graph.facts_of(layout, layout["answer"].to_numpy())
        ours, theirs = pd.MultiIndex.from_frame(ranked), pd.MultiIndex.from_frame(facts)
        if not (is_ranked := theirs.isin(ours)).all():
            line = facts.index[~is_ranked][0]
            raise xp.InputError(f"{path}, line {line}: this is not one of the run's test facts.")
        rows = layout[ours.isin(theirs)]
        return xp.Truth(rows.index, rows["answer"].to_numpy(), rows["line"].to_numpy())

    def write_sample(self, folder: Path) -> None:
        sample.write_sample(folder)

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for line, side, best in zip(
                layout["line"], layout["side"], self._best(predictions), strict=True
            ):
                print(line, SIDES[side], *filter(None, best), sep="\t", file=file)

    def extra_results(self, layout: pd.DataFrame, predictions: xp.Array) -> dict[str, Any]:
        is_ranked = layout["answer"].to_numpy() >= 0
        if not is_ranked.any():
            return {}
        filtered, raw = (
            {name: float(each(ranks).mean()) for name, each in target.FIGURES.items()}
            for ranks in predictions[is_ranked][:, [target.RANK, target.RAW_RANK]].T
        )
        unseen = layout[is_ranked & (layout["answer"] >= self.target_.trained_entities)]
        counts = {
            "facts": layout["line"][is_ranked].nunique(),
            "unseen_entities": unseen["answer"].nunique(),
            "facts_with_unseen_entities": unseen["line"].nunique(),
        }
        return {"test": filtered | counts, "test_raw": raw}

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _texts(graph.facts_of(rows, np.full(len(rows), ASKED)), self.target_.names)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        names, source = self.target_.names, "The input"
        wanted = fact_files.COLUMNS[: 4 if names.calendar else 3]
        found = [xp.find_column(name, list(map(str, raw)), "the input") for name in wanted]
        texts = raw.rename(columns=str)[found].set_axis(wanted, axis=1).astype(str)
        texts = fact_files.tidy(texts.set_axis(range(1, len(raw) + 1)), source)
        facts = names.encode(texts, source)
        for column in wanted[:3]:
            xp.refuse_first(facts[column] == UNKNOWN, texts[column], source, "is not in the graph")
        is_whole = (facts[list(SIDES)] != ASKED).all(axis=1)
        xp.refuse_first(is_whole, texts["tail"], source, f"or the head must be {QUESTION}")
        return _unlabelled(facts).rows

    def present(self, predictions: xp.Array) -> pd.DataFrame:
        columns = [name.replace(" ", "_") for name in self.target_.columns]
        names = pd.DataFrame(self._best(predictions), columns=columns[target.ENTITIES], dtype=str)
        scores = pd.DataFrame(predictions[:, target.SCORES], columns=columns[target.SCORES])
        return names.join(scores)

    def _best(self, predictions: xp.Array) -> xp.Array:
        """Names, or empty text where a small graph has run out of entities."""
        codes = predictions[:, target.ENTITIES]
        names = self.target_.names.entities[np.nan_to_num(codes).astype(np.int64).ravel()]
        return np.where(np.isnan(codes), "", names.to_numpy().reshape(codes.shape))


def _unlabelled(facts: pd.DataFrame) -> xp.Unlabelled:
    """Two queries for a whole fact, and one for a line with a question mark."""
    queries = graph.both_ways(facts)
    queries = queries[queries["entity"] != ASKED]
    lines = queries.index.to_numpy()
    rows = queries.set_axis(2 * lines - queries["side"].to_numpy())
    return xp.Unlabelled(rows, rows.assign(line=lines))


def _texts(facts: pd.DataFrame, names: graph.Names) -> pd.DataFrame:
    texts = pd.DataFrame(index=facts.index)
    for column in fact_files.COLUMNS[:3]:
        among = names.relations if column == "relation" else names.entities
        texts[column] = among[facts[column]].where(facts[column] != ASKED, QUESTION)
    return texts.assign(date=names.dates(facts["time"].to_numpy())) if names.calendar else texts


def _note_repeats(read: graph.SplitGraph) -> None:
    trained = pd.util.hash_pandas_object(read.train, index=False)
    for split, facts in [("validation", read.valid), ("test", read.test)]:
        held_out = pd.util.hash_pandas_object(facts, index=False)
        if count := int(held_out.isin(trained[trained.isin(held_out)]).sum()):
            xp.current().report.note(
                f"{count:,} {split} facts are training facts too, which flatters the score."
            )
