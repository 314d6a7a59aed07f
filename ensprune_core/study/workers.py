"""Running folds in this machine's processes, or on a cluster."""

import os
import threading
import time
from collections.abc import Iterator

import joblib

from ..values import EnspruneError
from .folder import Folder
from .folds import Fold, Result
from .protocol import failed, run_fold

#: Folds by their position in the study, each with the cells of it that are known.
Work = dict[int, tuple[Fold, dict[str, Result]]]
Finished = Iterator[tuple[int, dict[str, Result]]]


def run_here(work: Work, folder: Folder | None, jobs: int) -> Finished:
    parallel = joblib.Parallel(
        n_jobs=jobs,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_exit_after,
        initargs=(os.getpid(),),
    )
    yield from parallel(
        joblib.delayed(_Task(position, *item, folder))() for position, item in work.items()
    )


def _exit_after(study: int) -> None:
    """A worker would outlive a study that was killed."""

    def watch() -> None:
        while os.getppid() == study:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def run_on_cluster(work: Work, folder: Folder | None, address: str) -> Finished:
    """Workers may not share this disk, so a fold's cells are stored when they come back."""
    try:
        import distributed

        client = distributed.Client(address, set_as_default=False, timeout=10)
    except ImportError as error:
        raise EnspruneError("A scheduler needs the extra: pip install '.[dask]'.") from error
    except (OSError, ValueError) as error:
        raise EnspruneError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        positions = {
            client.submit(_Task(i, *item, None), pure=False): i for i, item in work.items()
        }
        for future in distributed.as_completed(positions, loop=client.loop):
            fold, known = work[position := positions[future]]
            try:
                _, new = future.result()
            except Exception as error:  # The fold killed every worker that tried it.
                new = {cell.key: failed(error) for cell in fold.cells if cell.key not in known}
            if folder is not None:
                for key, result in new.items():
                    folder.keep(key, result)
            yield position, new


class _Task:
    """A fold as one opaque callable, which Dask does not look into."""

    def __init__(
        self, position: int, fold: Fold, known: dict[str, Result], folder: Folder | None
    ) -> None:
        self.position, self.fold, self.known, self.folder = position, fold, known, folder

    def __call__(self) -> tuple[int, dict[str, Result]]:
        keep = None if self.folder is None else self.folder.keep
        return self.position, run_fold(self.fold, self.known, keep)
