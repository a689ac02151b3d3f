"""The values that each role may take, checked at declaration and again before sampling."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmix.families.base.pymc import declarations
from bayesmix.families.base.spec import Layout
from bayesmix.support.arrays import Floats

_LOGARITHMS = ("log_weights", "log_subweights", "component_log_prior")


def by_name(role: str, value: Any, layout: Layout) -> Floats:
    """A value with its labels, if it has any, matched to the columns."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return as_floats(role, value)
    for axis, dim in zip(reversed(range(value.ndim)), reversed(layout.dims(role)), strict=False):
        names = layout.coords[dim]
        if not any(names == family.columns.names for family in layout.families):
            continue
        places = {str(label): place for place, label in enumerate(value.axes[axis])}
        if absent := [name for name in names if name not in places]:
            if not isinstance(value.axes[axis], pd.RangeIndex):
                raise ValueError(f"{role} has no entry for the column {absent[0]!r}.")
        else:
            value = value.take([places[name] for name in names], axis=axis)
    return as_floats(role, value)


def as_floats(name: str, value: Any) -> Floats:
    """With NaN for masked entries."""
    try:
        return np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan)
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} must be a number, an array or a PyMC distribution, not {value!r}."
        ) from None


def shaped_value(role: str, value: Any, layout: Layout) -> Floats:
    """A user's value in the role's full shape. A number or vector for a matrix is its diagonal."""
    array, shape = by_name(role, value, layout), layout.shape(role)
    try:
        if layout.is_matrix(role) and array.ndim < 2:
            array = np.diag(np.broadcast_to(array, shape[-1:]))
        if layout.is_matrix(role) and array.shape[-2:] != shape[-2:]:
            raise ValueError
        array = np.broadcast_to(array, shape).copy()
    except ValueError:
        raise ValueError(_wrong_shape(role, array.shape, layout)) from None
    check_value(role, array, layout)
    return array


def check_value(role: str, value: Floats, layout: Layout) -> None:
    """Raise an error that names the role if this value is impossible for it."""
    if value.shape != layout.shape(role):
        raise ValueError(_wrong_shape(role, value.shape, layout))
    requirement = _unmet_range(role, value, layout) or _unmet_constraint(role, value, layout)
    if requirement:
        shown = f", not {value:g}" if value.ndim == 0 else ""
        raise ValueError(f"{role} must {requirement}{shown}.")


def _wrong_shape(role: str, shape: tuple[int, ...], layout: Layout) -> str:
    dims = layout.dims(role)
    wanted = f"have shape {layout.shape(role)} over {', '.join(dims)}" if dims else "be one number"
    return f"{role} must {wanted}, but has shape {shape}."


def _unmet_range(role: str, value: Floats, layout: Layout) -> str | None:
    if role in _LOGARITHMS:
        usable = (value < np.inf).all() and np.isfinite(value).any(axis=-1).all()
        return None if usable else "be logarithms of probabilities that are not all zero"
    if not np.isfinite(value).all():
        return "be finite"
    if layout.is_matrix(role):
        return None if _positive_definite(value) else "be symmetric and positive definite"
    families = declarations(layout)
    if role == "concentration_prior" or any(role in each.zero_allowed for each in families):
        return None if (value >= 0).all() else "be zero or positive"
    has_any_sign = any(role in each.any_sign for each in families)
    return None if has_any_sign or (value > 0).all() else "be positive"


def _unmet_constraint(role: str, value: Floats, layout: Layout) -> str | None:
    match role:
        case "log_weights" | "log_subweights":
            if not np.allclose(np.exp(value).sum(axis=-1), 1):
                return "be logarithms of weights that sum to one"
        case "n_components":
            if value != np.round(value) or value > layout.max_clusters:
                return f"be a whole number from 1 to max_clusters ({layout.max_clusters})"
        case "concentration_prior":
            a, b, c, d = value
            if not (a > 0 and d > 0 and ((b > 0 and c == 0) or (b == 0 and c > a))):
                return "be (a, b, 0, 1) for a Gamma prior, or (a, 0, c, d) with c > a for an F"
    return next(
        filter(None, (each.requirement(role, value) for each in declarations(layout))), None
    )


def _positive_definite(matrices: Floats) -> bool:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    scale = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    asymmetry = np.abs(matrices - matrices.swapaxes(-1, -2))
    return bool((asymmetry <= 1e-6 * scale[..., :, None] * scale[..., None, :]).all())
