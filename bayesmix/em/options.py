"""Check what users pass to `fit_em` and `select`. `covariance=` and `prior=` are Gaussian."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from bayesmix.data.table import Table
from bayesmix.em.engine.prepared import Prepared, prepare
from bayesmix.em.search.first_labels import KINDS
from bayesmix.em.search.job import Options
from bayesmix.families import families_of
from bayesmix.families.gaussian.em.conjugate import Prior
from bayesmix.families.gaussian.em.forms import FORMS, SIMPLEST_FIRST, WORDS
from bayesmix.support.arguments import repeatable_seed, whole_number

MAX_COMPONENTS = 1000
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


def covariance_name(name: Any) -> str:
    if not isinstance(name, str) or name not in FORMS:
        raise ValueError(
            f"covariance must be one of {', '.join(map(repr, WORDS))}, or of mclust's "
            f"{', '.join(SIMPLEST_FIRST)}; not {name!r}."
        )
    return name


def covariance_names(covariance: Any) -> tuple[str, ...]:
    """A structure that is named twice keeps its first name."""
    if covariance is None or is_all(covariance):
        return tuple(WORDS) if covariance is None else SIMPLEST_FIRST
    names: dict[int, str] = {}
    for name in map(covariance_name, _one_or_many(covariance)):
        names.setdefault(richness(name), name)
    if not names:
        raise ValueError(
            "covariance is empty: name a structure, or leave it out for the usual four."
        )
    return tuple(names.values())


def is_all(covariance: Any) -> bool:
    return isinstance(covariance, str) and covariance == "all"


def richness(name: str) -> int:
    return SIMPLEST_FIRST.index(FORMS[name].name)


def prepared(
    table: Table, wanted: tuple[str, ...], options: Options, dense: bool = True
) -> Prepared:
    """The four named structures guide the search. Without `dense`, no dense one can be fitted."""
    if table.known:
        raise ValueError("EM does not take known_labels. Give them to bm.fit.")
    if not table.schema.continuous:
        if options.prior and any(part is not None for part in vars(options.prior).values()):
            raise ValueError("A Prior is for continuous columns, and the table has none.")
        return prepare(table, families_of(table.schema), [NO_COVARIANCE], (NO_COVARIANCE,))
    names = {richness(name): name for name in (*WORDS, *wanted)}
    richest = "full" if dense and any(FORMS[name].dense for name in wanted) else "diagonal"
    families = families_of(table.schema, covariance=richest)
    guides = tuple(names[richness(word)] for word in WORDS)
    return prepare(table, families, sorted(names.values(), key=richness), guides)


def _one_or_many(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
