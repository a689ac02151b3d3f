"""Hooks: compiled functions that a record holds and compiled code calls by address.

That is how the row pass and the sweep run a family without knowing it, and why only the families
in use are ever compiled. A hook's field declares its signature. The function is checked against it
when it is assigned, and each call when it is compiled. An exception passes through to the caller.
"""

from functools import cache
from typing import Any, get_type_hints

from numba import types
from numba.core import cgutils, errors
from numba.extending import lower_builtin, models, register_model, type_callable

from bayesmix.compiled.bounds import require

SCALARS = {int: types.int64, bool: types.int64, float: types.float64, None: types.none}


class HookType(types.Callable):
    """Parameters go by the names of their types, since two records may refer to each other."""

    def __init__(self, parameters: tuple[str, ...], result: Any) -> None:
        self.parameters, self.result = parameters, result
        super().__init__(f"({', '.join(parameters)}) -> {result}")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        passed = [_as_passed(kind) for kind in args]
        if kws or not self._matches(passed, _stands_in_for):
            raise errors.TypingError(f"A hook {self} was called with {tuple(passed)}")
        return self.result(*passed).replace(recvr=self)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return HookType

    def accepts(self, signature: Any, owner: Any) -> bool:
        """Where the field takes its owner, so may the function take a base of it."""

        def fits(kind: Any, name: str) -> bool:
            if name == owner.name:
                return _stands_in_for(owner, kind.name)
            return _stands_in_for(kind, name) if name == "Record" else kind.name == name

        return signature.return_type == self.result and self._matches(signature.args, fits)

    def _matches(self, kinds: Any, fits: Any) -> bool:
        return len(kinds) == len(self.parameters) and all(map(fits, kinds, self.parameters))


def _as_passed(kind: Any) -> Any:
    return types.int64 if isinstance(kind, types.Integer | types.Boolean) else types.unliteral(kind)


def _stands_in_for(kind: Any, name: str) -> bool:
    return name in getattr(kind, "lineage", (kind.name,))


@cache
def compile_hook(hook: Any) -> tuple[Any, int]:
    """Compile an `entry` for the types in its annotations; return its signature and address."""
    hints = get_type_hints(hook.py_func)
    kinds = tuple(SCALARS.get(h) or h._numba_type_ for name, h in hints.items() if name != "return")
    hook.compile(kinds)
    result = hook.overloads[kinds]
    return result.signature, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@register_model(HookType)
class _HookModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@lower_builtin(HookType, HookType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    require(context, builder, lambda: cgutils.is_not_null(builder, args[0]), "a hook is not set")
    convention, result, kinds = context.call_conv, signature.return_type, signature.args[1:]
    callee = builder.inttoptr(args[0], convention.get_function_type(result, kinds).as_pointer())
    status, value = convention.call_function(builder, callee, result, kinds, args[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@type_callable(bool)
def _type_is_set(context: Any) -> Any:
    return lambda hook: types.boolean if isinstance(hook, HookType) else None


@lower_builtin(bool, HookType)
def _is_set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.is_not_null(builder, args[0])
