"""Running a client's work in a thread, within its share of the threads."""

import asyncio
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from starlette.requests import Request

from humdinger.server.api.authentication import require_paired
from humdinger.shared.errors import ProtocolError

_JOBS_PER_CLIENT = 2

_Result = TypeVar("_Result")

_job_slots: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()


def job_slots(client_id: str, queue: str = "") -> asyncio.Semaphore:
    """The semaphore that limits one client's jobs, over all its connections.

    Each named `queue` has its own slots, so that covers on a slow disk cannot hold up the client's ranking.
    """
    return _job_slots.setdefault((client_id, queue), asyncio.Semaphore(_JOBS_PER_CLIENT))


async def run_job(request: Request, client_id: str, work: Callable[[], _Result], queue: str = "") -> _Result:
    """Run `work` in a thread once a slot is free, unless the client has left or been revoked by then.

    The request's body must have been read.
    """
    async with job_slots(client_id, queue):
        await require_paired(request, client_id)
        if await request.is_disconnected():
            raise ProtocolError("The connection closed before the request was answered.")
        return await asyncio.to_thread(work)
