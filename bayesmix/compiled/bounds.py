"""Checks for the hand-written accesses that numba's own bounds checking cannot see.

Like numba's, they are compiled in only under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Callable
from typing import Any

from numba.core import cgutils


def require(context: Any, builder: Any, condition: Callable[[], Any], fault: str) -> None:
    if context.enable_boundscheck:
        with cgutils.if_unlikely(builder, builder.not_(condition())):
            context.call_conv.return_user_exc(builder, IndexError, (fault,))


def checked_data(context: Any, builder: Any, kind: Any, value: Any, start: Any, count: Any) -> Any:
    """A pointer to `count` entries from `start` of a contiguous array, counted as if flat."""
    if kind.layout != "C":
        raise TypeError(f"Expected a contiguous array, not {kind}.")
    array = context.make_array(kind)(context, builder, value)

    def is_inside() -> Any:
        # Compared without sign, a negative number is a huge one.
        starts_inside = builder.icmp_unsigned("<=", start, array.nitems)
        room = builder.sub(array.nitems, start)
        return builder.and_(starts_inside, builder.icmp_unsigned("<=", count, room))

    require(context, builder, is_inside, "vector access is out of bounds")
    return builder.gep(array.data, [start])
