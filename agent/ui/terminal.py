"""The terminal view: input level, the pitch line and the ranking, updated in place."""

import time
from collections.abc import Iterator
from typing import Self

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.segment import Segment, Segments
from rich.style import Style

from humdinger.agent.capture.microphone import MUTED
from humdinger.agent.ui.output import (
    MORE_PLEASE,
    headline,
    indexing_warning,
    position_label,
    result_label,
    version_line,
)
from humdinger.shared.features.framing import Records
from humdinger.shared.features.pitch import PITCH, VOICED, energy_db
from humdinger.shared.messages import Ranking

_REDRAW_S = 0.11  # Shorter is smoother, and takes more processor time.
_WIDEST = 100
_PITCH_ROWS = 5
_METER_CELLS = 24
_METER_FLOOR_DB = -72.0
_BAR_CELLS = 10
_BRAILLE_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])
_NOTE_NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
_BOLD, _DIM, _ACCENT, _WARNING = Style(bold=True), Style(dim=True), Style(color="cyan"), Style(color="yellow")
_VERDICT_STYLES = {"match": Style(color="green", bold=True), "unsure": _WARNING, "none": _DIM}

Line = list[Segment]


class TerminalView:
    """A `View` that redraws itself in a terminal.

    Lines are built as segments, not markup: that is quick, and a title cannot be taken for a style.
    """

    def __init__(self) -> None:
        self._live = Live(
            console=Console(),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._pitch = np.zeros(2 * _WIDEST, PITCH)
        self._centre_midi: float | None = None
        self._heard_s = 0.0
        self._seems_muted = False
        self._ranking: Ranking | None = None
        self._wants_more = False
        self._drawn_s = 0.0

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def hear(self, pitch: Records, heard_s: float, heard_anything: bool) -> None:
        """Add these `PITCH` records to the pitch line and the level meter."""
        self._pitch = np.concatenate([self._pitch, pitch])[-2 * _WIDEST :]
        self._heard_s, self._seems_muted = heard_s, heard_s > 3 and not heard_anything
        self._draw(after_s=1.5 * _REDRAW_S if self._ranking else _REDRAW_S)  # A ranking is about to come.

    def rank(self, ranking: Ranking, wants_more: bool) -> None:
        """Show this ranking in place of the last."""
        self._ranking, self._wants_more = ranking, wants_more
        self._draw(after_s=_REDRAW_S)

    def _draw(self, after_s: float) -> None:
        if time.monotonic() - self._drawn_s < after_s:
            return
        self._drawn_s = time.monotonic()
        width, height = self._live.console.size
        width = min(width - 1, _WIDEST)
        lines = [self._level_line(), *self._pitch_lines(width), *self._ranking_lines()][: height - 1]
        fitted = (Segment.adjust_line_length(line, width, pad=False) for line in lines)
        self._live.update(Segments([part for line in fitted for part in (*line, Segment.line())]), refresh=True)

    def _level_line(self) -> Line:
        latest = self._pitch[-3:]
        level_db = float(energy_db(latest).max())
        midi = round(int(latest["cents"][-1]) / 100)
        note = f"{_NOTE_NAMES[midi % 12]}{midi // 12 - 1}" if latest["voicing"].min() > 255 * VOICED else ""
        return [
            Segment(f"{self._heard_s:5.1f} s  ", _BOLD),
            *_bar(1 - level_db / _METER_FLOOR_DB, _METER_CELLS, _WARNING if level_db > -6 else _ACCENT),
            Segment(f" {level_db:4.0f} dB  ", _DIM),
            Segment(note, _ACCENT),
        ]

    def _pitch_lines(self, width: int) -> Iterator[Line]:
        """A dot per frame and semitone; the window follows the voice slowly."""
        pitch = self._pitch[len(self._pitch) - 2 * width :]
        voiced = np.flatnonzero(pitch["voicing"] > 255 * VOICED)
        dots = np.zeros((4 * _PITCH_ROWS, len(pitch)), int)
        if len(voiced):
            midi = pitch["cents"][voiced] / 100
            middle = float(np.sort(midi)[len(midi) // 2])
            if self._centre_midi is None or abs(middle - self._centre_midi) > 4:
                self._centre_midi = middle
            rows = np.rint(self._centre_midi - midi).astype(int) + len(dots) // 2
            inside = (rows >= 0) & (rows < len(dots))
            dots[rows[inside], voiced[inside]] = 1
        cells = np.einsum("rycx,yx->rc", dots.reshape(_PITCH_ROWS, 4, width, 2), _BRAILLE_DOTS)
        for row in np.where(cells, 0x2800 + cells, ord(" ")).astype("<u4"):
            yield [Segment(row.tobytes().decode("utf-32-le").rstrip(), _ACCENT)]

    def _ranking_lines(self) -> Iterator[Line]:
        ranking = self._ranking
        if self._seems_muted:
            yield [Segment(MUTED, _WARNING)]
        if ranking and (warning := indexing_warning(ranking)):
            yield [Segment(warning, _WARNING)]
        if self._wants_more:
            yield [Segment(MORE_PLEASE, _BOLD)]
        if not (ranking and ranking.results):
            return
        style = _VERDICT_STYLES[ranking.verdict]
        yield [Segment("Keep going..." if ranking.verdict == "none" else headline(ranking), style)]
        for place, result in enumerate(ranking.results, 1):
            yield [
                Segment(f"{place:3}. ", _DIM),
                *_bar(result.confidence, _BAR_CELLS, style if place == 1 else _ACCENT),
                Segment(f" {result.confidence:4.0%}  "),
                Segment("" if ranking.mode == "similar" else position_label(result), _DIM),
                Segment(result_label(result), _BOLD if place == 1 else None),
            ]
            for version in result.versions:
                yield [Segment(" " * (_BAR_CELLS + 1) + version_line(version), _DIM)]


def _bar(share: float, cells: int, style: Style) -> Line:
    filled = round(min(1, max(0, share)) * cells)
    return [Segment("━" * filled, style), Segment("·" * (cells - filled), _DIM)]
