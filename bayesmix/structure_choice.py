"""Which covariance structure a plain `bm.fit` uses."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmix.data.scales import measure
from bayesmix.data.table import Table
from bayesmix.em import EMFit, Selection, select

# With this many rows for each parameter of one full Gaussian, full covariances are affordable.
_AMPLE_ROWS_PER_PARAMETER = 8
# What full covariances waste, in nats of evidence a row, before they are given up. Short of this a
# simpler structure tends to win by cutting clusters into more pieces, not by finding more of them.
_AFFORDABLE_NATS_PER_ROW = 0.25
_BEYOND_CHANCE = 1.1
# Beyond this, searching dense covariances costs more than sampling, so it needs a reason.
_VARIABLES_FOR_A_SHORTCUT = 100
_COUNTS = (1, 2, 3, 4, 6, 9)


def choose_structure(table: Table, cores: int | None = None) -> tuple[str, str]:
    """Return a structure, and a sentence that says why unless it is "full".

    Spherical covariances are never chosen, since they depend on the columns' units.
    """
    n_rows, r = table.total_weight, len(table.schema.continuous)
    n_parameters = r * (r + 3) // 2
    if r < 2 or n_rows >= _AMPLE_ROWS_PER_PARAMETER * n_parameters:
        return "full", ""
    # On a handful of rows per variable, full covariances find flat clusters in pure noise.
    fewest_rows = {"diagonal": 0, "tied": r + 10, "full": max(7 * r, n_parameters // 4)}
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


def _search(table: Table, candidates: list[str], cores: int | None) -> Selection:
    counts = [count for count in _COUNTS if count <= table.total_weight]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best number of components")
        return select(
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


def _by_evidence(table: Table, candidates: list[str], cores: int | None) -> str:
    if len(table.schema.continuous) > _VARIABLES_FOR_A_SHORTCUT:
        diagonal = _search(table, ["diagonal"], cores).best()
        if not _is_correlated_within(table, diagonal):
            return "diagonal"
    selection = _search(table, candidates, cores)
    fitted = selection.table[np.isfinite(selection.table["laplace"])].sort_values("laplace")
    best = fitted.drop_duplicates("covariance").set_index("covariance")
    scores, found = best["laplace"].to_dict(), best["n_components"].to_dict()
    if {"tied", "diagonal"} <= found.keys():
        diagonal = selection.fits[found["diagonal"], "diagonal"]
        if found["diagonal"] >= 2 * found["tied"] and _is_correlated_within(table, diagonal):
            del scores["diagonal"]  # Its components only line up along slanted clusters.
        elif table.total_weight < 2 * len(table.schema.continuous):
            del scores["tied"]  # Laplace's approximation flatters it on so few rows.
    if not scores:
        return "diagonal"
    # Full covariances get no allowance where they see one cluster and the winner sees several.
    if "full" in scores and not found["full"] == 1 < found[min(scores, key=scores.__getitem__)]:
        scores["full"] -= 2 * _AFFORDABLE_NATS_PER_ROW * table.total_weight
    return min(scores, key=scores.__getitem__)


def _is_correlated_within(table: Table, diagonal: EMFit) -> bool:
    """Whether the residuals' main axis is well beyond the Marchenko-Pastur edge of chance."""
    r, labels = len(table.schema.continuous), diagonal.predict(table.in_memory())
    cells = pd.DataFrame(table.values[:, :r])
    residuals = cells - cells.groupby(labels.to_numpy()).transform("mean")
    scores = (residuals / residuals.std()).fillna(0).to_numpy()
    edge = (1 + np.sqrt(r / max(len(scores) - labels.nunique(), 1))) ** 2
    return bool(np.linalg.norm(scores, 2) ** 2 / len(scores) > _BEYOND_CHANCE * edge)
