"""What differs between ArviZ 0.23 (with PyMC 5) and ArviZ 1 (with PyMC 6)."""

from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr


@cache
def uses_datatree() -> bool:
    """Whether ArviZ's container is `xarray.DataTree` rather than `InferenceData`."""
    return not version("arviz").startswith("0.")


def container(groups: dict[str, xr.Dataset]) -> Any:
    """The installed ArviZ's own container, holding these groups without copying them."""
    if uses_datatree():
        return xr.DataTree.from_dict(groups)
    import arviz as az

    return az.InferenceData(**groups)


def group_names(idata: Any) -> list[str]:
    """The groups of either stack's container."""
    return list(idata.children if isinstance(idata, xr.DataTree) else idata.groups())


def group(idata: Any, name: str) -> xr.Dataset:
    """One group of either stack's container."""
    node = idata[name]
    return node.to_dataset() if isinstance(node, xr.DataTree) else node


def groups(idata: Any) -> dict[str, xr.Dataset]:
    return {name: group(idata, name) for name in group_names(idata)}


def in_own_container(idata: Any) -> Any:
    return idata if isinstance(idata, xr.DataTree) == uses_datatree() else container(groups(idata))


def rhat_and_ess(chains: np.ndarray) -> tuple[float, float]:
    """Rank-normalised split R-hat and bulk ESS of an array over (chain, draw)."""
    if uses_datatree():
        from arviz_stats.base import array_stats as stats
    else:
        import arviz as stats  # type: ignore[no-redef]
    return float(stats.rhat(chains)), float(stats.ess(chains))


# The fields of a LOO result that ArviZ 0.23 spells differently, in the order that it prints from.
_OLD_LOO_FIELDS = {
    "elpd": "elpd_loo",
    "se": "se",
    "p": "p_loo",
    "n_samples": "n_samples",
    "n_data_points": "n_data_points",
    "warning": "warning",
    "elpd_i": "loo_i",
    "pareto_k": "pareto_k",
    "scale": "scale",
    "good_k": "good_k",
}


def loo_result(**fields: Any) -> Any:
    """The installed ArviZ's own `ELPDData`, from fields named as in ArviZ 1."""
    import arviz as az

    fields["scale"] = "log"
    if not uses_datatree():
        values = [fields[name] for name in _OLD_LOO_FIELDS]
        return az.ELPDData(data=values, index=list(_OLD_LOO_FIELDS.values()))
    # ArviZ 1 takes the variance of the rows' values with n - 1 degrees of freedom, not n.
    fields["se"] *= (fields["n_data_points"] / (fields["n_data_points"] - 1)) ** 0.5
    if hasattr(az, "ELPDDataLOO"):
        return az.ELPDDataLOO(**fields)
    return az.ELPDData(kind="loo", **fields)
