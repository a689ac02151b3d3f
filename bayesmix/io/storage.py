"""`bm.load`: a saved file as the result that it was."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from bayesmix.io import format1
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
    is_old = about["bayesmix_format"] == 1
    # Only the kind that is needed, since a command that predicts spends most of its time importing.
    home = "em.results.em_fit" if about.get("kind") == "EMFit" else "posterior.fit"
    result = import_module(f"bayesmix.{home}")
    try:
        return result.restore(format1.upgrade(groups) if is_old else groups)
    except (ValueError, KeyError, IndexError) as error:
        if isinstance(error, ValueError) and not is_old:
            raise  # The bytes are as they were saved, and the message names another cause.
        raise damaged(path, error) from error
