"""Records: Python objects whose fields compiled code reads and writes through one pointer.

A record may hold *hooks*, compiled functions that are called by address. That is how the row pass
and the sweep run a family without knowing it, and why only the families in use are ever compiled.
"""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, dataclass_transform, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float64], types.float64[::1]]
Matrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Cube = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Indices = Annotated[NDArray[np.int64], types.int64[::1]]
Labels = Annotated[NDArray[np.int32], types.int32[::1]]
Hook = Annotated[Callable[..., Any] | None, types.int64]
Hooks = Annotated[tuple[Callable[..., Any], ...], types.int64[::1]]

_WORD = ir.IntType(64)
_SCALARS = {int: types.int64, bool: types.int64, float: types.float64}


class RecordType(types.Type):
    """A pointer to 8-byte words: one for a scalar, and the address and shape for an array."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = {}
        self.n_words = 0
        for field, kind in fields.items():
            self.fields[field] = (self.n_words, kind)
            self.n_words += 1 + getattr(kind, "ndim", 0)
        super().__init__(name)


def _numba_type(annotation: Any) -> Any:
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    if get_args(annotation):
        return types.Array(_numba_type(get_args(annotation)[0]), 1, "C")
    return _SCALARS.get(annotation) or annotation._numba_type_


@cache
def hook_address(hook: Any) -> int:
    """Compile an `entry` for the types in its annotations."""
    hints = get_type_hints(hook.py_func, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    hook.compile(signature)
    return types.CompileResultWAP(hook.overloads[signature]).address


def _address(value: Any) -> int:
    if value is None:
        return 0
    return value.address if isinstance(value, Record) else hook_address(value)


class _Field:
    """Keeps a field's Python value alive and its words up to date."""

    def __init__(self, name: str, word: int, kind: Any, annotation: Any) -> None:
        self.name, self.word, self.kind = name, word, kind
        self.scalar = annotation if annotation in _SCALARS else None

    def __get__(self, record: Any, owner: Any = None) -> Any:
        if record is None:
            return self
        if self.scalar is None:
            return record._held[self.name][0]
        return self.scalar(self._words(record)[self.word])

    def __set__(self, record: Any, value: Any) -> None:
        if self.scalar is not None:
            self._words(record)[self.word] = value
            return
        array = None
        if isinstance(self.kind, types.Array):
            array = self._checked_array(value)
            words = (array.ctypes.data, *array.shape)
        else:
            words = (_address(value),)
        record._held[self.name] = (value, array)
        record._words[self.word : self.word + len(words)] = words

    def _words(self, record: Any) -> Any:
        return record._words.view(np.float64) if self.scalar is float else record._words

    def _checked_array(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return np.array([_address(item) for item in value], dtype=np.int64)
        matches = value.ndim == self.kind.ndim and value.dtype == self.kind.dtype.name
        if not (matches and value.flags.c_contiguous):
            raise TypeError(f"{self.name} must be {self.kind}, not {value.dtype}{value.shape}")
        return value


@dataclass_transform(kw_only_default=True, eq_default=False)
class Record:
    """Declare fields as in a dataclass. A subclass can stand in for its base in compiled code."""

    _numba_type_: ClassVar[Any] = RecordType("Record", {})
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        hints = {name: hint for name, hint in hints.items() if not name.startswith("_")}
        kinds = {name: _numba_type(hint) for name, hint in hints.items()}
        cls._numba_type_ = RecordType(f"{cls.__module__}.{cls.__name__}", kinds)
        cls._defaults = cls._defaults | {n: v for n, v in vars(cls).items() if n in hints}
        for name, (word, kind) in cls._numba_type_.fields.items():
            setattr(cls, name, _Field(name, word, kind, hints[name]))

    def __init__(self, **values: Any) -> None:
        values = self._defaults | values
        if mismatch := values.keys() ^ self._numba_type_.fields.keys():
            raise TypeError(f"{type(self).__name__}: missing or unknown fields {sorted(mismatch)}")
        self._words = np.zeros(self._numba_type_.n_words, dtype=np.int64)
        self._held: dict[str, Any] = {}
        self.address = self._words.ctypes.data
        for name, value in values.items():
            setattr(self, name, value)

    def __getstate__(self) -> Any:
        raise TypeError(f"{type(self).__name__} holds addresses, so it cannot be copied or pickled")


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    padded = np.zeros(int(np.prod(shape)) + 7)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + padded.size - 7].reshape(shape)


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, record_type: Any) -> None:
        super().__init__(manager, record_type, _WORD.as_pointer())


@unbox(RecordType)
def _unbox_record(record_type: Any, record: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(record, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _RecordAttributes(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record_type: Any, name: str) -> Any:
        return record_type.fields[name][1] if name in record_type.fields else None


def _word_pointer(builder: Any, record: Any, word: int, llvm_type: Any) -> Any:
    return builder.bitcast(builder.gep(record, [_WORD(word)]), llvm_type.as_pointer())


@lower_getattr_generic(RecordType)
def _read_field(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> Any:
    word, kind = record_type.fields[name]
    if not isinstance(kind, types.Array):
        return builder.load(_word_pointer(builder, record, word, context.get_value_type(kind)))
    item = context.get_data_type(kind.dtype)
    data = builder.load(_word_pointer(builder, record, word, item.as_pointer()))
    shape = [
        builder.load(_word_pointer(builder, record, word + 1 + axis, _WORD))
        for axis in range(kind.ndim)
    ]
    strides = [_WORD(context.get_abi_sizeof(item))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@lower_setattr_generic(RecordType)
def _write_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    word, kind = signature.args[0].fields[name]
    value = context.cast(builder, args[1], signature.args[1], kind)
    builder.store(value, _word_pointer(builder, args[0], word, value.type))


def _hook_caller(result_type: Any) -> Any:
    def typer(typing_context: Any, hook: Any, *args: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = cgutils.unpack_tuple(builder, values[1])
            result = context.get_value_type(result_type)
            callee = ir.FunctionType(result, [argument.type for argument in arguments])
            return builder.call(builder.inttoptr(values[0], callee.as_pointer()), arguments)

        widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in args]
        return result_type(types.int64, types.StarArgTuple.from_types(widened)), generate

    return intrinsic(typer)


# `call(hook, ...)` runs a hook that returns nothing, `ask(hook, ...)` one that returns a float.
# Nothing checks the arguments: pass records, integers and floats exactly as the hook declares them.
call = _hook_caller(types.none)
ask = _hook_caller(types.float64)
