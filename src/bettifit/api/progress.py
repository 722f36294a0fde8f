"""Telling the user how a long job is going, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as rich
from rich.console import Console

from bettifit.kernels.jit import when_compiling


class _CompileNotice:
    was_shown = False  # once in a process is enough

    def __init__(self, console: Console) -> None:
        self._console = console

    def __call__(self) -> None:
        if not _CompileNotice.was_shown:
            self._console.print("Compiling the kernels. This happens once, and takes a moment.")
        _CompileNotice.was_shown = True


def notify(message: str) -> None:
    """Say why nothing is happening. This shows even where progress does not."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(
    *, shown: bool, doing: str = "Simulating", did: str = "Simulated", things: str = "runs"
) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (runs done, runs wanted). In a log, it prints a line every tenth."""
    console = Console(stderr=True, quiet=not shown)
    bar = rich.Progress(
        doing,
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        "left",
        console=console,
        speed_estimate_period=300,
        transient=True,
        disable=not (shown and (console.is_terminal or console.is_jupyter)),
    )

    def report(done: int, wanted: int) -> None:
        task = bar.tasks[-1] if bar.tasks else None
        if task is None or task.finished or task.total != wanted:
            if 0 < done < wanted:
                console.print(f"Resuming: {done:,} of {wanted:,} runs are in the bank.")
            bar.add_task("", total=wanted, completed=done, visible=done < wanted)
            return
        new_tenth = 10 * done // wanted > 10 * task.completed // wanted
        bar.update(task.id, completed=done, visible=done < wanted)
        if bar.disable and new_tenth and wanted >= 100:
            left = f", about {task.time_remaining:.0f} s left" if task.time_remaining else ""
            console.print(f"{did} {done:,} of {wanted:,} {things}{left}.")

    # rich 13 ends even a disabled bar with an empty line.
    with nullcontext() if bar.disable else bar, when_compiling(_CompileNotice(console)):
        yield report
