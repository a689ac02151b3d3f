"""Plant a bug in compiled code, to show that a check would notice it."""

import inspect
import pkgutil
import sys

from bayesmix.compiled import jit


def _entry_without_cache(function):
    return jit._Dispatcher(function, targetoptions=dict(jit._OPTIONS))


def plant(monkeypatch, target, right, wrong, callers=()):
    """Recompile `target`, a path within bayesmix, with `wrong` in place of `right`.

    Steps and hooks are looked up when a chain is built, so patching one is enough. Other code is
    linked into its callers: name those of the same module, innermost first, up to a step or a hook.
    """
    module_name, name = f"bayesmix.{target}".rsplit(".", 1)
    module = pkgutil.resolve_name(module_name)
    # A module name of its own keeps the mutant's symbols apart from those of the real code.
    namespace = vars(module) | {"__name__": f"planted.{module_name}", "entry": _entry_without_cache}
    source = inspect.getsource(getattr(module, name).py_func)
    assert source.count(right) == 1, f"{target} no longer holds {right!r} exactly once"
    sources = [inspect.getsource(getattr(module, caller).py_func) for caller in callers]
    exec("\n".join([source.replace(right, wrong), *sources]), namespace)
    # Real code that is first compiled meanwhile may link the mutant, and must not be kept on disk.
    monkeypatch.setattr(jit._CacheFiles, "save", lambda *_: None)
    for changed in (name, *callers):
        # Where a family's part is assembled, the name may have been imported.
        package = module_name.rpartition(".")[0]
        for holder in (sys.modules.get(f"{package}.wiring"), sys.modules[package]):
            if getattr(holder, changed, None) is getattr(module, changed):
                monkeypatch.setattr(holder, changed, namespace[changed])
        monkeypatch.setattr(module, changed, namespace[changed])
