"""Numba's compiler, less the work that kernels do not need, which is a third of the first call.

Numba optimises each function twice and makes machine code of it, and again in each of its callers.
Here a kernel is only lowered, and is optimised once with the entry that it is linked into.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _EntryLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Without the first round, which only serves to prune reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _KernelLibrary(JITCodeLibrary):
    """It never reaches the execution engine, so it has no address and no environment."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LeanCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        kind = _KernelLibrary if self.state.flags.no_cpython_wrapper else _EntryLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # Its many short-lived objects would have the collector go through all of PyMC's, often.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
