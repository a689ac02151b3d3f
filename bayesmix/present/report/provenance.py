"""How a result was made: priors, settings, seed and versions."""

import platform
import re
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesmix import __version__
from bayesmix.data.weights import ROW_ROLES
from bayesmix.em import EMFit
from bayesmix.posterior.fit import Fit
from bayesmix.present.any_result import Clustering, model_name
from bayesmix.present.report.blocks import Block, facts

_LIBRARIES = ("pymc", "arviz", "numba", "numpy", "pandas", "matplotlib")
_MOST_VALUES = 8
# A name in braces must be among the model's variables, or the prior is not this one.
_PRIORS = {
    "n_components": "in proportion to exp({component_log_prior})",
    "log_weights": "log of Dirichlet({concentration})",
    "concentration": "x^(a-1) exp(-bx) (1 + x/d)^-c, with (a, b, c, d) = {concentration_prior}",
    "log_subweights": "log of Dirichlet({subconcentration})",
    "classes": "uniform over the known classes",
}


def method(fit: Clustering) -> list[Block]:
    """The settings and the priors."""
    if isinstance(fit, Fit):
        constants = fit._run.constants.drop_vars(ROW_ROLES, errors="ignore")
        fixed = {str(name): _numbers(array.values) for name, array in constants.items()}
        return [
            facts(settings(fit), "Settings"),
            facts(priors(fit), "Priors"),
            facts(fixed, "Hyperparameters, in the data's units"),
        ]
    assert isinstance(fit, EMFit)
    run = {
        "model": model_name(fit),
        "estimate": "maximum likelihood" if fit.prior is None else "posterior mode",
        "steps": fit.n_iter,
        "log likelihood": f"{fit.log_likelihood:,.1f}",
        "random seed": fit.random_seed,
    }
    blocks: list[Block] = [facts(run, "Settings")]
    if fit.prior is not None and fit.schema.continuous:
        prior = {name: _numbers(value) for name, value in asdict(fit.prior).items()}
        blocks.append(facts(prior, "Prior: normal and inverse Wishart"))
    return blocks


def versions() -> str:
    found = {"bayesmix": __version__, "Python": platform.python_version()}
    found |= {name: version(name) for name in _LIBRARIES}
    return ", ".join(f"{name} {number}" for name, number in found.items())


def settings(fit: Fit) -> dict[str, Any]:
    draws, attrs = fit._clusters.draws, fit._run.posterior.attrs
    stored = fit._run.settings
    stopped = ", stopped early" if stored.get("interrupted") else ""
    library = f"{attrs.get('inference_library', '')} {attrs.get('inference_library_version', '')}"
    found = {
        "model": model_name(fit),
        "most clusters allowed": fit.max_clusters,
        "chains": draws.n_chains,
        "draws per chain": f"{draws.n_draws:,}{stopped}",
        "tuning sweeps": attrs.get("tuning_steps"),
        "sweeps per draw": stored.get("thin"),
        "draws per sweep": per_sweep if (per_sweep := stored.get("draws_per_sweep")) != 1 else None,
        "random seed": stored.get("random_seed", "not recorded"),
        "sampled by": library.strip() or None,
    }
    return {name: value for name, value in found.items() if value is not None}


def priors(fit: Fit, with_values: bool = False) -> dict[str, str]:
    """By role. `with_values` writes each hyperparameter that is one number as that number."""
    posterior, constants = fit._run.posterior, fit._run.constants
    known = {str(name): name for name in (*posterior, *constants)}
    for name, array in constants.items() if with_values else ():
        if array.size and array.min() == array.max():
            known[str(name)] = f"{array.values.flat[0]:.4g}"
    forms, stated = dict(_PRIORS), {}
    for part in fit._clusters.draws.parts:
        forms |= part.priors
    for key, form in forms.items():
        name = key.partition(",")[0]  # A role may have several forms.
        if name in posterior and known.keys() >= set(re.findall(r"{(\w+)}", form)):
            stated[name] = form.format_map(known)
    if "log_weights" in stated and fit._run.layout.dynamic:
        stated["log_weights"] = f"log of Dirichlet({known['concentration']} / n_components)"
    if "concentration" in stated and "concentration_prior" in constants:
        a, b, c, _ = constants["concentration_prior"].values
        stated["concentration"] = stated["concentration"] if c else f"Gamma({a:.4g}, {b:.4g})"
    others = [str(n) for n in posterior if n not in stated and f"log_{n}" not in forms]
    return stated | dict.fromkeys(others, "set in the PyMC model")


def _numbers(value: Any) -> str:
    values, lead = np.asarray(value, dtype=float), ""
    if values.ndim == 2 and len(values) == values.shape[1] > 1:
        is_diagonal = not (values - np.diag(np.diag(values))).any()
        values, lead = np.diag(values), "diagonal: " if is_diagonal else "matrix with diagonal: "
    values = values.ravel()
    if len(values) > 1 and (values == values[0]).all():
        return f"{lead}all {values[0]:.4g}"
    more = f", … ({len(values):,} values)" if len(values) > _MOST_VALUES else ""
    return lead + ", ".join(f"{number:.4g}" for number in values[:_MOST_VALUES]) + more
