"""Check what users pass to `fit_em` and `select`. `covariance=` and `prior=` are Gaussian."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from bayesmix.data.schema import Schema
from bayesmix.em.search.first_labels import KINDS
from bayesmix.em.search.job import Options
from bayesmix.families import families_of
from bayesmix.families.base.spec import Family
from bayesmix.families.gaussian.em.conjugate import Prior
from bayesmix.families.gaussian.structures import structure_named
from bayesmix.support.arguments import repeatable_seed, whole_number

MAX_COMPONENTS = 1000
SIMPLEST_FIRST = ("spherical", "diagonal", "tied", "full")
# Without continuous columns, a component's columns are independent.
NO_COVARIANCE = "diagonal"


def component_count(value: Any) -> int:
    count = whole_number("n_components", value, 1)
    if count > MAX_COMPONENTS:
        raise ValueError(f"n_components is {count:,}, and the limit is {MAX_COMPONENTS:,}.")
    return count


def component_counts(n_components: Any) -> list[int]:
    counts = sorted({component_count(count) for count in _one_or_many(n_components)})
    if not counts:
        raise ValueError("n_components is empty: give some counts, such as range(1, 10).")
    return counts


def checked_options(
    prior: Any, init: Any, n_init: Any, split_merge: Any, max_iter: Any, tol: Any, seed: Any
) -> Options:
    if isinstance(prior, str) and prior == "default":
        prior = Prior()
    if not (prior is None or isinstance(prior, Prior)):
        raise ValueError(
            "prior must be 'default', a bayesmix.Prior, or None for maximum likelihood, "
            f"not {prior!r}."
        )
    if isinstance(init, str) and init not in KINDS:
        raise ValueError(f"init must be a start, or one of {', '.join(KINDS)}; not {init!r}.")
    if not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise ValueError(f"tol must be a number of at least 0, not {tol!r}.")
    n_init = whole_number("n_init", n_init, 1)
    return Options(
        prior=prior,
        init=init,
        n_init=n_init if isinstance(init, str) else 1,
        split_merge=isinstance(init, str) if split_merge is None else bool(split_merge),
        max_iter=whole_number("max_iter", max_iter, 1),
        tol=float(tol),
        seed=repeatable_seed(seed),
    )


def covariance_names(covariance: Any) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(structure_named(each).name for each in _one_or_many(covariance)))
    if not names:
        raise ValueError("covariance is empty: name a structure, or leave it out for all four.")
    return names


def structures_of(schema: Schema, options: Options) -> dict[str, tuple[Family, ...]]:
    """A table's families under each structure, the simplest first."""
    if schema.continuous:
        return {name: families_of(schema, covariance=name) for name in SIMPLEST_FIRST}
    if options.prior and any(part is not None for part in vars(options.prior).values()):
        raise ValueError("A Prior is for continuous columns, and the table has none.")
    return {NO_COVARIANCE: families_of(schema)}


def _one_or_many(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
