"""One tree of errors. Each message is one line that names the cause and the remedy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from humdinger.shared.messages import Track


class HumdingerError(Exception):
    """A failure that the user can act on; shown without a traceback."""


class UnreadableFileError(HumdingerError):
    """A file is missing, damaged or not what it should be."""


class NotAudioError(UnreadableFileError):
    """A file holds no sound. What to do about that depends on whether it is a query or in a library."""


class TransientReadError(UnreadableFileError):
    """A file could not be read for a cause that may lie with the machine, such as an I/O error or lack of memory."""


class MicrophoneError(HumdingerError):
    """There is no microphone, or it delivers nothing."""


class ServerError(HumdingerError):
    """No server answers, or it went away."""


class ProtocolError(HumdingerError):
    """A message breaks the protocol or one of its limits."""


class RefusedError(HumdingerError):
    """The server understood a request and cannot grant it."""


class ChoiceError(RefusedError):
    """The words given fit several tracks."""

    def __init__(self, message: str, choices: Sequence["Track"]) -> None:
        super().__init__(message)
        self.choices = choices


class UnpairedError(HumdingerError):
    """The server and this client have not paired, or no longer are."""


class SettingsError(HumdingerError):
    """A flag, a variable or the settings file is wrong."""


class LibraryError(HumdingerError):
    """A music folder or the store cannot be used."""


class AlreadyExplainedError(HumdingerError):
    """A child process has failed, and has told the user why."""
