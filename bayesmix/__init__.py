"""Bayesian model-based clustering on PyMC."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, because importing PyMC takes seconds.
_MODULE_OF = {
    "DataWarning": "data.table",
    "Fit": "posterior.fit",
    "FitWarning": "fitting",
    "MixtureGibbs": "model.sampling",
    "NotEnoughMemoryError": "support.limits",
    "Prior": "em",
    "compare": "present.comparison",
    "fit": "fitting",
    "fit_em": "em",
    "identify": "posterior.fit",
    "load": "io.storage",
    "mixture_of_finite_mixtures": "model.sampling",
    "mixture_of_mixtures": "model.sampling",
    "mixture_of_regressions": "model.sampling",
    "read_table": "io.files",
    "report": "present.report",
    "sample": "model.sampling",
    "select": "em",
    "sensitivity": "refit",
    "sparse_mixture": "model.sampling",
}
_SUBMODULES = {"datasets": "datasets", "estimator": "estimator", "plots": "present.plots"}

__all__ = [*_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{_SUBMODULES[name]}")
    if name in _MODULE_OF:
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
