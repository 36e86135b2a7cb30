"""Data folders as released versions wrote them, one archive for each, named by its commit. Never change one.

All the sound is synthetic, and the key and the tokens were made for these archives alone.

    music/    Greensleeves and Amazing Grace as MP3, and Ode to Joy as MIDI. It was indexed as /music.
    server/   The home of a server called "nas". Greensleeves was taught with two hums of Für Elise, and the title
              "Prelude in C#" with one of Jingle Bells. The kitchen played Greensleeves, then the hall Amazing Grace.
    agent/    The home of "laptop", which has paired with it.
"""

import tarfile
from pathlib import Path

RELEASES = sorted(file.name.partition(".")[0] for file in Path(__file__).parent.glob("*.tar.xz"))


def unpacked(release, folder):
    """Unpack a release's archive into the folder. Returns the server's data folder."""
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "server/data/humdinger"
