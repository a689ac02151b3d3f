"""The `bayesmix` command."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from bayesmix.cli.messages import as_line
from bayesmix.cli.parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the console cannot show must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    if arguments is None:
        _start_quickly()
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        warnings.simplefilter("ignore", FutureWarning)  # Libraries' notices to programmers.
        try:
            # Only now, so that --help and mistakes in the arguments need no NumPy.
            from bayesmix.cli import commands
            from bayesmix.posterior.diagnose.advice import called_from

            with called_from("command"):
                getattr(commands, options.command)(options)
            sys.stdout.flush()
        except BrokenPipeError:
            # A reader such as `head` has had enough; Python would flush again on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt:
            print("bayesmix: interrupted", file=sys.stderr)
            return 130
        except Exception as error:
            if options.traceback:
                raise
            print(f"bayesmix: error: {as_line(error)}", file=sys.stderr)
            return 1
    return 0


def _start_quickly() -> None:
    """For a process that runs one command, which spends most of a short life importing."""
    # Searching the imported objects for garbage, as they come and at the end, takes a third of it.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"bayesmix: warning: {as_line(message)}", file=sys.stderr)
