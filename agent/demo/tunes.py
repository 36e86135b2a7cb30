"""A dozen tunes that are in the public domain."""

import re
from dataclasses import dataclass

_NOTE = re.compile(r"([a-gr])(#?)([',]?)([\d.]*)")
_SEMITONES = {"c": 0, "d": 2, "e": 4, "f": 5, "g": 7, "a": 9, "b": 11}
_OCTAVES = {",": 48, "": 60, "'": 72}


@dataclass(frozen=True)
class DemoTune:
    """A melody in a small text notation, with its tempo and metre."""

    title: str
    artist: str
    beats_per_minute: int
    beats_per_bar: int
    score: str
    """In C major or A minor. A note is a letter (r rests), `'` or `,` for an octave up or down, and beats if not 1."""

    def notes(self) -> list[tuple[float, float, int]]:
        """The first beat, the beats and the MIDI number of each note."""
        notes, beat = [], 0.0
        for letter, sharp, octave, length in _NOTE.findall(self.score):
            beats = float(length or 1)
            if letter != "r":
                notes.append((beat, beats, _OCTAVES[octave] + _SEMITONES[letter] + len(sharp)))
            beat += beats
        return notes


TUNES = (
    DemoTune("Amazing Grace", "Traditional", 100, 3,
             "r2 g, c2 e.5 c.5 e2 d c2 a, g,2 g, c2 e.5 c.5 e2 d g5 e g2 e.5 c.5 e2 d c2 a, g,2 g, c2 e.5 c.5 e2 d c3"),
    DemoTune("Auld Lang Syne", "Traditional", 100, 4,
             "r3 g, c1.5 b,.5 c e d1.5 c.5 d e c1.5 c.5 e g a3 a g1.5 e.5 e c d1.5 c.5 d e c1.5 a,.5 a, g, c4"),
    DemoTune("Frère Jacques", "Traditional", 120, 4,
             "c d e c c d e c e f g2 e f g2 g.5 a.5 g.5 f.5 e c g.5 a.5 g.5 f.5 e c c g, c2 c g, c2"),
    DemoTune("Für Elise", "Ludwig van Beethoven", 130, 3,
             "r2 e'.5 d#'.5 e'.5 d#'.5 e'.5 b.5 d'.5 c'.5 a1.5 c.5 e.5 a.5 b1.5 e.5 g#.5 b.5 c'1.5 e.5 e'.5 d#'.5 "
             "e'.5 d#'.5 e'.5 b.5 d'.5 c'.5 a1.5 c.5 e.5 a.5 b1.5 e.5 c'.5 b.5 a3"),
    DemoTune("Greensleeves", "Traditional", 150, 3,
             "r2 a, c2 d e1.5 f.5 e d2 b, g,1.5 a,.5 b, c2 a, a,1.5 g#,.5 a, b,2 g#, e,2 a, c2 d e1.5 f.5 e d2 b, "
             "g,1.5 a,.5 b, c1.5 b,.5 a, g#,1.5 f#,.5 g#, a,6 g3 g1.5 f#.5 e d2 b, g,1.5 a,.5 b, c2 a, a,1.5 g#,.5 a, "
             "b,2 g#, e,3"),
    DemoTune("Happy Birthday to You", "Patty and Mildred Hill", 110, 3,
             "r2 g,.75 g,.25 a, g, c b,2 g,.75 g,.25 a, g, d c2 g,.75 g,.25 g e c b, a, f.75 f.25 e c d c3"),
    DemoTune("Jingle Bells", "James Lord Pierpont", 190, 4,
             "e e e2 e e e2 e g c1.5 d.5 e4 f f f1.5 f.5 f e e e.5 e.5 e d d e d2 g2 "
             "e e e2 e e e2 e g c1.5 d.5 e4 f f f1.5 f.5 f e e e.5 e.5 g g f d c4"),
    DemoTune("Ode to Joy", "Ludwig van Beethoven", 130, 4,
             "e e f g g f e d c c d e e1.5 d.5 d2 e e f g g f e d c c d e d1.5 c.5 c2 "
             "d d e c d e.5 f.5 e c d e.5 f.5 e d c d g,2 e e f g g f e d c c d e d1.5 c.5 c2"),
    DemoTune("Oh! Susanna", "Stephen Foster", 190, 4,
             "r3 c.5 d.5 e g g1.5 a.5 g e c1.5 d.5 e e d c d3 c.5 d.5 e g g1.5 a.5 g e c1.5 d.5 e e d d c4 "
             "f2 f2 a a2 a g g e c d3 c.5 d.5 e g g1.5 a.5 g e c1.5 d.5 e e d d c4"),
    DemoTune("Silent Night", "Franz Xaver Gruber", 100, 3,
             "g1.5 a.5 g e3 g1.5 a.5 g e3 d'2 d' b3 c'2 c' g3 a2 a c'1.5 b.5 a g1.5 a.5 g e3 "
             "a2 a c'1.5 b.5 a g1.5 a.5 g e3 d'2 d' f'1.5 d'.5 b c'3 e'3 c' g e g1.5 f.5 d c3"),
    DemoTune("Twinkle, Twinkle, Little Star", "Traditional", 112, 4,
             "c c g g a a g2 f f e e d d c2 g g f f e e d2 g g f f e e d2 c c g g a a g2 f f e e d d c2"),
    DemoTune("When the Saints Go Marching In", "Traditional", 190, 4,
             "r c e f g5 c e f g5 c e f g2 e2 c2 e2 d5 e e d c3 c e2 g g g f5 e f g2 e2 c2 d2 c4"),
)  # fmt: skip
