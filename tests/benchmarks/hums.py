"""The melody search under the conditions that `humdinger evaluate` cannot set up: top-1 / top-10 in percent."""

import numpy as np

from humdinger.server.search import melody
from humdinger.server.search.melody import MelodyAnalyser, MelodyIndex, teaching
from humdinger.server.search.melody.analysis import analyse_frames
from humdinger.server.session.query_router import QueryRouter
from humdinger.server.training.libraries import melodies, melody_view, stem_of
from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.batch import FeatureBatch
from humdinger.shared.features.framing import HOP_S, RATE_HZ
from humdinger.shared.features.pitch import PitchExtractor
from humdinger.shared.features.stream import FeatureWriter
from tests.benchmarks import data as d
from tests.benchmarks.library import indexed, library_arguments

SINGER_FOLDS = 4


def melody_index(states):
    return MelodyIndex([melody_view(states)])


def place(names, right):
    return next((number for number, name in enumerate(names, 1) if name in right), np.inf)


def search(index, pitch, right, ignored=None):
    query = index.query()
    query.push(FeatureBatch(pitch=pitch))
    return place([each.track_id for each in query.rank(11) if each.track_id != ignored], right)


def show(name, places):
    places = np.array(list(places))
    print(
        f"{name:64} {100 * np.mean(places <= 1):5.1f} / {100 * np.mean(places <= 10):5.1f}  of {len(places)}",
        flush=True,
    )


def own_pitch(sound):
    return PitchExtractor().push(sound)


def front_ends(options, rng):
    """Our tracker and SwiftF0, each giving pitch and voicing to the same matcher; the level is ours in both."""
    from swift_f0 import SwiftF0

    detector = SwiftF0(threads=1, spin=False)

    def swift_pitch(sound):
        records, found = own_pitch(sound), detector.detect(sound, RATE_HZ)
        nearest = np.searchsorted(found.timestamps, HOP_S * np.arange(len(records)) - 0.008).clip(
            0, len(found.timestamps) - 1
        )
        records["cents"] = 100 * (69 + 12 * np.log2(found.pitch_hz[nearest] / 440))
        records["voicing"] = 255 * 0.55 * found.confidence[nearest]  # Its certainty is our clearest voicing.
        return records

    index, hums = melody_index(melodies(indexed(options, "hum-midi/library"))), list(d.real_hums(options.data))
    conditions = {
        "clean": lambda hum: hum,
        "noise at 10 dB": lambda hum: d.with_noise(hum, options.data, rng, 10),
        "a room, noise at 10 dB": lambda hum: d.with_noise(
            d.through_room(hum, options.data, rng), options.data, rng, 10
        ),
        "whistled (synthetic)": lambda hum: d.as_whistle(hum, rng),
    }
    for number, (condition, change) in enumerate(conditions.items()):
        sounds = [(change(hum), {tune}) for _, tune, hum in hums]
        for name, track in [("ours", own_pitch), ("SwiftF0", swift_pitch)][: 2 if number < 2 else 1]:
            show(f"hum-midi, {condition}, {name}", (search(index, track(sound), right) for sound, right in sounds))


def contours(options, rng):
    library, queries = d.contour_set(options.data)
    index = melody_index({name: analyse_frames(frames)["states"] for name, frames in library.items()})
    show("hum-contours", (search(index, *query) for query in queries))


def voices(options, rng):
    folder, partners, mixes = options.data / "voices", {}, {}
    for line in (folder / "same_song.csv").read_text().split()[1:]:
        first, second = line.split(",")
        partners.setdefault(first, set()).add(second)
        partners.setdefault(second, set()).add(first)
    for path in sorted((folder / "voice").iterdir()):
        analyser = MelodyAnalyser()
        analyser.push(decode_whole(path) + decode_whole(folder / "backing" / path.name))
        mixes[path.stem] = analyser.finish()["states"]
    index, places = melody_index(mixes), []
    for take, right in sorted(partners.items()):
        voice = decode_whole(folder / "voice" / f"{take}.opus")
        sounds = [d.moved(d.excerpt(voice, 10, rng), rng)[: 8 * RATE_HZ] for _ in range(5)]
        places += [search(index, own_pitch(sound), right, ignored=take) for sound in sounds]
    show("voices: 8 s of one singer against the other takes", places)


def taught(options, rng):
    """Hum-to-hum matching, on singers who did not teach: with few takes and many, pooled and not."""
    hums = [(int(singer[-2:]) % SINGER_FOLDS, tune, own_pitch(hum)) for singer, tune, hum in d.real_hums(options.data)]
    for most_takes, pool in [(1, False), (3, False), (3, True), (None, False), (None, True)]:
        places = []
        for fold in range(SINGER_FOLDS):
            models = [
                (tune, model)
                for tune in sorted({tune for _, tune, _ in hums})
                for model in teaching.train(
                    [take for group, name, take in hums if name == tune and group != fold][:most_takes], pool
                )
            ]
            index = MelodyIndex([], models)
            places += [search(index, pitch, {tune}) for group, tune, pitch in hums if group == fold]
        show(f"hum-to-hum, {most_takes or 'all'} of the other singers' takes, {'' if pool else 'not '}pooled", places)


def answers(snapshot, sound, modes):
    features = FeatureWriter().push(sound)
    for mode in modes:
        listening = QueryRouter(snapshot, mode)
        listening.push(features)
        yield listening.answer(10)


def names(snapshot, answer):
    return [stem_of(snapshot, each.track_id) for each in answer.candidates]


def covers(options, rng):
    tunes = sorted((options.data / "hum-band/library").iterdir())
    snapshot = indexed(options, "hum-midi/library")
    snapshot._indexes[melody.SEARCH.name] = melody_index(
        {
            track_id: snapshot.index(melody.SEARCH).melodies(track_id)[0]["states"]
            for track_id in snapshot.listing.tracks
            if stem_of(snapshot, track_id) in {path.stem for path in tunes}
        }
    )
    places, verdicts = [], []
    for path in tunes:
        band = decode_whole(path)
        band = band[: np.flatnonzero(np.abs(band) > band.std())[-1]]  # Without the last chord's decay.
        for _ in range(4):
            sound = d.through_room(d.moved(d.excerpt(band, 12, rng), rng)[: 10 * RATE_HZ], options.data, rng)
            (answer,) = answers(snapshot, sound, ["auto"])
            places.append(place(names(snapshot, answer), {path.stem}))
            verdicts.append(answer.verdict)
    show("10 s of hum-band, moved, in a room, against the 48 MIDI tunes", places)
    print({verdict: verdicts.count(verdict) for verdict in sorted(set(verdicts))})


def auto(options, rng):
    """Auto mode against the right explicit one."""
    for folder, explicit in (("room", "room"), ("hum-band", "hum")):
        snapshot, outcomes = indexed(options, f"{folder}/library"), []
        for row in d.labelled_queries(options.data / folder):
            right = {path.stem for path in row["track"]}
            found = answers(snapshot, decode_whole(row["query"]), (explicit, "auto"))
            outcomes.append([(place(names(snapshot, each), right) == 1, each.verdict == "match") for each in found])
        for mode, (leads, matches) in zip((explicit, "auto"), np.transpose(outcomes, (1, 2, 0)), strict=True):
            shares = (f"{100 * each.mean():.1f}" for each in (leads, leads & matches, ~leads & matches))
            print("{}, mode {}: top-1 {}, right match {}, wrong match {}".format(folder, mode, *shares), flush=True)


PARTS = {part.__name__: part for part in (front_ends, contours, voices, taught, covers, auto)}


def main():
    parser = library_arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    for name in options.only:
        PARTS[name](options, np.random.default_rng(0))


if __name__ == "__main__":
    main()
