"""The file of a saved fit: netCDF groups, and after them a checksum of every byte.

HDF5 ignores what follows its data, so other programs read the file as plain netCDF. It can crash
or hang on damaged bytes and on a failed write, so it is shown neither.
"""

import hashlib
import io
import os
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xarray as xr

from bayesmix import __version__
from bayesmix.support.atomic import replacing
from bayesmix.support.limits import require_memory

FORMAT = 2
Groups = dict[str, xr.Dataset]

_HDF5 = b"\x89HDF\r\n\x1a\n"
_SEAL = b"\nbayesmix sha256 "
_SEAL_SIZE = len(_SEAL) + 64


def write_fit(path: str | os.PathLike[str], kind: str, groups: Groups) -> None:
    """Save the groups of a result whose class is named `kind`."""
    advice = "Free some memory, or save fewer draws: identify a thinned `fit.raw`."
    require_memory(1.2 * sum(group.nbytes for group in groups.values()), "Saving", advice)
    root = xr.Dataset(attrs={"bayesmix_format": FORMAT, "bayesmix": __version__, "kind": kind})
    tree = xr.DataTree.from_dict({"/": root} | {name: _storable(g) for name, g in groups.items()})
    contents: Any = io.BytesIO()
    with replacing(path) as temporary:
        tree.to_netcdf(contents, engine="h5netcdf")
        with temporary.open("wb") as file:
            file.write(contents.getbuffer())
            file.write(_SEAL + hashlib.sha256(contents.getbuffer()).hexdigest().encode())


def read_fit(path: Path) -> tuple[dict[Any, Any], Groups]:
    """The root attributes and the groups of a file of this format or an earlier one."""
    with path.open("rb") as file:
        try:
            sealed = _verify(file)
            file.seek(0)
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as tree:
                version = tree.attrs.get("bayesmix_format")
                if version == FORMAT and not sealed:
                    raise ValueError("its checksum is missing")
                if version in range(1, FORMAT + 1):
                    nodes = tree.children.items()
                    return tree.attrs, {name: node.to_dataset().load() for name, node in nodes}
        except (OSError, ValueError, KeyError, IndexError, RuntimeError) as error:
            raise damaged(path, error) from error
    if version is None:
        raise ValueError(f"{path} is a netCDF file, but not one that Fit.save wrote.")
    raise ValueError(
        f"{path} has format version {version}, and bayesmix {__version__} reads only versions up "
        f"to {FORMAT}. Upgrade bayesmix to open it."
    )


def damaged(path: Path, cause: Exception) -> ValueError:
    return ValueError(f"{path} is truncated, damaged or not a saved bayesmix fit ({cause}).")


def _verify(file: BinaryIO) -> bool:
    """Whether the file has a checksum. Raises if that is wrong, or if one has been destroyed."""
    head, size = file.read(48), file.seek(0, os.SEEK_END)
    if len(head) < 48 or not head.startswith(_HDF5):
        raise ValueError("it does not begin as netCDF 4 does")
    n_left = file.seek(max(size - _SEAL_SIZE, 0))
    seal = file.read()
    if not seal.startswith(_SEAL):
        # A file that never had one ends where HDF5's superblock says. Byte 8 is its version.
        if size != int.from_bytes(head[40:48] if head[8] == 0 else head[28:36], "little"):
            raise ValueError("it does not end as it should")
        return False
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(min(n_left, 2**20)):
        digest.update(chunk)
        n_left -= len(chunk)
    if seal != _SEAL + digest.hexdigest().encode():
        raise ValueError("its checksum does not match")
    return True


def _storable(group: xr.Dataset) -> xr.Dataset:
    """With only the values and attributes that netCDF takes."""
    multi = [name for name, index in group.indexes.items() if isinstance(index, pd.MultiIndex)]
    group = group.reset_index([name for name in multi if name in group.dims])

    def plain(variables: Any) -> dict[str, Any]:
        return {name: (each.dims, _plain_values(each.values)) for name, each in variables.items()}

    attrs = {name: _plain_attribute(value) for name, value in group.attrs.items()}
    return xr.Dataset(plain(group.data_vars), plain(group.coords), attrs)


def _plain_values(values: np.ndarray) -> np.ndarray:
    return np.vectorize(str, otypes=[object])(values) if values.dtype == object else values


def _plain_attribute(value: Any) -> Any:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value if is_number and abs(value) < 2**63 else str(value)
