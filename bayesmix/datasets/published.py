"""Classic data sets that ship with the package."""

from importlib.resources import files

import pandas as pd

NAMES = ("crabs", "faithful", "galaxies", "iris")


def load(name: str) -> pd.DataFrame:
    """Read a shipped data set.

    Parameters
    ----------
    name : {"crabs", "faithful", "galaxies", "iris"}

    Returns
    -------
    pandas.DataFrame
    """
    if name not in NAMES:
        raise ValueError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    with (files("bayesmix.datasets") / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def iris() -> pd.DataFrame:
    """Sepal and petal sizes (cm) of 150 irises, with the species in `label`.

    From Anderson (1935) and Fisher (1936), as distributed with R.
    """
    return load("iris")


def crabs() -> pd.DataFrame:
    """Five shell measurements (mm) of 200 rock crabs, with colour form and sex in `label`.

    From Campbell & Mahon (1974), as distributed with the R package MASS.
    """
    return load("crabs")


def galaxies() -> pd.DataFrame:
    """Velocities (km/s) of 82 galaxies.

    From Postman, Huchra & Geller (1986) and Roeder (1990), as distributed with the R package
    MASS, with row 78 corrected to 26960.
    """
    return load("galaxies")


def faithful() -> pd.DataFrame:
    """Duration and waiting time (minutes) of 272 eruptions of the Old Faithful geyser.

    From Azzalini & Bowman (1990), as distributed with R.
    """
    return load("faithful")
