"""Plays as lines and as JSON."""

from datetime import datetime
from typing import Any

from humdinger.agent.ui.output import track_json, track_label
from humdinger.shared.messages import Play
from humdinger.shared.text import clock


def play_json(play: Play, live: bool) -> dict[str, Any]:
    """A play as JSON fields. A live play has times of day; one in a file has seconds from its start."""
    if live:
        start, end = _times(play)
        times: dict[str, Any] = {
            "started_at": start.isoformat(timespec="seconds"),
            "ended_at": end.isoformat(timespec="seconds"),
        }
    else:
        times = {"start_s": play.start_s, "end_s": play.end_s}
    return {
        "agent": play.agent,
        **times,
        "position_s": play.position_s,
        "ended": play.ended,
        **track_json(play.track),
    }


def play_line(play: Play, live: bool) -> str:
    """A play as a line of text, with times as in `play_json`."""
    start, end = _times(play)
    if live:
        span = f"{start:%Y-%m-%d %H:%M:%S} - {f'{end:%H:%M:%S}' if play.ended else 'playing '}"
    else:
        span = f"{clock(play.start_s):>7} - {clock(play.end_s):>7}"
    return f"{span}  {track_label(play.track)}  (from {clock(play.position_s)})"


def _times(play: Play) -> tuple[datetime, datetime]:
    return datetime.fromtimestamp(play.started_at).astimezone(), datetime.fromtimestamp(play.ended_at).astimezone()
