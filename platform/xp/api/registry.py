"""`xp register`, `xp promote`, `xp rollback` and `xp models`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from xp.api.arguments import Rows, path_of
from xp.api.challenge import challenge
from xp.api.references import find_run, find_version, load_outcome
from xp.core import InputError, XpError
from xp.results.comparison import Difference
from xp.serving import reproduction
from xp.tracking import registry
from xp.tracking.aliases import OUTSIDE, Aliases
from xp.tracking.registry import Registry, Version
from xp.tracking.store import Store, open_store
from xp.tracking.tags import Tag

CHAMPION = "champion"


@dataclass(frozen=True)
class ModelVersion:
    model: str
    version: int
    aliases: list[str]
    run_id: str
    run: str
    metric: str | None
    score: float | None


@dataclass(frozen=True)
class Models:
    versions: list[ModelVersion]
    history: list[dict[str, Any]]  # every move of an alias: who, when and on what evidence


@dataclass(frozen=True)
class Promotion:
    model: str
    alias: str
    version: int | None
    previous: int | None
    evidence: str
    comparison: Difference | None = None


def register_model(reference: str, model: str) -> ModelVersion:
    """Store a run's predictor as the next version of an MLflow pyfunc model.

    The version needs nothing of the run afterwards.

    Parameters
    ----------
    reference : str
        A run's name or id.
    model : str
        The registered model's name. It is created if it is new.

    Examples
    --------
    >>> result = xp.run("tabular-linear", folds=2)
    >>> xp.register_model(result.name, "churn").version
    1
    >>> xp.promote("churn/1").alias
    'champion'
    """
    with open_store() as store:
        Registry(store).check_name(model)
        run = find_run(store, reference)
        if load_outcome(store, run).load_predictor is None:
            raise InputError(f"{run.name} rests on imported predictions, so it has no model.")
        return _model_version(store, Registry(store).add(model, run))


def promote(
    reference: str, *, on: Rows | None = None, alias: str = CHAMPION, force: bool = False
) -> Promotion:
    """Give a version an alias, if it reproduces its predictions and does not score worse.

    Parameters
    ----------
    reference : str
        The version, as `MODEL/3`.
    on : path or DataFrame, optional
        Labelled rows to compare it with the holder on. By default, those of its
        out-of-fold rows that the holder also scored, or never saw.
    alias : str
        The alias to give it.
    force : bool
        Promote it even if it scores worse than the holder or is not comparable.
    """
    registry.check_alias(alias)
    with open_store() as store:
        if (version := find_version(store, reference)) is None:
            raise InputError(f"Promote a registered version, such as MODEL/1, not {reference!r}.")
        store.check_writable()
        models, aliases = Registry(store), Aliases(store, version.model)
        _check_reproduces(models, version)
        promoted = partial(Promotion, version.model, alias, version.version)
        while (holder := models.holder(version.model, alias)) != version:
            found = challenge(store, holder, version, None if on is None else path_of(on))
            is_fit, evidence = found.is_fit, found.evidence
            promotion = promoted(holder.version if holder else None, evidence, found.comparison)
            if not (is_fit or force):
                refusal = f"{version} was not promoted. {evidence} --force overrides this."
                raise XpError(refusal, promotion)
            record = {"evidence": evidence, "comparison": None} | found.record
            with aliases.exclusive():
                if models.holder(version.model, alias) == holder:  # or challenge the new one
                    aliases.move(
                        alias, version.version, action="promote", forced=not is_fit, **record
                    )
                    return promotion
        return promoted(version.version, "It held it already.")


def rollback(model: str, *, alias: str = CHAMPION) -> Promotion:
    """Undo the last move of an alias that still stands, also one made in MLflow.

    Parameters
    ----------
    model : str
        The registered model's name.
    alias : str
        The alias to move back.
    """
    with open_store() as store:
        models, aliases = Registry(store), Aliases(store, model)
        versions = {each.version: each for each in models.versions(model)}
        with aliases.exclusive():
            if (undone := aliases.standing(alias)) is None:
                raise XpError(f"{model}@{alias} has no promotion to undo.")
            before, is_outside = undone["from"], undone["action"] == OUTSIDE
            if before in versions:
                models.model_folder(versions[before])
            elif before is not None or is_outside:
                cause = f"version {before} was deleted" if before else "it was set outside xp"
                advice = "Promote the version that should hold it."
                raise XpError(f"{model}@{alias} has nothing to go back to: {cause}. {advice}")
            what = f"promotion of version {undone['to']} by {undone['by']} at {undone['at']}"
            evidence = f"Undid the {'move that was made outside xp' if is_outside else what}."
            aliases.move(alias, before, action="rollback", evidence=evidence)
        return Promotion(model, alias, before, undone["to"], evidence)


def list_models(model: str | None = None) -> Models:
    """List registered versions, their aliases, and who moved those.

    Parameters
    ----------
    model : str, optional
        Only this model's versions.
    """
    with open_store() as store:
        models = Registry(store)
        versions = [_model_version(store, version) for version in models.versions(model)]
        names = dict.fromkeys(version.model for version in versions)
        history = [{"model": n} | move for n in names for move in Aliases(store, n).history()]
    return Models(versions, history)


def _model_version(store: Store, version: Version) -> ModelVersion:
    run, tags = store.lookup(version.run_id) if version.run_id else None, version.tags
    name = run.name if run else tags.get(Tag.RUN, "")
    about = name, tags.get(Tag.METRIC), float(tags[Tag.SCORE]) if Tag.SCORE in tags else None
    return ModelVersion(version.model, version.version, version.aliases, version.run_id, *about)


def _check_reproduces(models: Registry, version: Version) -> None:
    try:
        reproduction.check(models.model_folder(version))
    except Exception as error:
        cause = error if isinstance(error, XpError) else f"It does not load and predict: {error}"
        raise XpError(f"{version} was not promoted. {cause}") from error
