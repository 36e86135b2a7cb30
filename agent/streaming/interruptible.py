"""Keeping Ctrl-C and SIGTERM working while FFmpeg waits for a stream or a pipe.

FFmpeg does not return for a signal, and a `KeyboardInterrupt` that is raised in one of PyAV's callbacks is lost. So
the waiting is done in another thread, where Python runs no signal handlers.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from typing import TypeVar

from humdinger.shared.features.framing import Floats

_Result = TypeVar("_Result")


def call_interruptibly(function: Callable[[], _Result]) -> _Result:
    """Call `function` in a daemon thread and wait for it. An interrupt abandons the thread, so exit after one."""
    outcome: Future[_Result] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return outcome.result()


def interruptible(blocks: Iterator[Floats]) -> Generator[Floats]:
    """The same blocks, each awaited with `call_interruptibly`."""
    while (block := call_interruptibly(lambda: next(blocks, None))) is not None:
        yield block
