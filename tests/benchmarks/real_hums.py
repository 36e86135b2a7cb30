"""Real hums as people give them, in auto mode: top-1 / top-10 and the verdicts, in percent."""

import csv
from pathlib import Path

import numpy as np

from humdinger.server.session.query_router import QueryRouter
from humdinger.server.training.augmentation import speech
from humdinger.server.training.libraries import indexed
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from humdinger.shared.features.stream import FeatureWriter
from tests.benchmarks.library import library_arguments

REAL_LIBRARY = ("hum-real/library", "records/library")


def labelled_sounds(table):
    """Each hum's sound, and the paths of its right tracks."""
    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        (decode_whole(table.parent / row["query"]), {table.parent / name for name in row["track"].split("|")})
        for row in rows
    ]


def answer(snapshot, sound):
    router, writer = QueryRouter(snapshot, "auto"), FeatureWriter()
    for first in range(0, len(sound), 8 * RATE_HZ):
        router.push(writer.push(sound[first : first + 8 * RATE_HZ]))
    return router.answer(10)


def paths_of(result):
    """Of its copies and its versions too, as `evaluate` counts them."""
    return [Path(path) for each in (result, *result.versions) for path in (each.path, *each.copies)]


def report(name, snapshot, hums):
    """Prints a line, and returns each leader's confidence and whether it is right."""
    rows = []
    for sound, right in hums:
        found = answer(snapshot, sound)
        are_right = [not right.isdisjoint(paths_of(each)) for each in snapshot.results(found.candidates)]
        rows.append(
            (found.confidence * (found.mode == "hum"), any(are_right[:1]), any(are_right), found.verdict == "match")
        )
    confidences, leads, listed, matches = np.transpose(rows)
    found = f"{100 * leads.mean():5.1f} / {100 * listed.mean():5.1f}" if listed.any() else ""
    matched = f"right leaders matched {100 * (matches @ leads) / leads.sum():5.1f}," if leads.any() else ""
    wrong = f"wrong match {100 * (matches * (1 - leads)).mean():3.1f}"
    print(f"{name:27} {found:14} {matched:28} {wrong}  of {len(rows)}", flush=True)
    return confidences, leads


def calibration(*outcomes):
    confidences, leads = np.concatenate(outcomes, axis=1)
    for low, high in ((0, 0.15), (0.15, 0.5), (0.5, 0.9), (0.9, 0.99), (0.99, 1.01)):
        here = (confidences >= low) & (confidences < high)
        stated, true = confidences[here].mean(), leads[here].mean()
        print(f"    confidence from {low:4}: says {stated:.3f}, is {true:.3f}, of {here.sum()}")


def anywhere(options, library):
    folder, midi = options.large / "hum-anywhere", options.data / "hum-midi/library"
    hums = labelled_sounds(folder / "queries.csv")
    present = report("hum-anywhere", library(folder / "library", midi), hums)
    calibration(present, report("hum-anywhere, tunes absent", library(midi), hums))
    report("hum-anywhere, with gaps", library(folder / "library-gaps", midi), labelled_sounds(folder / "gaps.csv"))


def real(options, library):
    hums = labelled_sounds(options.large / "hum-real/queries.csv")
    present = report("hum-real among records", library(*REAL_LIBRARY), hums)
    calibration(present, report("hum-real, tunes absent", library("records/library"), hums))


def interrupted(options, library):
    """Every third hum. The pauses are faint hiss, and the talk is synthetic."""
    hums, rng = labelled_sounds(options.large / "hum-real/queries.csv")[::3], np.random.default_rng(0)
    talks = [np.concatenate([speech(rng) for _ in range(12)])[: 60 * RATE_HZ] for _ in range(8)]

    def hiss(sound, seconds):
        return (0.01 * sound.std() * rng.standard_normal(seconds * RATE_HZ)).astype(np.float32)

    def paused(sound):
        first, second, third = np.array_split(sound, 3)
        return np.concatenate([first, hiss(sound, 4), second, hiss(sound, 4), third])

    def after_talk(sound):
        talk = talks[rng.integers(len(talks))]
        return np.concatenate([talk * (sound.std() / talk.std()), hiss(sound, 1), sound])

    for name, change in {
        "a third of hum-real": lambda sound: sound,
        "with two pauses of 4 s": paused,
        "three times over": lambda sound: np.concatenate([sound, hiss(sound, 1)] * 3),
        "after a minute of talk": after_talk,
    }.items():
        report(name, library(*REAL_LIBRARY), ((change(sound), right) for sound, right in hums))


def unknown(options, library):
    """Whole clips of `records` against a small library that has none of them."""
    snapshot = library(
        options.data / "songs/library", options.data / "genres/library/blues", options.data / "genres/library/pop"
    )
    clips = sorted((options.large / "records/library").rglob("*.mp3"))[::7]
    answers = [answer(snapshot, decode_whole(clip)) for clip in clips]
    offered = np.mean([each.mode == "hum" and each.verdict != "none" for each in answers])
    tracks = len(snapshot.listing.tracks)
    print(f"unknown records offered as a tune, among {tracks} tracks: {100 * offered:.1f} of {len(clips)}")


PARTS = {part.__name__: part for part in (anywhere, real, interrupted, unknown)}


def main():
    parser = library_arguments(__doc__)
    parser.add_argument(
        "large", type=lambda text: Path(text).resolve(), help="the folder that holds hum-real and records"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    options.data = options.data.resolve()
    for name in options.only:
        PARTS[name](options, lambda *folders: indexed(options.large, options.cache, *folders))


if __name__ == "__main__":
    main()
