import numpy as np

from humdinger.agent.ui.terminal import TerminalView
from humdinger.shared.features.pitch import PITCH
from humdinger.shared.messages import Ranking, Result


def test_the_view_shows_level_pitch_and_ranking_and_a_tag_stays_text(capsys, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("humdinger.agent.ui.terminal._REDRAW_S", 0)
    pitch = np.zeros(40, PITCH)
    pitch["cents"], pitch["voicing"], pitch["energy"] = 5700, 200, 215
    result = Result(id="1", path="/a", title="[red]\x1b]0;owned\x07", confidence=0.97, position_s=61, offline=True)
    with TerminalView() as view:
        view.hear(pitch, 1.3, heard_anything=True)
        view.rank(Ranking(False, 1.3, "hum", "match", 5, 9, [result]), wants_more=True)
    shown = capsys.readouterr().out
    for expected in (
        "-20 dB",
        "A3",
        "\u2824" * 20,
        "5 of 9",
        "97%",
        "at  1:01",
        "[red] ]0;owned",
        "(offline)",
        "some more",
    ):
        assert expected in shown
    assert "\x1b]" not in shown
