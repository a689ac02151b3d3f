"""What the front ends need of any result: a Bayesian fit, an EM fit or a selection."""

from typing import Any

from bayesmix.em import Selection
from bayesmix.posterior.clustering import Clustering
from bayesmix.posterior.fit import Fit

Result = Clustering | Selection

CRITERION_NAMES = {
    "laplace": "Laplace",
    "bic": "BIC",
    "icl": "ICL",
    "mml": "MML",
    "aic": "AIC",
    "aicc": "AICc",
}


def as_clustering(result: Any) -> Clustering:
    """The chosen fit, with rows that are in this process."""
    return chosen_fit(result).in_memory


def chosen_fit(result: Any) -> Clustering:
    """The fit itself, or the one that a selection chooses."""
    if isinstance(result, Selection):
        return result.best(deciding_criterion(result))
    if not isinstance(result, Clustering):
        raise TypeError(
            f"Expected the result of bm.fit, bm.fit_em or bm.select, not {type(result).__name__}. "
            "Pass raw draws through bm.identify first."
        )
    return result


def deciding_criterion(selection: Selection) -> str:
    """Its default, unless the table is so small that that is infinite for every fit."""
    names = selection.criterion, *CRITERION_NAMES
    return next(name for name in names if name in selection.choices.index)


def model_name(result: Result) -> str:
    """The kind of model, in a few words."""
    fit = as_clustering(result)
    if n_subcomponents := fit._clusters.draws.layout.n_subcomponents:
        return f"mixture of mixtures, {n_subcomponents} subcomponents"
    if not isinstance(fit, Fit):
        kind = "EM"
    else:
        kind = "sparse mixture" if fit.n_components_probs is None else "mixture of finite mixtures"
        kind = f"joined {kind}" if fit.joined else kind
    if fit._is_regression:
        return f"{kind}, regression lines"
    return f"{kind}, {fit.covariance} covariances" if fit.schema.continuous else kind


def as_bayesian(result: Any, purpose: str) -> Fit:
    """Refuse a result that has no posterior draws."""
    if not isinstance(result, Fit):
        raise TypeError(f"{purpose} needs the result of bm.fit, not {type(result).__name__}.")
    return result.in_memory
