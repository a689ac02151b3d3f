"""Lanes: one value for each row of a strip, held in the processor's vector registers.

Explicit vectors let a kernel keep its sums in registers, which the loop vectoriser cannot be made
to do. Arithmetic and comparisons work on lanes as on floats, and a float stands for all lanes.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayesmix.compiled.bounds import checked_data
from bayesmix.compiled.jit import inline

# Those that numba compiles for and keys its cache by, which need not be this machine's.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Four registers a value: two running sums then hide the latency of a multiply-add.
LANES = 32 if "+avx512f" in _FEATURES else 16

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _VectorType(types.Type):
    pass


_lanes, _mask = _VectorType("Lanes"), _VectorType("Mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _FLAGS)


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    index = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, index(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(index, width)(None))


def horizontal_sum(builder: Any, vector: Any) -> Any:
    double = ir.DoubleType()
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f64"
    signature = ir.FunctionType(double, [double, vector.type])
    reduce = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(reduce, [double(-0.0), vector], fastmath=("reassoc",))


def _as_lanes(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        value
        if isinstance(kind, _VectorType)
        else broadcast(builder, context.cast(builder, value, kind, types.float64), LANES)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _define_operator(function: Any, result: Any, emit: Any) -> None:
    @type_callable(function)
    def _type(typing_context: Any) -> Any:
        return lambda left, right: result if _lanes in (left, right) else None

    @lower_builtin(function, _lanes, _lanes)
    @lower_builtin(function, _lanes, types.Number)
    @lower_builtin(function, types.Number, _lanes)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *_as_lanes(context, builder, signature.args, args))


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define_operator(
            getattr(operator, _prefix + _name),
            _lanes,
            lambda builder, a, b, op="f" + _name[-3:]: getattr(builder, op)(a, b),
        )
for _name, _symbol in (("lt", "<"), ("le", "<="), ("gt", ">"), ("eq", "=="), ("ne", "!=")):
    _define_operator(
        getattr(operator, _name),
        _mask,
        lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b),
    )


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, count = signature.args[0], args[1].type(LANES)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    data = checked_data(context, builder, kind, args[0], args[1], count)
    return builder.bitcast(data, vector.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """The LANES entries from `start` of a contiguous array, counted as if it were flat."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, signature, args), align=4)
        return values if array.dtype == types.float64 else builder.sitofp(values, _FLOATS)

    return _lanes(array, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, values: Any) -> Any:
    """The inverse of `load`, for an array of floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.none(array, types.int64, _lanes), generate


@intrinsic
def copy_row(
    typing_context: Any, source: Any, row: Any, target: Any, place: Any, n_columns: Any
) -> Any:
    """Copy a row's first columns from one array of (strip, column, lane) to another."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word = args[1].type

        def cell(kind: Any, array: Any, number: Any, column: Any) -> Any:
            shape = context.make_array(kind)(context, builder, array).shape
            first = builder.mul(builder.udiv(number, word(LANES)), builder.extract_value(shape, 1))
            start = builder.mul(builder.add(first, column), word(LANES))
            start = builder.add(start, builder.urem(number, word(LANES)))
            return checked_data(context, builder, kind, array, start, word(1))

        with cgutils.for_range(builder, args[4]) as loop:
            # Atomic, or the loop is vectorised into gathers, which are slower.
            value = builder.load_atomic(cell(source, args[0], args[1], loop.index), "unordered", 8)
            builder.store(value, cell(target, args[2], args[3], loop.index))

    return types.none(source, types.int64, target, types.int64, types.int64), generate


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    return _lanes(types.float64), lambda c, builder, s, args: broadcast(builder, args[0], LANES)


@intrinsic
def lane_numbers(typing_context: Any) -> Any:
    return _lanes(), lambda *_: _FLOATS([float(lane) for lane in range(LANES)])


@intrinsic
def where(typing_context: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(*_as_lanes(context, builder, signature.args, args))

    return _lanes(_mask, chosen, otherwise), generate


@intrinsic
def bits(typing_context: Any, mask: Any) -> Any:
    """An integer with bit i set where lane i is true."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_mask), generate


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def total(typing_context: Any, values: Any) -> Any:
    return types.float64(_lanes), lambda c, builder, s, args: horizontal_sum(builder, args[0])


@inline
def in_lane(values: Any, lane: int) -> float:
    return total(where(lane_numbers() == lane, values, 0.0))


@intrinsic
def sqrt(typing_context: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _lanes(_lanes), generate


@intrinsic
def _power_of_two(typing_context: Any, shifted: Any) -> Any:
    """2^n, from n + _ROUNDER: the sum's low bits hold n."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.add(builder.bitcast(args[0], _WORDS), _WORDS([1023] * LANES))
        return builder.bitcast(builder.shl(biased, _WORDS([52] * LANES)), _FLOATS)

    return _lanes(_lanes), generate


_ROUNDER = 1.5 * 2.0**52
_LOG_2 = math.log(2.0)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
# Far enough out to be nothing, near enough that products stay clear of slow subnormal numbers.
_EXP_LIMIT = 300.0


@inline
def rint(x: Any) -> Any:
    """The nearest whole numbers, below 2^51."""
    return (x + _ROUNDER) - _ROUNDER


@inline
def clip(x: Any, low: Any, high: Any) -> Any:
    """NaN becomes `low`."""
    return where(x > low, where(x < high, x, high), low)


@inline
def exp(x: Any) -> Any:
    """exp(x) to 3e-13 relative, zero below -300 and level above 300."""
    bounded = where(x < _EXP_LIMIT, x, _EXP_LIMIT)
    shifted = bounded * (1 / _LOG_2) + _ROUNDER
    remainder = bounded - (shifted - _ROUNDER) * _LOG_2
    series = splat(0.0)
    for coefficient in _TAYLOR:
        series = series * remainder + coefficient
    return where(x > -_EXP_LIMIT, series * _power_of_two(shifted), 0.0)


@intrinsic
def _split_float(typing_context: Any, x: Any) -> Any:
    """m and n with x = m 2^n, and m between the square roots of 1/2 and 2."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, width = builder.bitcast(args[0], _WORDS), _WORDS([52] * LANES)
        exponent = builder.ashr(builder.sub(words, _WORDS([_ROOT_HALF_BITS] * LANES)), width)
        mantissa = builder.bitcast(builder.sub(words, builder.shl(exponent, width)), _FLOATS)
        narrow = builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES))
        parts = mantissa, builder.sitofp(narrow, _FLOATS)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_lanes, 2)(_lanes), generate


_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ATANH = tuple(2 / power for power in range(15, 0, -2))


@inline
def log(x: Any) -> Any:
    """log(x) to 2e-14, for positive normal numbers."""
    mantissa, exponent = _split_float(x)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series, square = splat(0.0), z * z
    for coefficient in _ATANH:
        series = series * square + coefficient
    return series * z + exponent * _LOG_2


GOLDEN_GAMMA = 0x9E3779B97F4A7C15 - 2**64


def _scramble(builder: Any, word: Any) -> Any:
    """SplitMix64's output function (Steele, Lea & Flood 2014), on a word or a vector of words."""

    def constant(value: int) -> Any:
        return word.type([value] * LANES if word.type == _WORDS else value)

    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        word = builder.mul(builder.xor(word, builder.lshr(word, constant(shift))), constant(factor))
    return word


@intrinsic
def scramble(typing_context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda c, builder, s, args: _scramble(builder, args[0])


@intrinsic
def row_uniforms(typing_context: Any, key: Any, first_row: Any) -> Any:
    """A uniform draw on [0, 1) for each row that depends on the key and the row's number alone."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = builder.add(broadcast(builder, args[1], LANES), _WORDS(list(range(LANES))))
        steps = builder.mul(rows, _WORDS([GOLDEN_GAMMA] * LANES))
        words = _scramble(builder, builder.add(broadcast(builder, args[0], LANES), steps))
        mantissas = builder.lshr(words, _WORDS([12] * LANES))
        one_to_two = builder.or_(mantissas, _WORDS([1023 << 52] * LANES))
        return builder.fsub(builder.bitcast(one_to_two, _FLOATS), _FLOATS([1.0] * LANES))

    return _lanes(types.int64, types.int64), generate
