"""The models by a short name, for front ends that take words rather than Python objects."""

from typing import Any

import bayesmix as bm

MODELS = {
    "sparse": "sparse_mixture",
    "nested": "mixture_of_mixtures",
    "finite": "mixture_of_finite_mixtures",
}
_SAMPLING = ("draws", "tune", "thin", "chains", "cores", "random_seed", "progressbar")
_FLAT_ONLY = ("covariance", "shrinkage", "categorical", "counts")


def unsuited(model: str) -> tuple[str, ...]:
    """The options that this model does not take."""
    return _FLAT_ONLY if model == "nested" else ("subcomponents",)


def fit_preset(model: str, data: Any, **options: Any) -> Any:
    """Declare, sample and identify. An option that is None keeps its default."""
    if not isinstance(model, str) or model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(map(repr, MODELS))}, not {model!r}.")
    options = {name: value for name, value in options.items() if value is not None}
    for name in unsuited(model):
        if name in options:
            raise ValueError(f"The {model} model does not take `{name}`.")
    if model == "sparse":
        return bm.fit(data, **options)
    sampling = {name: options.pop(name) for name in _SAMPLING if name in options}
    return bm.fit(getattr(bm, MODELS[model])(data, **options), **sampling)
