"""`bm.load`: a saved file as the result that it was."""

from os import PathLike
from pathlib import Path
from typing import Any

from bayesmix.em.results import em_fit
from bayesmix.io import format1
from bayesmix.posterior import fit
from bayesmix.support.fit_file import damaged, read_fit


def load(path: str | PathLike[str]) -> Any:
    """Read a fit that `save` wrote, under either version of PyMC and ArviZ.

    Parameters
    ----------
    path : str or path
        The netCDF file. It holds only arrays and text, so reading it runs no code from it.

    Returns
    -------
    Fit or EMFit

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a later format.
    """
    path = Path(path).expanduser()
    about, groups = read_fit(path)
    if about["bayesmix_format"] == 1:
        try:
            return fit.restore(format1.upgrade(groups))
        except (ValueError, KeyError, IndexError) as error:  # No checksum vouched for these.
            raise damaged(path, error) from error
    return (em_fit if about["kind"] == "EMFit" else fit).restore(groups)
