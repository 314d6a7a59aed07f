"""Results go to standard output; progress, notices and errors to standard error."""

import contextlib
import ctypes
import json
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

TRACEBACK = "ENSPRUNE_TRACEBACK"


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    from ..io.selections import plain

    print(json.dumps(document, indent=2, default=plain, allow_nan=False))


def print_table(frame: Any) -> None:
    from ..report.tables import as_text

    print(as_text(frame))


@contextlib.contextmanager
def library_output_on_stderr() -> Iterator[None]:
    """Keep standard output for results, whatever Python code, C code or a child process prints."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        if sys.__stdout__ is not None:
            sys.__stdout__.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(results, 1)
        os.close(results)


@contextlib.contextmanager
def errors_reported() -> Iterator[None]:
    """Bad input exits with 2 and a bug with 1, without a traceback. A warning is one line, once."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := " ".join(str(message).split())) not in shown:
            shown.add(text)
            notice(f"Warning: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            yield
        except Exception as error:
            if os.environ.get(TRACEBACK):
                raise
            status, message = _explained(error)
            notice(message)
            sys.exit(status)


def _explained(error: Exception) -> tuple[int, str]:
    from ..values import EnspruneError, PluginError

    if isinstance(error, MemoryError):
        return 2, "Error: Out of memory. Use fewer rows or a smaller pool."
    broke_contract = isinstance(error, PluginError) and error.rule != PluginError.rule
    if isinstance(error, EnspruneError) and not broke_contract:
        return 2, f"Error: {error}"
    return 1, (
        f"Error: {type(error).__name__}: {error}\nThis is a bug in ensprune or a plugin, not in "
        f"your input. For the traceback, run again with {TRACEBACK}=1 in the environment."
    )


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """A bar with the time left on a terminal. Elsewhere, a line per stage, more for long ones."""
    from rich.console import Console
    from rich.progress import Progress

    from ..values.progress import watching

    console = Console(stderr=True)
    bar = Progress(
        console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=3600
    )
    task = bar.add_task("", total=None)
    last_stage, last_line = "", 0.0

    def watch(stage: str, done: int, total: int, depth: int) -> None:
        nonlocal last_stage, last_line
        if depth:  # The stage around it shows the progress.
            return
        if stage != last_stage:
            bar.reset(task, description=stage)
        bar.update(task, completed=done, total=total or None)
        if not console.is_terminal and (stage != last_stage or bar.get_time() - last_line > 10):
            left = bar.tasks[0].time_remaining
            notice(
                f"{stage}: {done} of {total}, about {left:.0f} s left"
                if done and left
                else f"{stage}..."
            )
            last_line = bar.get_time()
        last_stage = stage

    with (
        library_output_on_stderr(),
        bar if console.is_terminal else contextlib.nullcontext(),
        watching(watch),
    ):
        yield
