"""What a live query shows while it runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from humdinger.agent.ui.output import MORE_PLEASE, note
from humdinger.shared.features.framing import Records
from humdinger.shared.messages import Ranking


class View(Protocol):
    """The display of a live query."""

    def hear(self, pitch: Records, heard_s: float, heard_anything: bool) -> None:
        """Take the latest `PITCH` records."""

    def rank(self, ranking: Ranking, wants_more: bool) -> None:
        """Take the latest ranking, and whether to ask the user to go on."""


class _Undrawn:
    def __init__(self) -> None:
        self._has_asked = False

    def hear(self, pitch: Records, heard_s: float, heard_anything: bool) -> None:
        pass

    def rank(self, ranking: Ranking, wants_more: bool) -> None:
        if wants_more and not self._has_asked:
            note(MORE_PLEASE)
        self._has_asked = wants_more


@contextmanager
def open_view(draw: bool) -> Iterator[View]:
    """Open a `TerminalView` if `draw` is set and standard output is a terminal, or else one that only asks for more."""
    if not (draw and sys.stdout.isatty()):
        yield _Undrawn()
        return
    from humdinger.agent.ui.terminal import TerminalView

    with TerminalView() as view:
        yield view
