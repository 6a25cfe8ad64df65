import xp
from xp_experiments.knowledge_graph.models.factorisations import ComplEx, TNTComplEx
from xp_experiments.knowledge_graph.models.recurrence import Recurrence
from xp_experiments.knowledge_graph.models.translations import (
    TransD,
    TransE,
    TransH,
    TransR,
    TTransE,
)
from xp_experiments.knowledge_graph.models.unlinked import Unlinked
from xp_experiments.knowledge_graph.paths.model import Paths
from xp_experiments.knowledge_graph.task import KnowledgeGraph

_QUICK: dict[str, object] = {"model.epochs": 2}

# Euler leaves the size, the optimiser and the rate open.
_EULER = {
    "model.distance": "l1",
    "model.normalise": "all",
    "model.inverse": False,
    "model.objective": "margin",
    "model.margin": 1.0,
    "model.corrupt": "both",
    "model.negatives": 5,
    "model.sharing": 1,
    "model.popular": 0.0,
    "model.regularisation": 0.0,
    "model.dimensions": 100,
    "model.learning_rate": 0.03,
}

_STUDY = _EULER | {
    "model.normalise": "entities",
    "model.corrupt": "either",
    "model.negatives": 1,
    "model.dimensions": 50,
    "model.initial_scale": 6 / 50**0.5,
    "model.optimizer": "sgd",
    "model.learning_rate": 0.01,
    "model.schedule": "constant",
    "model.epochs": 1000,
}


class _Graph(xp.Experiment):
    task = KnowledgeGraph()
    presets = {"quick": _QUICK}
    space = {
        "model.learning_rate": xp.FloatRange(0.1, 0.6, log=True),
        "model.regularisation": xp.FloatRange(1e-4, 1e-2, log=True),
        "model.popular": xp.FloatRange(0.0, 0.8),
    }


class _Euler(_Graph):
    presets = {"original": _EULER, "quick": _QUICK}


@xp.register("kg-transe")
class KgTransE(_Euler):
    """Completes a knowledge graph with TransE: a relation is a translation."""

    model = TransE()


@xp.register("kg-transh")
class KgTransH(_Euler):
    """Completes a knowledge graph with TransH: translations on each relation's hyperplane."""

    model = TransH()


@xp.register("kg-transr")
class KgTransR(_Euler):
    """Completes a knowledge graph with TransR: translations in each relation's own space."""

    model = TransR()


@xp.register("kg-transd")
class KgTransD(_Euler):
    """Completes a knowledge graph with TransD: projections built from two vectors."""

    model = TransD()


@xp.register("kg-complex")
class KgComplEx(_Graph):
    """Completes a knowledge graph with ComplEx-N3, the strongest embedding here."""

    model = ComplEx()
    space = {**_Graph.space, "model.regularisation": xp.FloatRange(2e-3, 0.15, log=True)}


@xp.register("kg-ttranse")
class KgTTransE(_Graph):
    """Completes a temporal graph with TTransE: the date is a second translation."""

    model = TTransE()
    presets = {"original": _STUDY, "quick": _QUICK}


@xp.register("kg-tntcomplex")
class KgTNTComplEx(_Graph):
    """Completes a temporal graph with TNTComplEx: relations that change with the date."""

    model = TNTComplEx()
    space = {
        **_Graph.space,
        "model.regularisation": xp.FloatRange(1e-3, 0.05, log=True),
        "model.smoothing": xp.FloatRange(1e-3, 1, log=True),
    }


@xp.register("kg-recurrence")
class KgRecurrence(_Graph):
    """Completes a temporal graph from the events that recur in it, without embeddings."""

    model = Recurrence()
    space = {
        "model.learning_rate": xp.FloatRange(3e-3, 0.1, log=True),
        "model.weight_decay": xp.FloatRange(1e-3, 1, log=True),
        "model.polls": xp.IntRange(1, 8),
    }


@xp.register("kg-paths")
class KgPaths(_Graph):
    """Completes any knowledge graph from the paths that lead out of each query's entity."""

    model = Paths()
    space = {
        "model.learning_rate": xp.FloatRange(3e-3, 0.02, log=True),
        "model.weight_decay": xp.FloatRange(1e-3, 0.3, log=True),
        "model.hops": xp.IntRange(2, 6),
    }


@xp.register("kg-unlinked")
class KgUnlinked(xp.Experiment):
    """A member for blends: it marks down entities that share a fact with the query's already."""

    task = KnowledgeGraph()
    model = Unlinked()


@xp.register("kg")
class Kg(xp.Experiment):
    """The best recipe for any knowledge graph, dated or not: paths and embeddings, blended."""

    members = [KgPaths, KgComplEx, KgUnlinked, KgTNTComplEx, KgRecurrence]
    blender = xp.OptimisedWeights()
    settings = {
        "members.kg-complex.model": {"graphs": "undated", "length": 2.0},
        "members.kg-tntcomplex.model.graphs": "dated",
        "members.kg-recurrence.model.graphs": "dated",
    }


@xp.register("kg-temporal")
class KgTemporal(xp.Experiment):
    """Completes a temporal graph with a blend of TNTComplEx and recurrence."""

    members = [KgTNTComplEx, KgRecurrence]
    blender = xp.OptimisedWeights()
