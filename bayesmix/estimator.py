"""`bm.fit` as a scikit-learn estimator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bayesmix.data.frames import as_frame
from bayesmix.data.store import as_lazy
from bayesmix.families.tables import keywords
from bayesmix.posterior.diagnose.advice import called_from


class BayesianMixture(ClusterMixin, BaseEstimator):
    """A Bayesian mixture that finds its own number of clusters. Cells may be missing.

    Parameters
    ----------
    model : {"sparse", "nested", "finite"}, default "sparse"
        `bm.fit`'s own for a table, `mixture_of_mixtures` or `mixture_of_finite_mixtures`.
    n_clusters, max_clusters, max_components, join : optional
        As in `bm.fit`.
    covariance, tails, blur, axes, resolution, concentration, shrinkage, subcomponents : optional
        As in the model's constructor. None leaves the choice to `bm.fit` or the constructor.
    pooled_categories, overdispersed : bool, optional
        As in `sparse_mixture`.
    continuous, ordinal, categorical, counts, circular, limits, missing : optional
        As in `bm.fit`. A column may also be given by its position.
    draws, tune, chains, cores : int, optional
        As in `bm.sample`.
    random_state : int, RandomState or None

    Attributes
    ----------
    fit_ : Fit
        The whole result, for plots, reports and diagnostics.
    n_clusters_ : int
    labels_ : ndarray of shape (rows,)
    cluster_names_ : ndarray of shape (clusters,)
    weights_, means_, covariances_ : ndarray
        Posterior means, over the continuous columns that were used: `fit_.schema.continuous`.
        They exist only if `fit_.identified`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    def __init__(
        self,
        model: str = "sparse",
        *,
        n_clusters: int | None = None,
        max_clusters: int | None = None,
        max_components: int | None = None,
        join: bool | None = None,
        covariance: str | None = None,
        tails: str | None = None,
        blur: Any = None,
        axes: Any = None,
        resolution: Any = None,
        concentration: Any = None,
        shrinkage: bool | None = None,
        subcomponents: int | None = None,
        pooled_categories: bool | None = None,
        overdispersed: bool | None = None,
        continuous: Any = None,
        ordinal: Any = None,
        categorical: Any = None,
        counts: Any = None,
        circular: Any = None,
        limits: Any = None,
        missing: Any = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int | None = None,
        cores: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.max_components = max_components
        self.join = join
        self.covariance = covariance
        self.tails = tails
        self.blur = blur
        self.axes = axes
        self.resolution = resolution
        self.concentration = concentration
        self.shrinkage = shrinkage
        self.subcomponents = subcomponents
        self.pooled_categories = pooled_categories
        self.overdispersed = overdispersed
        self.continuous = continuous
        self.ordinal = ordinal
        self.categorical = categorical
        self.counts = counts
        self.circular = circular
        self.limits = limits
        self.missing = missing
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.cores = cores
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, *, known_labels: Any = None, survey_weights: Any = None
    ) -> Self:
        """Sample the posterior and identify the clusters.

        `y` is ignored, as by any clusterer. `known_labels` and `survey_weights` are as in `bm.fit`.
        """
        from bayesmix.fitting import fit_preset  # It loads PyMC, which prediction does without.

        rows = self._validated(X, reset=True)
        options = self.get_params(deep=False)
        model, seed = options.pop("model"), options.pop("random_state")
        if not isinstance(seed, Integral):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        for kind in keywords():
            if options.get(kind) is not None and isinstance(rows, pd.DataFrame):
                options[kind] = _by_name(rows, kind, options[kind])
        options |= {"known_labels": known_labels, "survey_weights": survey_weights}
        with called_from("estimator"):
            self.fit_ = fit_preset(model, rows, random_seed=seed, progressbar=False, **options)
        self.n_clusters_ = self.fit_.n_clusters
        self.labels_ = self.fit_.labels.to_numpy(copy=True)
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The most probable cluster of each row."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each cluster."""
        rows = self._validated(X, reset=False)
        return self.fit_.predict_proba(rows).to_numpy(copy=True)

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The log posterior predictive density of each row."""
        rows = self._validated(X, reset=False)
        return self.fit_.log_density(rows).to_numpy(copy=True)

    def score(self, X: Any, y: Any = None) -> float:
        """The average of `score_samples`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    cluster_names_ = property(lambda self: self._parameter("cluster_names"))
    weights_ = property(lambda self: self._parameter("weights"))
    means_ = property(lambda self: self._parameter("means"))
    covariances_ = property(lambda self: self._parameter("covariances"))

    def _parameter(self, name: str) -> NDArray[np.float64]:
        check_is_fitted(self, "fit_")
        if not self.fit_.identified:
            raise AttributeError(f"There are no {name}_, because the clusters are not identified.")
        return np.array(getattr(self.fit_, name))

    def _validated(self, X: Any, reset: bool) -> Any:
        """A DataFrame keeps its names and its text, and an array its mask."""
        if not reset:
            check_is_fitted(self, "fit_")
        X = X.compute() if as_lazy(X) else X
        if hasattr(X, "columns"):
            return as_frame(validate_data(self, X, reset=reset, skip_check_array=True))
        # Conversion would drop masks and round large whole numbers, and a masked cell can hold
        # anything. So only the shape of these is checked here.
        as_given = isinstance(X, list | tuple | np.ma.MaskedArray)
        has_words = self.categorical is not None or self.missing is not None
        dtype = None if as_given or has_words else "numeric"
        checked = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        return X if as_given else checked

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _by_name(rows: pd.DataFrame, keyword: str, given: Any) -> Any:
    """The argument, with names for positions."""
    if isinstance(given, Mapping):
        return {_column(rows, label): value for label, value in given.items()}
    if keyword == "missing" or isinstance(given, bool | np.bool_):
        return given
    return [_column(rows, label) for label in np.array(given, dtype=object, ndmin=1)]


def _column(rows: pd.DataFrame, label: Any) -> Any:
    is_position = isinstance(label, Integral) and label not in rows.columns
    return rows.columns[label] if is_position and label < rows.shape[1] else label
