"""A progress bar that works in a terminal and in a notebook, with or without widgets."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress_bar(label: str, total: int, visible: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that takes the amount of work done so far."""
    # A notebook paints standard error red.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    layout = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}<{remaining}"
    with tqdm(total=total, desc=label, disable=not visible, file=stream, bar_format=layout) as bar:
        yield lambda done: bar.update(done - bar.n)
