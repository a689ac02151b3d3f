"""`bm.sensitivity`: whether a fit's answer survives other reasonable priors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.model.declare.again import declare_again
from bayesmix.model.sampling import sample
from bayesmix.posterior.fit import Fit, identify, join_components
from bayesmix.posterior.identify.identification import identify_groups
from bayesmix.posterior.identify.joining import CLASSES_ALONE, HIGHEST_BAR, LOWEST_BAR
from bayesmix.posterior.raw import Run, read_run
from bayesmix.present.any_result import as_bayesian
from bayesmix.present.comparison.scores import adjusted_rand_index
from bayesmix.refit.other_priors import Constants, OtherPrior, other_priors
from bayesmix.support.arguments import repeatable_seed
from bayesmix.support.arrays import Floats
from bayesmix.support.progress import progress_bar

_BARS = {"joining less readily": LOWEST_BAR, "joining more readily": HIGHEST_BAR}


def sensitivity(
    fit: Fit, *, random_seed: Any = None, progressbar: bool = True, **sampling: Any
) -> pd.DataFrame:
    """Fit the same rows again under other reasonable priors, one change at a time.

    That takes about ten times as long as the fit did.

    Parameters
    ----------
    fit : Fit
        Of a table, or of a constructor's model without priors of your own. It may be loaded.
    random_seed : int, optional
        By default it follows from the fit's, so that the result is repeatable.
    progressbar : bool, default True
    **sampling
        Arguments of `sample`, such as `draws` and `cores`. By default, the run is the fit's.

    Returns
    -------
    pandas.DataFrame
        A row for the fit, one for another seed, which shows how much is chance, and one for each
        prior. It has the `change`; its `n_clusters`; `agreement`, the adjusted Rand index of
        its labels with the fit's; whether its `chains_agree`; and, as `P(1)`, `P(2)` and so on, the
        share of its draws with each number of clusters.
    """
    as_bayesian(fit, "sensitivity")
    fit.table.require_all_rows("sensitivity", "Fit a sample of them, and pass that fit.")
    run = fit._run
    if random_seed is None:
        random_seed = run.settings.get("random_seed", 0)
    rng = np.random.default_rng(repeatable_seed(random_seed))
    length = {"chains": run.draws.n_chains}
    if "draws" not in sampling and not run.settings.get("interrupted"):
        length["draws"] = run.draws.n_draws // run.settings.get("draws_per_sweep", 1)
        length |= {name: run.settings[name] for name in ("tune", "thin") if name in run.settings}

    constants = constants_of(run)
    priors = [OtherPrior("another seed", "", {}), *other_priors(constants)]
    rows = {"as fitted": _row("", fit, fit)}
    with progress_bar("Other priors", len(priors), progressbar) as show:
        for done, prior in enumerate(priors, 1):
            seeded = length | sampling | {"random_seed": int(rng.integers(2**31))}
            refit = _refit(fit, constants | dict(prior.constants), seeded)
            rows[prior.meaning] = _row(prior.change, refit, fit)
            show(done)
    rows |= {meaning: _row(change, other, fit) for meaning, change, other in _rejoined(fit)}
    table = pd.DataFrame.from_dict({name: row for name, (row, _) in rows.items()}, orient="index")
    shares = pd.DataFrame([shares for _, shares in rows.values()], list(rows)).fillna(0)
    shares = shares.sort_index(axis=1).rename(columns="P({})".format)
    return pd.concat([table, shares], axis=1).rename_axis("prior")


def constants_of(run: Run) -> dict[str, Floats]:
    return {str(role): x.values for role, x in run.constants.items() if role in run.layout.roles}


def _refit(fit: Fit, constants: Constants, sampling: dict[str, Any]) -> Fit:
    run, grouping = fit._run, fit._identification.grouping
    model = declare_again(run.table, run.layout, constants, set(map(str, run.posterior)))
    raw = sample(model, **sampling, progressbar=False)
    if (again := read_run(raw)).settings["interrupted"]:
        raise KeyboardInterrupt  # The sampler took it, and the next run would start.
    if grouping:
        return _joined_like(fit, again, grouping.trees.bar)
    is_given = run.fixed_count and (again.draws.n_clusters == run.fixed_count).any()
    return identify(raw, run.fixed_count if is_given else None)


def _joined_like(fit: Fit, run: Run, bar: float | None) -> Fit:
    """Cut where the fit is, if these draws have the components for that."""
    asked = fit._grouping
    grouping = join_components(run, None, asked.max_clusters, bar)
    if asked.n_clusters and grouping.can_cut(asked.n_clusters):
        grouping = replace(grouping, n_clusters=asked.n_clusters)
    return Fit(run.table, run, identify_groups(grouping, run.table, "mahalanobis"))


def _rejoined(fit: Fit) -> Iterator[tuple[str, str, Fit]]:
    """The fit's own draws with the bar at either end of its prior, unless the bar has no say."""
    grouping = fit._identification.grouping
    if grouping and not grouping.n_clusters and grouping.trees.bar != CLASSES_ALONE:
        for meaning, bar in _BARS.items():
            yield meaning, f"bar = {bar:g}", _joined_like(fit, fit._run, bar)


def _row(change: str, other: Fit, fit: Fit) -> tuple[dict[str, Any], pd.Series]:
    row = {
        "change": change,
        "n_clusters": other.n_clusters,
        "agreement": adjusted_rand_index(
            fit.labels.to_numpy(), other.labels.to_numpy(), fit.table.weights
        ),
        "chains_agree": other.diagnostics.chains_agree,
    }
    return row, other.n_clusters_probs
