"""How many clusters there are, before and after seeing the data."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from bayesmix.families.base.spec import Layout
from bayesmix.posterior.draws import NO_GROUP
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.raw import Run
from bayesmix.support.arrays import Floats

_SIMULATIONS = 20_000
_BINDING_SHARE = 0.05


def frequencies(counts: np.ndarray, name: str) -> pd.Series:
    """The share of draws with each count, from the smallest seen to the largest."""
    counts = counts.ravel().astype(np.int64)
    lowest = counts.min()
    shares = np.bincount(counts - lowest) / counts.size
    index = pd.Index(lowest + np.arange(len(shares)), name=name)
    return pd.Series(shares, index=index, name="probability")


def was_given(run: Run, found: Identification) -> bool:
    """Whether the count was asked for, and not found."""
    asked = found.grouping.n_clusters if found.grouping else run.fixed_count
    return bool(asked == found.clusters.n_clusters)


def binding_cap(run: Run, found: Identification) -> int | None:
    """The limit on groups that draws exceed, or the components if clusters nearly use them up."""
    if was_given(run, found):
        return None
    draws, grouping = found.clusters.draws, found.grouping
    most = grouping and grouping.max_clusters
    if grouping and most and np.mean(grouping.trees.n_groups > most) > _BINDING_SHARE:
        return most
    cap, used = draws.components.max_clusters, draws.n_clusters
    if grouping:  # Strays take components too.
        sizes, labels = grouping.components.sizes, grouping.draws.labels
        used = used + np.count_nonzero((labels.reshape(sizes.shape) == NO_GROUP) & (sizes > 0), -1)
    return cap if np.mean(used >= cap - cap // 10) > _BINDING_SHARE else None


def simulate_prior(constants: xr.Dataset, layout: Layout, n_rows: int) -> pd.Series | None:
    """The prior on the number of filled components, unless the weights' prior is a user's own."""
    rng, max_clusters = np.random.default_rng(0), layout.max_clusters
    if "concentration" in constants:
        concentration = np.full(_SIMULATIONS, constants["concentration"].values.mean())
    elif "concentration_prior" in constants:
        concentration = _concentrations(*constants["concentration_prior"].values)
    else:
        return None
    n_components = np.full(_SIMULATIONS, max_clusters)
    if "n_components" in constants:
        n_components[:] = constants["n_components"].item()
    elif "component_log_prior" in constants:
        prior = softmax(constants["component_log_prior"].values)
        n_components = 1 + rng.choice(max_clusters, _SIMULATIONS, p=prior)
    if layout.dynamic:
        concentration = concentration / n_components
    counts = [
        _filled(rng, concentration[n_components == k], k, n_rows) for k in np.unique(n_components)
    ]
    return frequencies(np.concatenate(counts), "n_clusters")


def _concentrations(a: float, b: float, c: float, d: float) -> Floats:
    """Evenly spaced quantiles of the density x^(a-1) exp(-bx) (1 + x/d)^-c."""
    logs = np.linspace(-30, 20, 50_000)
    density = a * logs - b * np.exp(logs) - (c * np.log1p(np.exp(logs) / d) if c else 0)
    levels = (np.arange(_SIMULATIONS) + 0.5) / _SIMULATIONS
    return np.exp(np.interp(levels, softmax(density).cumsum(), logs))


def _filled(rng: np.random.Generator, concentration: Floats, k: int, n_rows: int) -> np.ndarray:
    shape = np.broadcast_to(concentration[:, None], (len(concentration), k))
    # In logs, because gamma draws of a small shape round to zero.
    logs = np.log(rng.gamma(shape + 1)) - rng.exponential(size=shape.shape) / shape
    return np.count_nonzero(rng.multinomial(n_rows, softmax(logs, axis=1)), axis=1)
