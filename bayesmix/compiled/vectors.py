"""Level-one operations on the first n entries of contiguous arrays.

They are emitted in place, as a loop over eights and then a four, a two and a one: at the lengths
met here, a call to BLAS or the loop vectoriser's own checks would cost more than the arithmetic.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from bayesmix.compiled.bounds import checked_data
from bayesmix.compiled.lanes import broadcast, horizontal_sum


def _in_pieces(builder: Any, n: Any, emit: Callable[[Any, int], None]) -> None:
    word = n.type
    with cgutils.for_range_slice(builder, word(0), builder.and_(n, word(-8)), word(8)) as (at, _):
        emit(at, 8)
    for width in (4, 2, 1):
        with builder.if_then(cgutils.is_not_null(builder, builder.and_(n, word(width)))):
            emit(builder.and_(n, word(-2 * width)), width)


def _piece(context: Any, builder: Any, kind: Any, array: Any, start: Any, width: int) -> Any:
    data = checked_data(context, builder, kind, array, start, start.type(width))
    return builder.bitcast(data, ir.VectorType(ir.DoubleType(), width).as_pointer())


def _scaled_into(keep_target: bool) -> Any:
    def typer(typing_context: Any, target: Any, scale: Any, source: Any, n: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def emit(start: Any, width: int) -> None:
                out = _piece(context, builder, target, args[0], start, width)
                x = builder.load(_piece(context, builder, source, args[2], start, width), align=8)
                result = builder.fmul(broadcast(builder, args[1], width), x)
                if keep_target:
                    result = builder.fadd(builder.load(out, align=8), result)
                builder.store(result, out, align=8)

            _in_pieces(builder, args[3], emit)

        return types.none(target, types.float64, source, types.int64), generate

    return intrinsic(typer)


add_scaled = _scaled_into(keep_target=True)  # target[:n] += scale * source[:n]
set_scaled = _scaled_into(keep_target=False)  # target[:n] = scale * source[:n]


@intrinsic
def fill(typing_context: Any, target: Any, value: Any, n: Any) -> Any:
    """target[:n] = value"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def emit(start: Any, width: int) -> None:
            out = _piece(context, builder, target, args[0], start, width)
            builder.store(broadcast(builder, args[1], width), out, align=8)

        _in_pieces(builder, args[2], emit)

    return types.none(target, types.float64, types.int64), generate


@intrinsic
def dot(typing_context: Any, left: Any, right: Any, n: Any) -> Any:
    """left[:n] @ right[:n]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = cgutils.alloca_once_value(builder, ir.VectorType(ir.DoubleType(), 8)(None))
        narrow = cgutils.alloca_once_value(builder, ir.DoubleType()(0.0))

        def emit(start: Any, width: int) -> None:
            x = builder.load(_piece(context, builder, left, args[0], start, width), align=8)
            y = builder.load(_piece(context, builder, right, args[1], start, width), align=8)
            product = builder.fmul(x, y)
            into, term = (
                (wide, product) if width == 8 else (narrow, horizontal_sum(builder, product))
            )
            builder.store(builder.fadd(builder.load(into), term), into)

        _in_pieces(builder, args[2], emit)
        return builder.fadd(horizontal_sum(builder, builder.load(wide)), builder.load(narrow))

    return types.float64(left, right, types.int64), generate
