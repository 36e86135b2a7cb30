"""One tree of errors. Each message is one line that names the cause and the remedy."""


class HumdingerError(Exception):
    """A failure that the user can act on; shown without a traceback."""


class UnreadableFileError(HumdingerError):
    """A file is missing, damaged or not what it should be."""


class MicrophoneError(HumdingerError):
    """There is no microphone, or it delivers nothing."""


class ServerError(HumdingerError):
    """No server answers, or it went away."""


class ProtocolError(HumdingerError):
    """A message breaks the protocol or one of its limits."""


class RefusedError(HumdingerError):
    """The server understood a request and cannot grant it."""


class LibraryError(HumdingerError):
    """A music folder or the store cannot be used."""
