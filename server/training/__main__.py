"""The training command, with a subcommand for each weight file. Each imports only the libraries that it needs."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from humdinger.server.melody import salience, tracker
from humdinger.server.search.likeness import embedding, texture
from humdinger.server.search.melody import lead_line
from humdinger.server.search.recording import confidence as recording
from humdinger.server.session import sound_class
from humdinger.server.training import recording_confidence, whitening
from humdinger.server.training.networks.mixer import Mixer
from humdinger.server.training.networks.stems import prepare
from humdinger.server.training.saving import save_weights

_Command = Callable[..., None]
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

_music = click.option(
    "--music", type=_FOLDER, required=True, help="A folder that holds a folder of Ogg or Opus files for each game."
)
_seed = click.option("--seed", default=0, show_default=True, help="The seed of all random choices.")
_fonts = click.option(
    "--font",
    "fonts",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    required=True,
    multiple=True,
    help="A General MIDI sound font. May be repeated.",
)
_reels = click.option(
    "--reels", default=30, show_default=True, help="How many five-minute sets of arrangements to render."
)


@click.group()
def main() -> None:
    """Fit one of the weight files that Humdinger ships. DATA holds the research sets; see docs/training.md."""
    threadpool_limits(1)  # Sums split among threads round differently from one machine to the next.


def _subcommand(name: str) -> Callable[[_Command], click.Command]:
    def create(_context: click.Context, _option: click.Parameter, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    folder = click.Path(file_okay=False, path_type=Path)
    work = click.option(
        "--work", type=folder, required=True, callback=create, help="The folder for the result and caches."
    )
    return lambda function: main.command(name)(click.argument("data", type=_FOLDER)(work(function)))


@_subcommand("melody-network")
@_music
@_fonts
@_reels
@click.option("--steps", default=6400, show_default=True, help="How many batches to train on.")
@_seed
def _melody_network(data: Path, work: Path, music: Path, fonts: list[Path], reels: int, steps: int, seed: int) -> None:
    """Train the network that finds a recording's melody. Run it again to resume."""
    from humdinger.server.training.networks.fitting import fit
    from humdinger.server.training.networks.network import export

    stems = prepare(data, music, fonts, reels, seed, work / "stems")
    network = fit(Mixer(stems), steps, seed, work / f"checkpoint-{seed}-{reels}-{steps}.pt")
    export(network, work / tracker.NETWORK_PATH.name, salience.FEATURES)


@_subcommand("lead-line")
@_music
@_fonts
@_reels
@click.option("--steps", default=1500, show_default=True, help="How many batches to train on.")
@_seed
def _lead_line(data: Path, work: Path, music: Path, fonts: list[Path], reels: int, steps: int, seed: int) -> None:
    """Train the network for queries that are music."""
    from humdinger.server.training.networks.lead_line import fit_lead_line
    from humdinger.server.training.networks.network import export

    stems = prepare(data, music, fonts, reels, seed, work / "stems")
    export(
        fit_lead_line(Mixer(stems), stems.rooms, steps, seed), work / lead_line.NETWORK_PATH.name, lead_line.FEATURES
    )


@_subcommand("sound-class")
@_music
@click.option(
    "--labelled", type=_FOLDER, required=True, help="A folder of further sounds, named like 1-voice.wav or 2-music.wav."
)
@_seed
def _sound_class(data: Path, work: Path, music: Path, labelled: Path, seed: int) -> None:
    """Fit the classifier of voice, music and noise."""
    from humdinger.server.training.sound_class import FITTED_ON, examples, fit

    layers = fit(examples(data, music, labelled, np.random.default_rng(seed)), seed)
    save_weights(work / sound_class.WEIGHTS_FILE.name, sound_class.FEATURES, FITTED_ON, layers)


@_subcommand("whitening")
@_music
@_seed
def _whitening(data: Path, work: Path, music: Path, seed: int) -> None:
    """Fit the likeness search's whitening."""
    examples = whitening.examples(data, music, work / "excerpts", np.random.default_rng(seed))
    arrays = {name: array.astype(np.float16) for name, array in asdict(whitening.fit([*examples.values()])).items()}
    save_weights(work / embedding.WEIGHTS_FILE.name, texture.PARTS, whitening.FITTED_ON, arrays)


@_subcommand("matcher")
@click.option("--large", type=_FOLDER, required=True, help="The folder that holds records, pop-tunes and the rest.")
@click.option("--mixes", default=4000, show_default=True, help="How many mixes of known tunes to render.")
@_seed
def _matcher(data: Path, work: Path, large: Path, mixes: int, seed: int) -> None:
    """Train the melody search's encoder and verifier, and fit its confidence. Run it again to resume."""
    from humdinger.server.training.matcher.material import prepare as prepare_material
    from humdinger.server.training.matcher.recipe import Effort, train

    train(prepare_material(data, large, work, seed, mixes), work, Effort(), seed)


@_subcommand("recording-confidence")
def _recording_confidence(data: Path, work: Path) -> None:
    """Fit the recording search's confidence. Nothing in it is random."""
    fitted = recording_confidence.fit(recording_confidence.room_trials(data))._asdict()
    save_weights(work / recording.WEIGHTS_FILE.name, recording.FEATURES, recording_confidence.FITTED_ON, fitted)


if __name__ == "__main__":
    main(prog_name="python -m humdinger.server.training")
