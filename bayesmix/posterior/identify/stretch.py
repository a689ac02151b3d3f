"""Join a stretch of draws in one compiled call, so that threads do not queue for Python."""

from bayesmix.compiled.jit import entry
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.vectors import set_scaled
from bayesmix.posterior.identify.dips import Joining
from bayesmix.posterior.identify.separation import join_all


class Stretch(Record):
    """For each draw, what `Joining` holds, flattened, and what `join_all` takes and gives."""

    n_members: Indices
    n_coordinates: Indices
    owners: Matrix
    classes: Matrix
    labelled: Matrix
    sizes: Matrix
    centres: Matrix
    scales: Matrix
    contrasts: Matrix
    bars: Vector
    far: Vector
    merges: Cube
    n_groups: Indices


@entry
def join_stretch(draws: Stretch, work: Joining) -> None:
    for d in range(len(draws.bars)):
        work.n, work.p = draws.n_members[d], draws.n_coordinates[d]
        for k in range(work.n):
            work.owners[k], work.classes[k] = draws.owners[d, k], draws.classes[d, k]
            work.sizes[k], work.labelled[k] = draws.sizes[d, k], draws.labelled[d, k]
        set_scaled(work.centres, 1.0, draws.centres[d], work.centres.size)
        set_scaled(work.scales, 1.0, draws.scales[d], work.scales.size)
        set_scaled(work.contrasts, 1.0, draws.contrasts[d], work.contrasts.size)
        draws.n_groups[d] = join_all(work, draws.bars[d], draws.far[d], draws.merges[d])
