"""What a live query shows while it runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from humdinger.shared.features.framing import Records
from humdinger.shared.messages import Ranking


class View(Protocol):
    """The display of a live query."""

    def hear(self, pitch: Records, heard_s: float, heard_anything: bool) -> None:
        """Take the latest `PITCH` records."""

    def rank(self, ranking: Ranking) -> None:
        """Take the latest ranking."""


class _Unseen:
    def hear(self, pitch: Records, heard_s: float, heard_anything: bool) -> None:
        pass

    def rank(self, ranking: Ranking) -> None:
        pass


@contextmanager
def open_view(draw: bool) -> Iterator[View]:
    """Open a `TerminalView` if `draw` is set and standard output is a terminal, or else a view that shows nothing."""
    if not (draw and sys.stdout.isatty()):
        yield _Unseen()
        return
    from humdinger.agent.ui.terminal import TerminalView

    with TerminalView() as view:
        yield view
