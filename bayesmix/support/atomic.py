"""Write a file so that a failure leaves the old one whole, and nothing else behind.

An error, Ctrl-C, SIGTERM or SIGHUP removes the temporary file. It stays after SIGKILL, and after
one of those two signals if a thread other than the main one was writing.
"""

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from secrets import token_hex

# By default these end the process at once, without running any `finally`.
_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if nothing is raised."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    temporary = target.with_name(f".bayesmix-{token_hex(8)}{target.suffix}")
    try:
        with _removed_at_last(temporary):
            temporary.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
    except OSError as error:
        if not error.errno or error.filename not in (None, str(temporary)):
            raise
        message = f"Cannot write {path}: {error.strerror}. Any older file is unchanged."
        raise OSError(error.errno, message) from error


@contextmanager
def _removed_at_last(path: Path) -> Iterator[None]:
    def end(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # A container's first process survives the signal.

    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            for number in _ENDINGS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    cleanup.callback(signal.signal, number, signal.signal(number, end))
        cleanup.callback(path.unlink, missing_ok=True)
        yield
