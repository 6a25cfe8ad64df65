"""The task: a folder of facts in, the ten best heads and tails out."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.knowledge_graph.data import fact_files, graph, notes, reading, sample
from xp_experiments.knowledge_graph.data.graph import ASKED, QUESTION, SIDES, TAIL, UNKNOWN
from xp_experiments.knowledge_graph.data.layout import TRIPLE, FactLayout, Role, roles_by_name
from xp_experiments.knowledge_graph.data.mismatches import refuse_strange
from xp_experiments.knowledge_graph.data.times import DateStyle
from xp_experiments.knowledge_graph.evaluation import target
from xp_experiments.knowledge_graph.evaluation.target import EntityRanking

_BREAKS = str.maketrans("\t\n\r", "   ")  # a name from a CSV file may hold them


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
    columns : list of str, optional
        What each column of the training file is: `head`, `relation`, `tail`, `date`, `end`,
        `truth` or `skip`. By default its header or its values show it.
    year_first : bool
        Whether `14-01-31` is in 2014.
    last_year : int, optional
        The last year that two digits may stand for.
    """

    encoding: str = "utf-8-sig"
    day_first: bool | None = None
    held_out_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    columns: list[Role] | None = None
    year_first: bool = False
    last_year: int | None = None
    metric = "mrr"
    target_: EntityRanking = xp.learnt()
    layout_: FactLayout | None = field(default=None, init=False)

    own_metrics = target.METRICS
    label_columns = ("answer",)
    input_groups = {"entity": ("entity",), "relation": ("relation",), "date": graph.TIMES}

    def read(self, folder: Path) -> xp.Data:
        read = self._graph(folder)
        self.target_, self.layout_ = EntityRanking(read), read.layout
        notes.report(read)
        parts = [graph.queries_of(read.train, TAIL), graph.both_ways(read.valid)]
        rows, trained = pd.concat(parts, ignore_index=True), len(read.train)
        facts = np.arange(len(rows), dtype=np.int32)
        facts[trained + 1 :: 2] -= 1
        test = _unlabelled(read.test) if len(read.test) else None
        folds = np.where(facts < trained, np.int8(-1), np.int8(0))
        times = rows["time"].to_numpy() if read.horizon else None
        outline = graph.Outline(read.names.entities, bool(read.names.calendar), read.horizon)
        labels = rows["answer"].to_numpy()
        return xp.Data(
            rows, labels, test, groups=facts, times=times, folds=folds, resources=outline
        )

    def read_test(self, folder: Path) -> xp.Unlabelled:
        if found := reading.read_test_texts(folder, self.encoding, self._layout):
            source, texts = found
        else:  # the test facts that a run cuts from a single file
            if (read := self._graph(folder)).test.empty:
                raise xp.InputError(f"{folder} has no test.txt.")
            source, texts = folder, read.names.decode(read.test)
        refuse_strange(texts, self.target_.names, source)
        facts = self.target_.names.encode(texts, source)
        if strange := int(_is_strange(facts).sum()):
            xp.current().report.note(
                f"{strange:,} lines of {source} hold a name that the model's graph lacks."
            )
        return _unlabelled(facts)

    def read_labelled(self, path: Path) -> xp.Data:
        """The facts of a file, or a folder's validation facts under the ids that a run gives."""
        if path.is_dir():
            read = self._graph(path)
            texts = read.names.decode(read.valid)
            ids = len(read.train) + np.arange(2 * len(texts))
        else:
            texts = fact_files.read_facts(path, self.encoding, self._layout, whole=True)
            ids = (2 * texts.index.to_numpy()[:, None] + [-1, 0]).ravel()
        refuse_strange(texts, self.target_.names, path)
        facts = self.target_.names.encode(texts, path).reset_index(drop=True)
        if (is_strange := _is_strange(facts)).all():
            raise xp.InputError(f"Every fact of {path} holds a name that the model's graph lacks.")
        if strange := int(is_strange.sum()):
            note = f"Left out {strange:,} facts of {path} with a name that the model's graph lacks."
            xp.current().report.note(note)
        queries = graph.both_ways(facts[~is_strange])
        rows = queries.set_axis(ids[~is_strange.repeat(2)])
        return xp.Data(rows, rows["answer"].to_numpy(), groups=queries.index.to_numpy())

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        """The answers are the test facts themselves, which the run has ranked already."""
        if (layout["answer"] == ASKED).any():
            raise xp.InputError(
                "This run's test lines had question marks, so it kept no ranks. "
                "Run it again with whole facts as the test file."
            )
        texts = fact_files.read_facts(path, self.encoding, self._layout, whole=True)
        facts = self.target_.names.encode(texts, path)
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
                names = (name.translate(_BREAKS) for name in best if name)
                print(line, SIDES[side], *names, sep="\t", file=file)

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
        return self.target_.names.decode(graph.facts_of(rows, np.full(len(rows), ASKED)))

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        names, source = self.target_.names, "The input"
        cells = raw.rename(columns=str).astype(str).fillna("").set_axis(range(1, len(raw) + 1))
        roles: tuple[str, ...] = roles_by_name(list(cells)) or ()
        found = dict(zip(roles, cells, strict=False))
        wanted = [*TRIPLE, *["date"] * bool(names.calendar)]
        wanted += ["end"] * bool(names.period and "end" in found)
        columns = [
            found.get(role) or xp.find_column(role, list(cells), "the input") for role in wanted
        ]
        texts = cells[columns].set_axis(wanted, axis=1).apply(lambda column: column.str.strip())
        texts = fact_files.with_questions(texts, source)
        facts = names.encode(texts, source)
        for column in TRIPLE:
            xp.refuse_first(facts[column] == UNKNOWN, texts[column], source, "is not in the graph")
        is_whole = (facts[list(SIDES)] != ASKED).all(axis=1)
        xp.refuse_first(is_whole, texts["tail"], source, f"or the head must be {QUESTION}")
        return _unlabelled(facts).rows

    def row_identity(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The fact in names, which is the same for both its queries and for every model."""
        facts = graph.facts_of(rows, rows["answer"].to_numpy())
        return self.target_.names.decode(facts).set_axis(rows.index)

    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.row_identity(rows).assign(asked=np.take(SIDES, rows["side"]))

    def show_evidence(self, model: Any, row: pd.DataFrame, output: int) -> list[str]:
        return model.paths(row, output, self.target_.names) if hasattr(model, "paths") else []

    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        names, known = self.target_.names, self.target_.facts[: self.target_.known]
        degrees = pd.concat([known[end] for end in SIDES]).value_counts()
        columns = {
            "relation": pd.Categorical.from_codes(rows["relation"].clip(-1), names.relations),
            "asked": pd.Categorical.from_codes(rows["side"], SIDES),
            "facts of the given entity": degrees.reindex(rows["entity"], fill_value=0).to_numpy(),
        }
        if names.calendar:
            is_dated = names.calendar == "dates"
            columns["date"] = (
                rows["time"].to_numpy().astype("datetime64[us]" if is_dated else float)
            )
        return pd.DataFrame(columns, index=rows.index)

    def present(self, predictions: xp.Array) -> pd.DataFrame:
        columns = [name.replace(" ", "_") for name in self.target_.columns]
        names = pd.DataFrame(self._best(predictions), columns=columns[target.ENTITIES], dtype=str)
        scores = pd.DataFrame(predictions[:, target.SCORES], columns=columns[target.SCORES])
        return names.join(scores)

    @property
    def _layout(self) -> FactLayout:
        usual = FactLayout((*TRIPLE, "date") if self.target_.names.calendar else TRIPLE)
        return self.layout_ or usual

    def _graph(self, folder: Path) -> graph.SplitGraph:
        style = DateStyle(
            day_first=self.day_first, year_first=self.year_first, last_year=self.last_year
        )
        return reading.read_graph(folder, self.encoding, self.held_out_share, style, self.columns)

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


def _is_strange(facts: pd.DataFrame) -> xp.Array:
    return np.asarray((facts[list(TRIPLE)] == UNKNOWN).any(axis=1))
