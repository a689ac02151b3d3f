"""Bayesian model-based clustering on PyMC."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, because importing PyMC takes seconds.
_HOMES = {
    "DataWarning": "data.table",
    "Fit": "posterior.fit",
    "FitWarning": "fitting",
    "MixtureGibbs": "sampling",
    "NotEnoughMemoryError": "data.limits",
    "Prior": "selection",
    "compare": "comparison",
    "fit": "fitting",
    "fit_em": "selection",
    "identify": "posterior.identify",
    "load": "posterior.storage",
    "mixture_of_finite_mixtures": "sampling",
    "mixture_of_mixtures": "sampling",
    "read_table": "data.files",
    "report": "reporting",
    "sample": "sampling",
    "select": "selection",
    "sparse_mixture": "sampling",
}
_SUBMODULES = ("datasets", "estimator", "plots")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
