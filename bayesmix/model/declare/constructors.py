"""The models."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm

from bayesmix.data.axes.choice import find_projection
from bayesmix.data.schema import CONTINUOUS
from bayesmix.data.table import Table
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.families.tables import as_table, pop_declared, with_label_column
from bayesmix.model.declare import weight_priors
from bayesmix.model.declare.assembly import assemble
from bayesmix.support import limits
from bayesmix.support.arguments import whole_number


def sparse_mixture(
    data: Any,
    *,
    max_clusters: int | None = None,
    concentration: Any = None,
    shrinkage: Any = False,
    covariance: str = "full",
    tails: str = "gaussian",
    blur: Any = False,
    axes: int | str | None = None,
    categorical: Sequence[Any] | bool = (),
    counts: Sequence[Any] = (),
    pooled_categories: bool = False,
    overdispersed: bool = False,
    weights: Any = None,
    **hyperparameters: Any,
) -> pm.Model:
    """Declare a sparse finite mixture, whose prior empties the components that it does not need.

    Parameters
    ----------
    data : table or array
        One row per observation. Missing cells are allowed.
    max_clusters : int, default 15
        The number of components, which caps the number of clusters.
    concentration : float or PyMC distribution, optional
        The parameter of the weights' Dirichlet prior. By default it is
        Gamma(10, 10 * max_clusters); Gamma(1, 20 * max_clusters) if over 2% of the rows have at
        most two continuous values; or 0.001 with shrinkage, pooled categories or overdispersion,
        and then 0.01 if covariances are pooled and at most two columns are categorical.
    shrinkage : bool, array or PyMC distribution, default False
        True puts the normal-gamma prior on the means, which pulls them together in variables that
        do not separate clusters. An array or a distribution replaces its Gamma factors.
    covariance : {"full", "pooled", "tied", "diagonal", "spherical"}, default "full"
        Which entries of the components' covariances are free. Pooled ones are full, with a prior
        that learns how alike they are.
    tails : {"gaussian", "student"}, default "gaussian"
        Student components share degrees of freedom, which are learned.
    blur : bool or array, default False
        For each column, the standard deviation of noise below which the model does not look. True
        chooses it from the data. It and Student tails need pooled, full or tied covariances.
    axes : int or "auto", optional
        Put the components on this many axes of the continuous columns, and take the rest as noise
        that all share. "auto" does so if the table is wide. See docs/wide-tables.md.
    categorical, counts : sequence of column names
        Columns to model as categories and as counts. `categorical=True` takes every column
        of text or of two values, but `label`.
    pooled_categories : bool, default False
        Draw the components' category probabilities around common ones, and learn for each column
        how far. By default they have a flat Dirichlet prior.
    overdispersed : bool, default False
        Make counts negative binomial, with a dispersion for each column and pooled rates. By
        default they are Poisson.
    weights : array of int, optional
        How many times each row occurred. Sampling weights, which are any positive numbers, go in
        `survey_weights`.
    **hyperparameters
        Any hyperparameter of docs/models.md, as a value, a `.dist()` or a variable of the
        enclosing model. Also `known_labels`, `continuous`, `ordinal`, `circular`, `limits` and
        `missing`, as in `fit`. Here no column gets such a kind unless it is declared.

    Returns
    -------
    pymc.Model
        A new model or, inside ``with pm.Model():``, that model with the mixture added.
    """
    declared = pop_declared(hyperparameters)
    table = as_table(data, weights=weights, categorical=categorical, counts=counts, **declared)
    blur = bool(blur) if isinstance(blur, np.bool_) else blur
    blurred = blur is not None and blur is not False and bool(table.schema.continuous)
    options: dict[str, Any] = {"covariance": covariance, "tails": tails, "blurred": blurred}
    options["pooled_categories"] = _switch("pooled_categories", pooled_categories)
    options["overdispersed"] = _switch("overdispersed", overdispersed)
    if projection := find_projection(table, axes):
        options |= {"n_axes": projection.n_axes, "projection": projection}
    usual = 15 + 2 * table.n_classes
    layout = _layout(table, usual if max_clusters is None else max_clusters, **options)
    choices = weight_priors.concentration_choices(concentration, hyperparameters)
    choices |= {"blur": blur} if blurred else {}
    choices |= _shrinkage_choice(shrinkage, layout)
    # Under these priors a copy of a component costs next to nothing, unless its weight is dear.
    pulls = any(family.pulls_together for family in layout.families) or "shrinkage" in choices
    learn = not pulls or choices.get("concentration_prior") is not None
    return assemble(table, layout, weight_priors.sparse_weights(table, layout, learn), choices)


def mixture_of_finite_mixtures(
    data: Any,
    *,
    n_components: Any = None,
    max_clusters: int | None = None,
    dynamic: bool = True,
    concentration: Any = None,
    shrinkage: Any = False,
    covariance: str = "full",
    categorical: Sequence[Any] | bool = (),
    counts: Sequence[Any] = (),
    weights: Any = None,
    **hyperparameters: Any,
) -> pm.Model:
    """Declare a mixture with a prior on its number of components, K.

    Parameters
    ----------
    data : table or array
        One row per observation. Missing cells are allowed.
    n_components : PyMC distribution, array or int, optional
        The prior on K: a discrete `.dist()`, or the probabilities of K = 1, 2, ... It is cut to 1
        to `max_clusters` and normalised. A number fixes K. By default K - 1 is beta negative
        binomial (1, 4, 3).
    max_clusters : int, optional
        The largest K. By default it is 30, or the length of a vector of probabilities.
    dynamic : bool, default True
        Whether the weights are Dirichlet(concentration / K) rather than Dirichlet(concentration).
    concentration : float or PyMC distribution, optional
        By default it is F(6, 3) when dynamic, and otherwise 1.
    shrinkage, covariance, categorical, counts, weights, **hyperparameters
        As in `sparse_mixture`.

    Returns
    -------
    pymc.Model
        A new model or, inside ``with pm.Model():``, that model with the mixture added.
    """
    dynamic = _switch("dynamic", dynamic)
    declared = pop_declared(hyperparameters)
    table = as_table(data, weights=weights, categorical=categorical, counts=counts, **declared)
    if max_clusters is None:
        max_clusters = weight_priors.default_max_components(n_components)
    layout = _layout(table, max_clusters, dynamic=dynamic, covariance=covariance)
    choices = weight_priors.concentration_choices(concentration, hyperparameters)
    choices = weight_priors.component_choices(n_components, layout.max_clusters, choices)
    choices |= _shrinkage_choice(shrinkage, layout)
    learn = layout.dynamic or choices.get("concentration_prior") is not None
    return assemble(table, layout, weight_priors.finite_weights(layout, learn), choices)


def mixture_of_mixtures(
    data: Any,
    *,
    max_clusters: int | None = None,
    subcomponents: int | None = None,
    between_share: float | None = None,
    within_share: float | None = None,
    concentration: Any = None,
    published: bool = False,
    axes: int | str | None = None,
    weights: Any = None,
    **hyperparameters: Any,
) -> pm.Model:
    """Declare a sparse mixture whose clusters are themselves mixtures of Gaussians.

    Parameters
    ----------
    data : table or array
        One row per observation, of continuous variables. Missing cells are allowed.
    max_clusters : int, default 10
        The cap on the number of clusters.
    subcomponents : int, optional
        The most Gaussians in a cluster. By default 10; from 4 to 16 on very few or many rows.
    between_share : float, optional
        The share of each variable's variance that is expected between clusters. By default 0.5,
        or more if the data have many tight groups close together.
    within_share : float, optional
        The share of the remaining variance that is expected between a cluster's subcomponents.
        By default 0.03.
    concentration : float or PyMC distribution, optional
        The parameter of the Dirichlet prior on the clusters' weights. By default 1e-5.
    published : bool, default False
        Take the authors' defaults: 4 subcomponents that are all filled, shares of 0.5 and 0.1, a
        concentration of 0.001 and no axes. The start then decides the count; see
        docs/non-gaussian.md.
    axes : int, "auto" or False, optional
        As in `sparse_mixture`. The default is "auto", unless a hyperparameter is given that refers
        to the columns.
    weights, **hyperparameters
        As in `sparse_mixture`.

    Returns
    -------
    pymc.Model
        A new model or, inside ``with pm.Model():``, that model with the mixture added.
    """
    published = _switch("published", published)
    shares = {
        "between_share": _share("between_share", between_share, 0.5 if published else None),
        "within_share": _share("within_share", within_share, 0.1 if published else 0.03),
        "published": published,
    }
    table = as_table(data, weights=weights, **pop_declared(hyperparameters))
    if table.known:
        raise ValueError("mixture_of_mixtures does not take known_labels. Give them to bm.fit.")
    if others := table.schema.columns[len(table.schema.continuous) :]:
        names = ", ".join(map(repr, others))
        raise ValueError(f"mixture_of_mixtures takes only continuous columns, not {names}.")
    of_columns = ("mean", "centre", "shrinkage", "precision", "resolution")
    is_about_columns = any(name.startswith(of_columns) for name in hyperparameters)
    if axes is None and not (published or is_about_columns):
        axes = "auto"
    options: dict[str, Any] = {}
    if projection := find_projection(table, axes):
        options = {"n_axes": projection.n_axes, "projection": projection}
    if subcomponents is None:
        r = options.get("n_axes", len(table.schema.continuous))
        # Too few Gaussians fit a large group so badly that it takes over a small cluster's.
        rows_per_parameter = table.total_weight / (r * (r + 3) / 2)
        wanted = max(rows_per_parameter**0.25, min(rows_per_parameter, 10))
        subcomponents = 4 if published else min(max(round(wanted), 4), 16)
    n_members = whole_number("subcomponents", subcomponents, 1)
    layout = _layout(table, 10 if max_clusters is None else max_clusters, n_members, **options)
    choices = weight_priors.concentration_choices(concentration, hyperparameters | shares)
    learn = choices.get("concentration_prior") is not None
    priors = weight_priors.sparse_weights(table, layout, learn)
    if not (learn or published):
        # At the published 0.001, a few rows between two groups become a cluster.
        priors["concentration"] = 1e-5
    priors |= weight_priors.subcomponent_weights(layout, published)
    return assemble(table, layout, priors, choices)


def mixture_of_regressions(
    data: Any,
    response: Any,
    predictors: Any,
    *,
    max_clusters: int | None = None,
    concentration: Any = None,
    categorical: Sequence[Any] = (),
    weights: Any = None,
    **hyperparameters: Any,
) -> pm.Model:
    """Declare a sparse mixture of regression lines, each with its own coefficients and noise.

    The predictors are taken as given: where a row lies among them says nothing of its cluster.

    Parameters
    ----------
    data : table or array
        One row per observation. A row that lacks a cell says nothing about the lines.
    response : column name
    predictors : column name, or a sequence of them
        One of text or categories gets a coefficient for each level but its first.
    categorical : sequence of column names
        Predictors whose numbers are codes.
    max_clusters, concentration, weights, **hyperparameters
        As in `sparse_mixture`. docs/regressions.md lists the hyperparameters.

    Returns
    -------
    pymc.Model
        A new model or, inside ``with pm.Model():``, that model with the mixture added.
    """
    declared = pop_declared(hyperparameters) | {"categorical": categorical, "weights": weights}
    # Never None, which would ask for a table that is no regression.
    lines = {"response": () if response is None else response, "predictors": predictors}
    table = as_table(data, **lines, **declared)
    return sparse_mixture(
        table, max_clusters=max_clusters, concentration=concentration, **hyperparameters
    )


def _layout(
    table: Table,
    max_clusters: Any,
    n_subcomponents: int | None = None,
    dynamic: bool = False,
    **family_options: Any,
) -> Layout:
    families = families_of(with_label_column(table).schema, **family_options)
    max_clusters = whole_number("max_clusters", max_clusters, 1)
    layout = Layout(families, max_clusters, n_subcomponents, dynamic)
    advice = 'Use covariance="diagonal", or axes="auto" in fit or sparse_mixture.'
    for role in filter(layout.is_matrix, layout.parameters):
        limits.require_square(layout.shape(role)[-1], "The covariances", advice)
    limits.require_memory(
        # A chain holds several working copies of the components.
        8 * 8 * max(math.prod(layout.shape(role)) for role in layout.parameters),
        f"A mixture of {layout.max_clusters:,} components in {layout.n_columns:,} variables",
        'Lower max_clusters, use fewer columns, or pass covariance="diagonal".',
    )
    return layout


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _share(name: str, value: Any, default: float | None) -> float | None:
    if value is None:
        return default
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return float(value)


def _shrinkage_choice(shrinkage: Any, layout: Layout) -> dict[str, Any]:
    """Empty without shrinkage. Otherwise True, or what replaces its Gamma factors."""
    if type(shrinkage) is int:
        # As a switch, 1 would turn shrinkage on; as a factor, it would turn it off.
        raise TypeError(f"shrinkage must be True, False or its factors as floats, not {shrinkage}.")
    shrinkage = bool(shrinkage) if isinstance(shrinkage, np.bool_) else shrinkage
    if shrinkage is None or shrinkage is False:
        return {}
    if not layout.family(CONTINUOUS):
        raise ValueError("shrinkage acts on continuous columns, and these data have none.")
    return {"shrinkage": shrinkage}
