"""Progress bars, on a terminal only. A recipe pipes its steps into a log, and sets TERMINAL_VARIABLE for them."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

TERMINAL_VARIABLE = "XENOPHONE_TERMINAL"


def show_progress[Item](items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Iterate over items with a progress bar, if there is a terminal.

    Args:
        items: The items.
        total: The number of items. Fewer than two show no bar.
        description: The label of the bar; empty shows none.

    Yields:
        The items, unchanged.
    """
    with ExitStack() as stack:
        terminal = sys.stderr
        if terminal_path := os.environ.get(TERMINAL_VARIABLE):
            with suppress(OSError):
                terminal = stack.enter_context(os.fdopen(os.open(terminal_path, os.O_WRONLY), "w", encoding="utf-8"))
        if description and total > 1 and terminal and terminal.isatty():
            from tqdm import tqdm

            progress_bar = tqdm(items, description, total, leave=False, file=terminal, dynamic_ncols=True, delay=0.3)
            items = stack.enter_context(progress_bar)
        yield from items
