"""Records: Python objects whose fields compiled code reads and writes through one pointer."""

import math
from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from types import UnionType
from typing import Annotated, Any, ClassVar, Self, Union, dataclass_transform, get_args, get_origin

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from bayesmix.compiled.hooks import SCALARS, HookType, compile_hook

Vector = Annotated[NDArray[np.float64], types.float64[::1]]
Matrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Cube = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Indices = Annotated[NDArray[np.int64], types.int64[::1]]
Labels = Annotated[NDArray[np.int32], types.int32[::1]]
NO_HOOK: Any = None  # the default of a hook that only some passes call

_WORD = ir.IntType(64)


class RecordType(types.Type):
    """A pointer to 8-byte words: one for a scalar, and the address and shape for an array."""

    def __init__(self, name: str, fields: dict[str, Any], bases: tuple[str, ...] = ()) -> None:
        self.lineage, self.fields = (name, *bases), {}
        self.n_words = 0
        for field, kind in fields.items():
            self.fields[field] = (self.n_words, kind)
            self.n_words += 1 + getattr(kind, "ndim", 0)
        super().__init__(name)


def _numba_type(annotation: Any, owner: str, module: str) -> Any:
    """Of a field of the record `owner`, declared in `module`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return arguments[1]
    if origin in (Union, UnionType):
        return _numba_type(arguments[0], owner, module)
    if origin is Callable:
        names = tuple(_type_name(parameter, owner, module) for parameter in arguments[0])
        return HookType(names, SCALARS.get(arguments[1], types.none))
    if origin is tuple:
        return types.Array(_numba_type(arguments[0], owner, module), 1, "C")
    return SCALARS.get(annotation) or annotation._numba_type_


def _type_name(annotation: Any, owner: str, module: str) -> str:
    if isinstance(annotation, str):
        return f"{module}.{annotation}"
    return {Self: owner, Any: "Record"}.get(annotation) or _numba_type(annotation, "", "").name


class _Field:
    """Keeps a field's Python value alive and its words up to date."""

    def __init__(self, name: str, word: int, kind: Any, annotation: Any) -> None:
        self.name, self.word, self.kind = name, word, kind
        self.scalar = annotation if annotation in SCALARS else None
        # Asking numba's types takes longer than the assignment.
        self.is_array, self.is_hook = isinstance(kind, types.Array), isinstance(kind, HookType)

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
        if self.is_array:
            array = self._checked_array(value)
            words = (array.ctypes.data, *array.shape)
        elif self.is_hook:
            words = (0 if value is None else _hook_address(self, value, record._numba_type_),)
        else:
            words = (self._record_address(value, self.kind),)
        record._held[self.name] = (value, array)
        record._words[self.word : self.word + len(words)] = words

    def _words(self, record: Any) -> Any:
        return record._words.view(np.float64) if self.scalar is float else record._words

    def _record_address(self, value: Any, kind: Any) -> int:
        if kind.name not in value._numba_type_.lineage:
            raise TypeError(f"{self.name} must hold {kind}, not {type(value).__name__}")
        return value.address

    def _checked_array(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return np.array([self._record_address(v, self.kind.dtype) for v in value], np.int64)
        matches = value.ndim == self.kind.ndim and value.dtype == self.kind.dtype.name
        if not (matches and value.flags.c_contiguous):
            raise TypeError(f"{self.name} must be {self.kind}, not {value.dtype}{value.shape}")
        return value


@cache
def _hook_address(field: _Field, hook: Any, owner: Any) -> int:
    signature, address = compile_hook(hook)
    if not field.kind.accepts(signature, owner):
        raise TypeError(f"{field.name} must be {field.kind}, but {hook.__name__} is {signature}")
    return address


@dataclass_transform(kw_only_default=True, eq_default=False)
class Record:
    """Declare fields as in a dataclass. A subclass can stand in for its base in compiled code.

    A field declared as a `Callable` is a hook. Its parameters are records, integers and floats.
    """

    _numba_type_: ClassVar[Any] = RecordType("Record", {})
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        own_name, hints, kinds = f"{cls.__module__}.{cls.__qualname__}", {}, {}
        for base in reversed(cls.__mro__[: cls.__mro__.index(Record)]):
            for name, hint in get_annotations(base).items():
                hints[name], kinds[name] = hint, _numba_type(hint, own_name, base.__module__)
        cls._numba_type_ = RecordType(own_name, kinds, cls._numba_type_.lineage)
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
    padded = np.zeros(math.prod(shape) + 7)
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
