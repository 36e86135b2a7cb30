"""What is wrong with a server that nobody watches."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from humdinger.shared.errors import HumdingerError

_log = logging.getLogger(__name__)


class Problems:
    """The standing faults, by topic. Each is logged once, and shown by `status` until it is cleared."""

    def __init__(self) -> None:
        self._by_topic: dict[str, str] = {}

    def first(self) -> str | None:
        """The oldest, if there is any."""
        return next(iter(self._by_topic.copy().values()), None)

    def note(self, topic: str, problem: str, cause: Exception | None = None) -> None:
        """Set a topic's problem."""
        if self._by_topic.get(topic) != problem:
            _log.error("%s", problem, exc_info=cause)
        self._by_topic[topic] = problem

    def clear(self, topic: str) -> None:
        """Drop a topic's problem, if it has one."""
        self._by_topic.pop(topic, None)

    @contextmanager
    def catching(self, work: str) -> Iterator[None]:
        """Note any failure of this work under its name, instead of raising it. Success clears it."""
        try:
            yield
        except HumdingerError as error:
            self.note(work, str(error))
        except Exception as error:
            self.note(work, f"{work} failed ({error!r}); see the server's log.", error)
        else:
            self.clear(work)
