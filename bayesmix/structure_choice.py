"""Which covariance structure a plain `bm.fit` uses."""

import warnings
from dataclasses import replace

import numpy as np

from bayesmix.data.scales import measure
from bayesmix.data.table import Table
from bayesmix.selection import select

# With this many rows for each parameter of one full Gaussian, full covariances are affordable.
_AMPLE_ROWS_PER_PARAMETER = 8
# What full covariances waste, in nats of evidence a row, before they are given up. Short of this a
# simpler structure tends to win by cutting clusters into more pieces, not by finding more of them.
_AFFORDABLE_NATS_PER_ROW = 0.25
_COUNTS = (1, 2, 3, 4, 6, 9)


def choose_structure(table: Table, cores: int | None = None) -> tuple[str, str]:
    """Return a structure, and a sentence that says why unless it is "full".

    Spherical covariances are never chosen, since they depend on the columns' units.
    """
    n_rows, r = table.total_weight, len(table.schema.continuous)
    n_parameters = r * (r + 3) // 2
    if r < 2 or n_rows >= _AMPLE_ROWS_PER_PARAMETER * n_parameters:
        return "full", ""
    fewest_rows = {"diagonal": 0, "tied": 2 * r, "full": max(2 * r, n_parameters // 4)}
    candidates = [name for name, fewest in fewest_rows.items() if n_rows >= fewest]
    if (ordinary := _without_gross_cells(table)) is not table:
        # A stray row would sway the evidence, and would inflate a covariance that all share.
        table, candidates = ordinary, [name for name in candidates if name != "tied"]
    chosen = "diagonal" if len(candidates) == 1 else _by_evidence(table, candidates, cores)
    reason = (
        f"{chosen.capitalize()} covariances were chosen, because {n_rows:,} rows are too few for "
        f"full ones in {r:,} variables. Set `covariance` to choose for yourself."
    )
    return chosen, "" if chosen == "full" else reason


def _without_gross_cells(table: Table) -> Table:
    scales, values = measure(table), table.values.copy()
    cells = values[:, : len(scales.mean)]
    is_gross = (cells < scales.lowest) | (cells > scales.highest)
    cells[is_gross] = np.nan
    return replace(table, values=values) if is_gross.any() else table


def _by_evidence(table: Table, candidates: list[str], cores: int | None) -> str:
    counts = [count for count in _COUNTS if count <= table.total_weight]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best number of components")
        selection = select(
            table,
            counts,
            covariance=candidates,
            n_init=3,
            split_merge=False,
            max_iter=50,
            random_seed=0,  # The model should not change with the sampler's seed.
            cores=cores,
            progressbar=False,
        )
    best = selection.table.groupby("covariance")["laplace"].min().fillna(float("inf"))
    if "full" in best:
        best["full"] -= 2 * _AFFORDABLE_NATS_PER_ROW * table.total_weight
    return str(best.idxmin())
