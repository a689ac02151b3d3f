"""`bm.fit`: declare, sample and identify in one call."""

import inspect
import warnings
from typing import Any

import pymc as pm

from bayesmix.default_model import sample_table
from bayesmix.families.tables import as_table, family_keywords, pop_declared
from bayesmix.model.sampling import mixture_of_finite_mixtures, mixture_of_mixtures, sample
from bayesmix.model.sampling.sampler import start_sampling
from bayesmix.posterior.diagnose.advice import record_caller
from bayesmix.posterior.fit import Fit, identify
from bayesmix.support.arguments import repeatable_seed

_SAMPLING = inspect.signature(sample).parameters
_CONSTRUCTORS: dict[str, Any] = {
    "nested": mixture_of_mixtures,
    "finite": mixture_of_finite_mixtures,
}
_PRESETS = ("sparse", *_CONSTRUCTORS)
_ONLY_SPARSE = ("tails", "blur", "max_components", "pooled_categories", "overdispersed")


class FitWarning(UserWarning):
    """The diagnostics found a reason not to trust a fit as it is."""


def fit(
    data: Any,
    *,
    n_clusters: int | None = None,
    join: bool | None = None,
    distance: str = "mahalanobis",
    **options: Any,
) -> Fit:
    """Find the groups in a table: how many there are, what they look like and how sure that is.

    A table gets a sparse mixture with pooled covariances and Student tails, whose components are
    joined into groups in every draw. The result's `decisions` lists all that was chosen for it.

    Parameters
    ----------
    data : table, array or pymc.Model
        One row per observation; or any bayesmix model, which is fitted as it was declared.
    n_clusters : int, optional
        With a table, fit exactly this many groups. With a model, as in `identify`.
    join : bool, optional
        Whether to join components into groups. By default a table's are, and a model's are as in
        `identify`.
    distance : {"mahalanobis", "euclidean"}
        As in `identify`.
    **options
        The arguments of `sample`, such as `random_seed`, `draws` and `chains`, and with a table
        those of `sparse_mixture`, such as `covariance`. There `max_clusters` caps the groups and
        `max_components` the components; neither binds unless it is given.

        Each column's kind is found from its values, unless it is declared. `continuous`, `ordinal`,
        `categorical` and `counts` list columns, and `categorical=True` takes all text but `label`.
        `circular` maps columns to their periods, and `limits` to (lower, upper), at which a cell
        means "this or beyond". `missing` lists the codes of missing cells, or maps columns to them.

        `known_labels` gives the classes of some rows: a Series, an array or a column name, with NaN
        where the class is unknown. Each class is then one cluster, named in `cluster_names`, and
        further clusters may be found. `response` and `predictors` ask for a mixture of regressions.

    Returns
    -------
    Fit

    Warns
    -----
    FitWarning
        If the chains disagree, the cap binds, the run was cut short or identification fails.
    """
    if join not in (None, True, False):
        raise TypeError(f"join must be True or False, not {join!r}.")
    sampling = {name: options.pop(name) for name in (_SAMPLING.keys() - {"model"}) & options.keys()}
    if isinstance(data, pm.Model):
        if options:
            raise TypeError(
                f"{', '.join(options)} cannot be given with a model, which is already declared. "
                "Pass that to its constructor, or give fit the data."
            )
        run = start_sampling(data, **sampling)
    else:
        table = as_table(data, True, **pop_declared(options))
        sampling["random_seed"] = repeatable_seed(sampling.get("random_seed"))
        run = sample_table(table, options, sampling, n_clusters, join)
    record_caller(run.raw, "model" if isinstance(data, pm.Model) else "table")
    result = run.until_healthy(lambda raw: identify(raw, n_clusters, distance, join))
    if problems := result._verdict.problems:
        warnings.warn(" ".join(problems), FitWarning, stacklevel=2)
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
    own = {
        name: options.pop(name) for name in (*_SAMPLING, "n_clusters", "join") if name in options
    }
    return fit(_CONSTRUCTORS[model](data, **options), **own)


def unsuited(model: str) -> tuple[str, ...]:
    """The options that a preset does not take."""
    if model == "nested":
        return ("covariance", "shrinkage", *_ONLY_SPARSE, *family_keywords())
    return ("subcomponents", *(("axes", *_ONLY_SPARSE) if model == "finite" else ()))
