"""A fit as one netCDF file: the raw groups, and one more with what identification decided."""

import json
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix import __version__
from bayesmix.posterior.draws import stacked
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.raw import read_run
from bayesmix.support import arviz_api
from bayesmix.support.atomic import replacing

FORMAT_VERSION = 1
_DECISION = "identification"


def save(fit: Fit, path: str | PathLike[str]) -> None:
    groups = {
        name: _storable(arviz_api.group(fit.raw, name)) for name in arviz_api.group_names(fit.raw)
    }
    groups[_DECISION] = fit.identification.to_dataset()
    groups["/"] = xr.Dataset(attrs={"bayesmix_format": FORMAT_VERSION, "bayesmix": __version__})
    with replacing(path) as temporary:
        xr.DataTree.from_dict(groups).to_netcdf(temporary, engine="h5netcdf")


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote, under either version of PyMC and ArviZ.

    Parameters
    ----------
    path : str or path
        The netCDF file. It holds only arrays and text, so reading it runs no code from it.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a later format.
    """
    path = Path(path).expanduser()
    with path.open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as tree:
                version = tree.attrs.get("bayesmix_format")
                if version == FORMAT_VERSION:
                    groups = {
                        name: node.to_dataset().load() for name, node in tree.children.items()
                    }
                    groups = {name: _with_features(group) for name, group in groups.items()}
                    decision = groups.pop(_DECISION)
                    return restore(arviz_api.container(groups), decision)
        except (OSError, ValueError, KeyError, IndexError, RuntimeError) as error:
            message = f"{path} is truncated, damaged or not a saved bayesmix fit ({error})."
            raise ValueError(message) from error
    if version is None:
        raise ValueError(f"{path} is a netCDF file, but not one that Fit.save wrote.")
    raise ValueError(
        f"{path} has format version {version}, and bayesmix {__version__} reads only version "
        f"{FORMAT_VERSION}. Upgrade bayesmix to open it."
    )


def _with_features(group: xr.Dataset) -> xr.Dataset:
    renamed = [
        name for name in ("variable", "variable_bis", "count_variable") if name in group.dims
    ]
    group = group.rename({name: name.replace("variable", "feature") for name in renamed})
    if "schema_json" in group.coords:
        group = group.assign_coords(schema_json=[_with_kinds(group["schema_json"].item())])
    return group


def _with_kinds(schema: str) -> str:
    stored = json.loads(schema)
    if "kinds" not in stored:
        steps = zip(stored.pop("continuous"), stored.pop("resolution"), strict=True)
        stored["kinds"] = {
            "continuous": dict(steps),
            "categorical": stored.pop("categorical"),
            "counts": dict.fromkeys(stored.pop("counts")),
        }
    return json.dumps(stored)


def restore(idata: Any, decision: xr.Dataset) -> Fit:
    run = read_run(idata)
    return Fit(run, Identification.from_dataset(decision, run.draws))


def _storable(group: xr.Dataset) -> xr.Dataset:
    """With only the values and attributes that netCDF takes."""
    multi = [name for name, index in group.indexes.items() if isinstance(index, pd.MultiIndex)]
    group = group.reset_index([name for name in multi if name in group.dims])

    def plain(variables: Any) -> dict[str, Any]:
        return {name: _plain_variable(name, value) for name, value in variables.items()}

    attrs = {name: _plain_attribute(value) for name, value in group.attrs.items()}
    return xr.Dataset(plain(group.data_vars), plain(group.coords), attrs)


def _plain_variable(name: Any, variable: xr.DataArray) -> tuple[list[Any], np.ndarray]:
    dims, values = list(variable.dims), variable.values
    if name == "sizes" and values.dtype == object:
        return ["chain", "draw", "component"], stacked(values)
    if values.dtype == object:
        values = np.vectorize(str, otypes=[object])(values)
    return dims, values


def _plain_attribute(value: Any) -> Any:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value if is_number and abs(value) < 2**63 else str(value)
