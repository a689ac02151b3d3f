"""Check what users pass to `fit_em` and `select`."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from bayesmix.em.job import Options
from bayesmix.em.prior import Prior
from bayesmix.em.rows import Prepared
from bayesmix.em.starts import KINDS
from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arguments import repeatable_seed, whole_number
from bayesmix.support.limits import require_memory

MAX_COMPONENTS = 1000


def component_count(value: Any) -> int:
    count = whole_number("n_components", value, 1)
    if count > MAX_COMPONENTS:
        raise ValueError(f"n_components is {count:,}, and the limit is {MAX_COMPONENTS:,}.")
    return count


def component_counts(n_components: Any) -> list[int]:
    listed = isinstance(n_components, Iterable) and not isinstance(n_components, str)
    given = n_components if listed else [n_components]
    counts = sorted({component_count(count) for count in given})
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


def require_room(rows: Prepared, models: Iterable[tuple[int, Structure]], n_jobs: int) -> None:
    """Every fit keeps two matrices a component, and a running one about ten and its shares."""
    r, kept, running = rows.n_variables, 0, 0
    for n_components, structure in models:
        cells = n_components * math.prod(structure.block_shape(r))
        kept += 2 * cells
        running = max(running, 24 * cells + 8 * (n_components + r) * rows.sample.strips.n_rows)
    advice = "Use covariance='diagonal', fewer components or fewer columns."
    require_memory(8 * (kept + n_jobs * running), "EM", advice)
