"""`bm.fit`: declare, sample and identify in one call."""

import inspect
import json
import math
import warnings
from typing import Any

import pymc as pm

from bayesmix.data.table import Table
from bayesmix.families.gaussian.structures import structure_named
from bayesmix.families.tables import as_table, keywords, pop_declared
from bayesmix.gibbs.schedule import require_room
from bayesmix.model.sampling import (
    mixture_of_finite_mixtures,
    mixture_of_mixtures,
    sample,
    sparse_mixture,
)
from bayesmix.posterior.diagnose.advice import record_caller
from bayesmix.posterior.fit import Fit, identify
from bayesmix.structure_choice import choose_structure
from bayesmix.support import arviz_api
from bayesmix.support.arguments import repeatable_seed, whole_number

_FIRST_CAP, _LAST_CAP = 15, 240
# Above this many cells, one short chain tries the cap before the whole run is paid for.
_CELLS_WORTH_A_TRIAL = 20_000
_TRIAL: dict[str, Any] = {"chains": 1, "tune": 30, "draws": 20, "thin": 1, "progressbar": False}
_SAMPLING = inspect.signature(sample).parameters
_PRESETS: dict[str, Any] = {
    "sparse": sparse_mixture,
    "nested": mixture_of_mixtures,
    "finite": mixture_of_finite_mixtures,
}


class FitWarning(UserWarning):
    """The diagnostics found a reason not to trust a fit as it is."""


def fit(
    data: Any, *, n_clusters: int | None = None, distance: str = "mahalanobis", **options: Any
) -> Fit:
    """Find the clusters in a table: how many there are, what they look like and how sure that is.

    Parameters
    ----------
    data : table, array or pymc.Model
        One row per observation, for a sparse finite mixture; or any bayesmix model.
    n_clusters, distance
        As in `identify`: the count to describe if not the most probable one, and the relabeller's
        distance.
    **options
        The arguments of `sample`, such as `random_seed`, `draws` and `chains`, and with a table
        those of `sparse_mixture`, such as `shrinkage` and `categorical`. Two defaults differ.
        Without `max_clusters`, the cap doubles from 15 until it no longer binds. Without
        `covariance`, it is "full" where rows are many, and otherwise chosen by evidence;
        a simpler structure so chosen comes with shrinkage, unless you set the means' prior.

    Returns
    -------
    Fit

    Warns
    -----
    FitWarning
        If the chains disagree, the cap binds, the run was cut short or identification fails.
    """
    sampling = {name: options.pop(name) for name in (_SAMPLING.keys() - {"model"}) & options.keys()}
    if isinstance(data, pm.Model):
        if options:
            raise TypeError(
                f"{', '.join(options)} cannot be given with a model, which is already declared. "
                "Pass that to its constructor, or give fit the data."
            )
        raw = sample(data, **sampling)
    else:
        table = as_table(data, **pop_declared(options))
        sampling["random_seed"] = repeatable_seed(sampling.get("random_seed"))
        raw = _sample_table(table, options, sampling)
    record_caller(raw, "model" if isinstance(data, pm.Model) else "table")
    result = identify(raw, n_clusters, distance)
    if result.diagnostics.problems:
        warnings.warn(" ".join(result.diagnostics.problems), FitWarning, stacklevel=2)
    return result


def fit_preset(model: str, data: Any, **options: Any) -> Fit:
    """`fit` for front ends, which name a model by a word. An option that is None is left out."""
    if not isinstance(model, str) or model not in _PRESETS:
        raise ValueError(f"model must be one of {', '.join(map(repr, _PRESETS))}, not {model!r}.")
    options = {name: value for name, value in options.items() if value is not None}
    for name in unsuited(model):
        if name in options:
            raise ValueError(f"The {model} model does not take `{name}`.")
    if model == "sparse":
        return fit(data, **options)
    sampling = {name: options.pop(name) for name in _SAMPLING if name in options}
    return fit(_PRESETS[model](data, **options), **sampling)


def unsuited(model: str) -> tuple[str, ...]:
    """The options that a preset does not take."""
    return ("covariance", "shrinkage", *keywords()) if model == "nested" else ("subcomponents",)


def _sample_table(table: Table, declaring: dict[str, Any], sampling: dict[str, Any]) -> Any:
    note = ""
    _require_room(table, declaring, sampling)
    if declaring.get("covariance") is None:
        declaring["covariance"] = "full"
        # The shapes of a user's own precision hyperparameters are those of the full model.
        if not any(name.startswith("precision") for name in declaring):
            declaring["covariance"], note = choose_structure(table, sampling.get("cores"))
        _require_room(table, declaring, sampling)
    if note and not _has_prior_on_means(declaring):
        # Under the vague prior each irrelevant variable charges a cluster some four nats for its
        # mean, so that twenty of them merge groups that lie six standard deviations apart.
        declaring["shrinkage"] = True
        note += " Shrinkage is on, so that irrelevant variables do not hide clusters."
    if declaring.get("max_clusters") is None:
        raw = _sample_with_room(table, declaring, sampling)
    else:
        raw = sample(_declare(table, declaring), **sampling)
    if note:
        raw["posterior"].attrs["note"] = note
    return raw


def _require_room(table: Table, declaring: dict[str, Any], sampling: dict[str, Any]) -> None:
    """Refuse too many draws before the choice of a structure and the trial of the cap."""
    structure = structure_named(declaring.get("covariance") or "diagonal")
    cap = whole_number("max_clusters", declaring.get("max_clusters") or _FIRST_CAP, 1)
    r, chains = len(table.schema.continuous), sampling.get("chains", _SAMPLING["chains"].default)
    n_numbers = cap * (r + 1) + math.prod(structure.matrix_shape(r)) * (
        1 if structure.shared else cap
    )
    require_room(8 * whole_number("chains", chains, 1) * n_numbers, sampling.get("draws"))


def _has_prior_on_means(declaring: dict[str, Any]) -> bool:
    given = (name for name, value in declaring.items() if value is not None)
    return any(name.startswith(("mean", "shrinkage")) for name in given)


def _sample_with_room(table: Table, declaring: dict[str, Any], sampling: dict[str, Any]) -> Any:
    cap = max(_FIRST_CAP, int(sampling.get("initial_clusters") or 0))
    trial_first = table.total_weight * table.values.shape[1] > _CELLS_WORTH_A_TRIAL
    while True:
        model = _declare(table, declaring | {"max_clusters": cap})
        if cap >= _LAST_CAP:
            return sample(model, **sampling)
        if not (trial_first and _is_crowded(sample(model, **sampling | _TRIAL), cap)):
            raw = sample(model, **sampling)
            if not _is_crowded(raw, cap) or _was_interrupted(raw):
                return raw
        cap, trial_first = 2 * cap, True


def _declare(table: Table, declaring: dict[str, Any]) -> pm.Model:
    with pm.Model(model=None):  # Apart from any model that the caller has open.
        return sparse_mixture(table, **declaring)


def _is_crowded(raw: Any, cap: int) -> bool:
    """The prior already holds the count down before it reaches the cap, so leave a margin."""
    return bool((arviz_api.group(raw, "sample_stats")["n_clusters"] > 0.8 * cap).mean() > 0.02)


def _was_interrupted(raw: Any) -> bool:
    return json.loads(arviz_api.group(raw, "posterior").attrs["settings"])["interrupted"]
