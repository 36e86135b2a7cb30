"""Every message of the protocol, as docs/protocol.md describes them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Text = Annotated[str, Meta(max_length=4096)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Count = Annotated[int, Meta(ge=1, le=1000)]
Seeds = Annotated[list[Text], Meta(min_length=1, max_length=50)]
Year = Annotated[int, Meta(ge=1, le=9999)]
Mode = Literal["auto", "hum", "room", "similar"]
Answerer = Literal["hum", "room", "similar"]
Verdict = Literal["match", "unsure", "none"]


class Message(Struct, frozen=True, tag_field="type"):
    """A map whose `type` says which message it is. Unknown fields are ignored, so that some can be added."""


# What replies are made of.


class Tags(Struct, frozen=True):
    """What a file says of one of its tracks."""

    title: str
    artist: str | None = None
    album: str | None = None
    album_artist: str | None = None
    track_number: int | None = None
    disc_number: int | None = None
    year: int | None = None
    genre: str | None = None
    musicbrainz_recording_id: str | None = None
    musicbrainz_release_id: str | None = None
    musicbrainz_artist_ids: tuple[str, ...] = ()


class Track(Tags, frozen=True, kw_only=True):
    """A piece of music: a file, a part of one, or a taught tune that has none."""

    id: str
    """The same for all the copies of a recording. The tags and the path are those of one copy."""
    copy_id: str | None = None
    """Stands for this copy wherever an id does; None if `id` does that already."""
    path: str | None
    """None for a taught tune that has no file."""
    duration_s: float = 0.0
    start_s: float = 0.0
    """Where the track begins in its file, which a CUE sheet or chapters may divide."""
    divided: bool = False
    """Whether its file holds other tracks too."""
    path_bytes: bytes | None = None
    """The exact path, where that is not valid UTF-8."""
    copies: tuple[str, ...] = ()
    offline: bool = False
    orphaned: bool = False
    """Whether it was taught or played, and no file of the library holds it any more."""


class Result(Track, frozen=True, kw_only=True):
    """A track in a ranking."""

    confidence: float
    position_s: float
    passage_s: float | None = None
    """Where the hummed passage begins in the track; None unless the melody search answered."""
    versions: tuple["Result", ...] = ()
    """Other versions of the song that a hum fits too. `confidence` is then that of them all."""


class Duplicate(Struct, frozen=True):
    """A track in a group of duplicates, and how its file is encoded."""

    track: Track
    format: str
    bit_rate: int | None
    """In bits a second."""
    size: int | None
    """In bytes; of a divided file, the track's share."""


class DuplicateGroup(Struct, frozen=True):
    """The copies of one recording, the leading one first, or the versions of one song."""

    kind: Literal["copies", "versions"]
    files: list[Duplicate]


class Play(Struct, frozen=True):
    """One hearing of a track by a monitor. `agent` names the room."""

    agent: str
    track: Track
    start_s: float
    """On the monitored stream's clock."""
    end_s: float
    position_s: float
    """Where in the track the play began."""
    started_at: float
    """Seconds since 1970, UTC."""
    ended: bool

    @property
    def ended_at(self) -> float:
        """When it was last heard."""
        return self.started_at + self.end_s - self.start_s


class Lesson(Struct, frozen=True):
    """A track that has taught hums, and how many."""

    track: Track
    takes: int


class Folder(Struct, frozen=True):
    """A music folder, and how many tracks it holds."""

    path: str
    tracks: int
    tracks_offline: int


class Failure(Struct, frozen=True):
    """A file that could not be read."""

    path: str
    reason: str


class Skipped(Struct, frozen=True):
    """How many files of the music folders have an extension that is not read."""

    extension: str
    files: int


class Client(Struct, frozen=True):
    """A paired agent or browser."""

    id: str
    name: str
    paired_at: float


# From the client: the greeting, streams of features, and requests.


class Hello(Message, frozen=True, tag="hello"):
    """The greeting of a paired client."""

    protocol: int
    token: Text = ""


class Pair(Message, frozen=True, tag="pair"):
    """The greeting of a new client, with its proof of a pairing code."""

    protocol: int
    name: Name
    proof: Annotated[bytes, Meta(min_length=32, max_length=32)]


class StartQuery(Message, frozen=True, tag="query"):
    """Starts a stream that is answered with rankings."""

    mode: Mode = "auto"
    top: Count = 10
    updates: bool = True
    live: bool = True
    """Whether this is heard now, so that an update must not wait for a search of the whole library."""


class StartTake(Message, frozen=True, tag="teach"):
    """Starts one take of a hum, to teach either a `track` or a `title`."""

    track: Text | None = None
    title: Name | None = None


class StartMonitor(Message, frozen=True, tag="monitor"):
    """Starts a stream that is answered with plays. `agent` names the room."""

    agent: Name
    live: bool = True
    """Whether this is heard now, and so belongs in the history; a file is not."""


class Features(Message, frozen=True, tag="features"):
    """The next records of a stream, packed as `shared.features` lays them out."""

    heard_s: Annotated[float, Meta(ge=0, le=1e6)]
    pitch: bytes = b""
    harmonic_sums: bytes = b""
    peaks: bytes = b""
    gaussians: bytes = b""


class End(Message, frozen=True, tag="end"):
    """Ends a stream, and asks for its final reply."""


class GetStatus(Message, frozen=True, tag="get_status"):
    """Asks for `Status`."""


class FindTrack(Message, frozen=True, tag="find_track"):
    """Asks for the one track that an id, a path or some words name."""

    track: Text


class SearchTracks(Message, frozen=True, tag="search_tracks"):
    """Asks for the tracks that have all these words, best first."""

    words: Text
    top: Count = 50
    offset: Annotated[int, Meta(ge=0, le=10**9)] = 0
    """How many to pass over: the `next` of the page before."""


class SoundAlikeRequest(Message, frozen=True, kw_only=True):
    """The filters that sound-alikes must pass. A track may be of any of the genres."""

    genres: Annotated[tuple[Text, ...], Meta(max_length=50)] = ()
    first_year: Year | None = None
    last_year: Year | None = None
    without: Annotated[tuple[Text, ...], Meta(max_length=50)] = ()


class GetSimilar(SoundAlikeRequest, frozen=True, tag="get_similar"):
    """Asks for the tracks that sound like the seeds."""

    seeds: Seeds
    top: Count = 10


class GetPlaylist(SoundAlikeRequest, frozen=True, tag="get_playlist"):
    """Asks for a playlist that starts from the seeds."""

    seeds: Seeds
    count: Count | None = None
    duration_s: Annotated[float, Meta(gt=0, le=48 * 3600)] | None = None
    per_artist: Count = 3
    to: Text | None = None
    """The track to end on, by way of tracks that sound more and more like it."""


class GetDuplicates(Message, frozen=True, tag="get_duplicates"):
    """Asks for a page of the groups of copies, and then of versions too."""

    versions: bool = False
    offset: Annotated[int, Meta(ge=0, le=10**9)] = 0
    """The `next` of the page before."""


class GetLessons(Message, frozen=True, tag="get_lessons"):
    """Asks for the taught hums."""


class Forget(Message, frozen=True, tag="forget"):
    """Deletes a track's taught hums."""

    track: Text
    is_title: bool = False
    """Whether `track` is the whole title of a tune that has no file, and must name nothing else."""


class GetHistory(Message, frozen=True, tag="get_history"):
    """Asks for a page of plays, of one room or all."""

    agent: Name | None = None
    limit: Annotated[int, Meta(ge=1, le=5000)] = 50
    before: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    """The `next` of the page before."""


class ClearHistory(Message, frozen=True, tag="clear_history"):
    """Deletes the plays of one room, or all."""

    agent: Name | None = None


class GetNowPlaying(Message, frozen=True, tag="get_now_playing"):
    """Asks what plays in each room."""


class GetClients(Message, frozen=True, tag="get_clients"):
    """Asks for the paired clients."""


class Revoke(Message, frozen=True, tag="revoke"):
    """Unpairs the clients that have this id or name."""

    client: Name


class Invite(Message, frozen=True, tag="invite"):
    """Asks for a pairing code."""


# From the server.


class Welcome(Message, frozen=True, tag="welcome"):
    """The reply to `Hello`."""

    protocol: int
    name: str


class Paired(Message, frozen=True, tag="paired"):
    """The reply to `Pair`: the client's token, and the server's proof of the code."""

    name: str
    token: str
    proof: bytes


class Ranking(Message, frozen=True, tag="ranking"):
    """A query's best tracks so far, and the verdict on the first."""

    final: bool
    heard_s: float
    mode: Answerer
    verdict: Verdict
    tracks_indexed: int
    tracks_total: int
    results: list[Result]


class Tracks(Message, frozen=True, tag="tracks"):
    """The reply to a request for tracks."""

    tracks_indexed: int
    tracks_total: int
    results: list[Result]
    next: int | None = None
    """The `offset` of a search's next page, if there is one."""


class Duplicates(Message, frozen=True, tag="duplicates"):
    """A page of the groups of duplicates."""

    tracks_indexed: int
    tracks_total: int
    comparisons_left: int
    """Until this is 0 there are no groups, and asking again brings it down."""
    groups: list[DuplicateGroup]
    next: int | None = None


class Lessons(Message, frozen=True, tag="lessons"):
    """Taught hums, by track."""

    lessons: list[Lesson]


class Plays(Message, frozen=True, tag="plays"):
    """A monitor's reports, or a page of the history."""

    plays: list[Play]
    final: bool = True
    next: int | None = None


class Status(Message, frozen=True, tag="status"):
    """The state of the server and its library."""

    name: str
    version: str
    tracks_indexed: int
    tracks_total: int
    time_left_s: float | None
    problem: str | None
    folders: list[Folder]
    files_failed: int
    failures: list[Failure]
    skipped: list[Skipped] = []


class Clients(Message, frozen=True, tag="clients"):
    """The paired clients."""

    clients: list[Client]


class Invitation(Message, frozen=True, tag="invitation"):
    """A code that pairs one client."""

    code: str
    valid_s: float


class Done(Message, frozen=True, tag="done"):
    """How many things a request removed."""

    count: int


class Error(Message, frozen=True, tag="error"):
    """A refusal, or why the connection closes."""

    code: Literal["protocol", "unpaired", "refused"]
    message: str
    choices: list[Track] = []


Request = (
    GetStatus
    | FindTrack
    | SearchTracks
    | GetSimilar
    | GetPlaylist
    | GetDuplicates
    | GetLessons
    | Forget
    | GetHistory
    | ClearHistory
    | GetNowPlaying
    | GetClients
    | Revoke
    | Invite
)
Start = StartQuery | StartTake | StartMonitor
FromClient = Hello | Pair | Start | Features | End | Request
FromServer = (
    Welcome | Paired | Ranking | Tracks | Duplicates | Lessons | Plays | Status | Clients | Invitation | Done | Error
)
