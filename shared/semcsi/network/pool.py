"""An executor with a process for each core, which stops at once when its caller does."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

import torch

from semcsi.errors import SemcsiError


@contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """Leaving the block ends the drops that are running, where a plain pool would wait for them."""
    # A fork would inherit PyTorch's threads.
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    with ProcessPoolExecutor(workers, context, _start, (lifeline,)) as pool, lifeline, held:
        try:
            yield pool
        except BrokenExecutor as error:
            raise SemcsiError(
                "a worker was killed, perhaps for want of memory; run again with fewer workers"
            ) from error


def _start(lifeline: Connection) -> None:
    def end_with_the_caller() -> None:
        lifeline.poll(None)  # until its other end is closed, even by the caller's death
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    threading.Thread(target=end_with_the_caller, daemon=True).start()
