"""Every message of the protocol, as docs/protocol.md describes them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Text = Annotated[str, Meta(max_length=4096)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Count = Annotated[int, Meta(ge=1, le=1000)]
Mode = Literal["auto", "hum", "room", "similar"]
Answerer = Literal["hum", "room", "similar"]
Verdict = Literal["match", "unsure", "none"]


class Message(Struct, frozen=True, tag_field="type"):
    """A map whose `type` says which message it is. Unknown fields are ignored, so that some can be added."""


# What replies are made of.


class Track(Struct, frozen=True, kw_only=True):
    id: str
    path: str | None
    """None for a taught tune that has no file."""
    title: str
    artist: str | None = None
    album: str | None = None
    duration_s: float = 0.0
    start_s: float = 0.0
    """Where the track begins in its file, which a CUE sheet may divide."""
    divided: bool = False
    """Whether it does."""
    path_bytes: bytes | None = None
    """The exact path, where that is not valid UTF-8."""
    copies: tuple[str, ...] = ()
    offline: bool = False
    orphaned: bool = False
    """Whether it was taught or played, and no file of the library holds it any more."""


class Result(Track, frozen=True, kw_only=True):
    confidence: float
    position_s: float


class Play(Struct, frozen=True):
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
    track: Track
    takes: int


class Folder(Struct, frozen=True):
    path: str
    tracks: int
    tracks_offline: int


class Failure(Struct, frozen=True):
    path: str
    reason: str


class Client(Struct, frozen=True):
    id: str
    name: str
    paired_at: float


# From the client: the greeting, streams of features, and requests.


class Hello(Message, frozen=True, tag="hello"):
    protocol: int
    token: Text = ""


class Pair(Message, frozen=True, tag="pair"):
    protocol: int
    name: Name
    proof: Annotated[bytes, Meta(min_length=32, max_length=32)]


class StartQuery(Message, frozen=True, tag="query"):
    mode: Mode = "auto"
    top: Count = 10
    updates: bool = True
    live: bool = True
    """Whether this is heard now, so that an update must not wait for a search of the whole library."""


class StartTake(Message, frozen=True, tag="teach"):
    track: Text | None = None
    title: Name | None = None


class StartMonitor(Message, frozen=True, tag="monitor"):
    agent: Name
    live: bool = True
    """Whether this is heard now, and so belongs in the history; a file is not."""


class Features(Message, frozen=True, tag="features"):
    heard_s: Annotated[float, Meta(ge=0, le=1e6)]
    pitch: bytes = b""
    harmonic_sums: bytes = b""
    peaks: bytes = b""
    gaussians: bytes = b""


class End(Message, frozen=True, tag="end"):
    pass


class GetStatus(Message, frozen=True, tag="get_status"):
    pass


class FindTrack(Message, frozen=True, tag="find_track"):
    track: Text


class SearchTracks(Message, frozen=True, tag="search_tracks"):
    words: Text
    top: Count = 50


class GetSimilar(Message, frozen=True, tag="get_similar"):
    seeds: Annotated[list[Text], Meta(min_length=1, max_length=50)]
    top: Count = 10


class GetPlaylist(Message, frozen=True, tag="get_playlist"):
    seeds: Annotated[list[Text], Meta(min_length=1, max_length=50)]
    count: Count | None = None
    duration_s: Annotated[float, Meta(gt=0, le=48 * 3600)] | None = None
    per_artist: Count = 3


class GetLessons(Message, frozen=True, tag="get_lessons"):
    pass


class Forget(Message, frozen=True, tag="forget"):
    track: Text
    is_title: bool = False
    """Whether `track` is the whole title of a tune that has no file, and must name nothing else."""


class GetHistory(Message, frozen=True, tag="get_history"):
    agent: Name | None = None
    limit: Annotated[int, Meta(ge=1, le=5000)] = 50
    before: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    """The `next` of the page before."""


class ClearHistory(Message, frozen=True, tag="clear_history"):
    agent: Name | None = None


class GetNowPlaying(Message, frozen=True, tag="get_now_playing"):
    pass


class GetClients(Message, frozen=True, tag="get_clients"):
    pass


class Revoke(Message, frozen=True, tag="revoke"):
    client: Name


class Invite(Message, frozen=True, tag="invite"):
    pass


# From the server.


class Welcome(Message, frozen=True, tag="welcome"):
    protocol: int
    name: str


class Paired(Message, frozen=True, tag="paired"):
    name: str
    token: str
    proof: bytes


class Ranking(Message, frozen=True, tag="ranking"):
    final: bool
    heard_s: float
    mode: Answerer
    verdict: Verdict
    tracks_indexed: int
    tracks_total: int
    results: list[Result]


class Tracks(Message, frozen=True, tag="tracks"):
    tracks_indexed: int
    tracks_total: int
    results: list[Result]


class Lessons(Message, frozen=True, tag="lessons"):
    lessons: list[Lesson]


class Plays(Message, frozen=True, tag="plays"):
    plays: list[Play]
    final: bool = True
    next: int | None = None


class Status(Message, frozen=True, tag="status"):
    name: str
    version: str
    tracks_indexed: int
    tracks_total: int
    time_left_s: float | None
    problem: str | None
    folders: list[Folder]
    files_failed: int
    failures: list[Failure]


class Clients(Message, frozen=True, tag="clients"):
    clients: list[Client]


class Invitation(Message, frozen=True, tag="invitation"):
    code: str
    valid_s: float


class Done(Message, frozen=True, tag="done"):
    count: int


class Error(Message, frozen=True, tag="error"):
    code: Literal["protocol", "unpaired", "refused"]
    message: str
    choices: list[Track] = []


Request = (
    GetStatus
    | FindTrack
    | SearchTracks
    | GetSimilar
    | GetPlaylist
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
FromServer = Welcome | Paired | Ranking | Tracks | Lessons | Plays | Status | Clients | Invitation | Done | Error
