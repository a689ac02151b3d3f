"""What follows from each row's probabilities of the clusters."""

from typing import Any

import pandas as pd

from bayesmix.data.store import derive


def most_probable(membership: Any) -> Any:
    return derive(_most_probable, membership)


def uncertainty(membership: Any) -> Any:
    return derive(_uncertainty, membership)


def _most_probable(membership: pd.DataFrame) -> pd.Series:
    return pd.Series(membership.to_numpy().argmax(axis=1), index=membership.index, name="cluster")


def _uncertainty(membership: pd.DataFrame) -> pd.Series:
    return (1 - membership.max(axis=1)).clip(0).rename("uncertainty")
