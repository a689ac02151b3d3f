"""Lays out a family's recordings for the kernels of `indirect`."""

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import aligned_zeros
from bayesmix.data.recording import Recording
from bayesmix.families.gaussian.rows.record import Filter
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Floats


def new_filter(family: Gaussian, origin: Floats, is_latent: bool = False) -> Filter:
    """For cells measured from `origin`: as recorded, or else values drawn in their intervals."""
    details = family.columns.details if family.indirect else ()
    ranks = np.array([_rank(recording) for recording in details])
    order = np.argsort(ranks, kind="stable")
    recordings, origin, r = [details[j] for j in order], origin[order], len(order)
    steps = np.array([each.step * each.is_limited for each in recordings])
    limits = np.reshape([each.limits for each in recordings], (r, 2)) - origin[:, None]
    ends = limits + steps[:, None] * [0.5, -0.5]
    counts = [len(each.cuts) for each in recordings]
    cuts, midpoints = (
        np.concatenate([[], *(getattr(each, name) for each in recordings)]) - origin.repeat(counts)
        for name in ("cuts", "midpoints")
    )
    stride = r if family.structure.dense and r > 1 else 0
    return Filter(
        order=order,
        n_plain=int((ranks == 0).sum()),
        n_exact=int((ranks <= 1).sum()),
        limits=ends if is_latent else limits,
        ends=ends,
        steps=steps,
        periods=np.array([each.period for each in recordings]),
        starts=np.cumsum([0, *counts]),
        edges=cuts if is_latent else midpoints,
        cuts=cuts,
        stride=stride,
        factor=np.zeros((stride, stride)),
        inverse=np.zeros((stride, stride)),
        means=aligned_zeros(r, LANES),
        covariances=aligned_zeros(r * max(stride, 1), LANES),
        column=aligned_zeros(r, LANES),
        news=aligned_zeros(2, LANES),
        totals=aligned_zeros(3, LANES),
    )


def _rank(recording: Recording) -> int:
    """The more a column's cells say, the earlier it comes."""
    if recording.is_limited:
        return 3 if recording.step else 1
    return 0 if recording.is_plain else 2 if recording.period else 3
