"""What differs between ArviZ 0.23 (with PyMC 5) and ArviZ 1 (with PyMC 6)."""

from functools import cache
from importlib.metadata import version
from typing import Any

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
