"""The web page in Chromium: its weight, its latency, its agreement with `query`, its accessibility, and revocation."""

import tempfile
import time
from collections import Counter
from importlib.resources import files
from itertools import product
from pathlib import Path

import numpy as np

from humdinger.shared.decoding import decode_whole
from humdinger.shared.features.framing import RATE_HZ
from tests.benchmarks.data import labelled_queries
from tests.benchmarks.library import library_arguments
from tests.product import LIBRARY, TUNE, User, arrangement, save
from tests.server.api.browser import (
    DESKTOP,
    INSECURE_HOST,
    PHONE,
    accessibility_findings,
    hum_into,
    invitation_link,
    open_browser,
    play_from_library,
)
from tests.server.api.client import Http
from tests.server.api.tour import tour

# Notes when each block of sound leaves the page, and when the frame that shows each ranking has been painted.
STOPWATCH = """
window.WebSocket = class extends WebSocket {
    constructor(url) {
        super(url);
        const times = (window.times = { sent: [], painted: [] });
        this.addEventListener("message", ({ data }) => {
            const { heard_s, final } = JSON.parse(data);
            if (!heard_s || final) return;
            requestAnimationFrame(() => setTimeout(() => times.painted.push([heard_s, performance.now() / 1000])));
        });
    }
    send(data) {
        if (typeof data === "string") this.rateHz ??= JSON.parse(data).rate_hz;
        else times.sent.push([data.length / this.rateHz, performance.now() / 1000]);
        super.send(data);
    }
};
"""


def real_hums(options, count):
    rows = labelled_queries(options.data.resolve() / options.set)
    return [rows[number] for number in np.random.default_rng(0).choice(len(rows), count, replace=False)]


def serving_the_set(options):
    library = options.data.resolve() / options.set / "library"
    user = User(options.cache / "web" / options.set)
    with user.start("index", library, stdout=None, stderr=None) as indexing:
        assert indexing.wait() == 0
    return user.serving(library)


def hum(browser, page, row):
    browser.will_hear(decode_whole(row["query"]), RATE_HZ)
    return hum_into(page)


def weight(options, browser, scratch):
    """Every file of the page, whether or not a visit needs it."""
    with User(scratch / "home").serving(indexed=False) as server:
        names = [file.name for file in (files("humdinger.server.api") / "static").iterdir()]
        for encoding in ("gzip", "identity"):
            replies = [Http(server)(f"/{name}", Accept_Encoding=encoding) for name in names]
            assert {reply.status for reply in replies} == {200}
            bodies, headers = np.sum([(len(reply.body), len(bytes(reply.headers))) for reply in replies], axis=0)
            print(f"{encoding}: {len(names)} files, {bodies / 1000:.1f} kB, and {headers / 1000:.1f} kB of headers")


def latency(options, browser, scratch):
    """For every 10 ms of sound: from its capture until a ranking that has heard it is painted."""
    delays_ms = []
    with serving_the_set(options) as server, browser.visitor() as page:
        page.add_init_script(STOPWATCH)
        page.goto(invitation_link(server))
        warm_up, *rows = real_hums(options, 6)
        hum(browser, page, warm_up)
        for row in rows:
            hum(browser, page, row)
            times = page.evaluate("times")
            (lengths_s, sent_s), (heard_s, painted_s) = np.transpose(times["sent"]), np.transpose(times["painted"])
            # The block that left soonest after its last sample ties the sound's clock to the page's.
            began_s = (sent_s - lengths_s.cumsum()).min()
            moments_s = np.arange(0, heard_s[-1], 0.01)
            delays_ms += list(1000 * (painted_s[np.searchsorted(heard_s, moments_s)] - began_s - moments_s))
    median, late = np.percentile(delays_ms, [50, 95])
    print(
        f"{options.set}, {len(delays_ms) / 100:.0f} s of sound: median {median:.0f} ms, 95th percentile {late:.0f} ms"
    )


def agreement(options, browser, scratch):
    """The page stops by itself, as it does for a user; `query` hears each whole file."""
    rows, counts = real_hums(options, 40), Counter()
    with serving_the_set(options) as server, browser.visitor() as page:
        page.goto(invitation_link(server))
        answers = server.owner.json("query", *(row["query"] for row in rows), "--server", server.address)
        for row, answer in zip(rows, answers, strict=True):
            right = {Http(server).track_id(str(path)) for path in row["track"]}
            by_page, by_query = set(hum(browser, page, row)[:1]), {each["id"] for each in answer["results"][:1]}
            counts.update(page=bool(by_page & right), query=bool(by_query & right), same=by_page == by_query)
            if by_page != by_query:
                print(
                    f"  {row['query'].name}: page right {bool(by_page & right)}, query right {bool(by_query & right)}"
                )
    print(
        f"of {len(rows)}: the page has {counts['page']} right, query {counts['query']}; same leader in {counts['same']}"
    )


def accessibility(options, browser, scratch):
    """axe-core, with all its default rules, in every state, at both sizes and in both colour schemes."""
    music = [
        save(scratch / f"music/{title}.flac", arrangement(title), title=title, artist=TUNE[title].artist)
        for title in LIBRARY
    ]
    (scratch / "music/damaged.mp3").write_text("not audio")
    findings, states = Counter(), 0
    with User(scratch / "home").serving(scratch / "music") as server, User(scratch / "new").serving() as empty:

        def everywhere(page):
            yield from tour(browser, page, server, music)
            page.goto(Http(empty).pairing_link().replace("127.0.0.1", INSECURE_HOST))
            page.get_by_text("The library is empty").wait_for()
            yield "empty-and-insecure"

        for (size, screen), scheme in product({"phone": PHONE, "desktop": DESKTOP}.items(), ("light", "dark")):
            with browser.visitor(color_scheme=scheme, reduced_motion="reduce", **screen) as page:
                for state in everywhere(page):
                    if options.screenshots:
                        page.screenshot(path=options.screenshots / f"{size}-{scheme}-{state}.png")
                    states += 1
                    for impact, rule, element in accessibility_findings(page):
                        findings[impact] += 1
                        print(f"  {size} {scheme} {state}: {impact} {rule} {element}")
    serious = findings["serious"] + findings["critical"]
    print(f"{states} states: {serious} serious or critical findings, {findings.total() - serious} lesser")


def revocation(options, browser, scratch):
    """From the request that revokes a playing browser until its player has stopped and dropped the audio."""
    save(scratch / "music/a.flac", arrangement("Ode to Joy"), title="Ode to Joy")
    delays_s = []
    with User(scratch / "home").serving(scratch / "music") as server, browser.visitor() as page:
        http = Http(server)
        for _ in range(10):
            page.goto(http.pairing_link())
            play_from_library(page, "Ode")
            page.evaluate("() => { audio.onemptied = () => (sessionStorage.stoppedMs = Date.now()); }")
            [client], began_s = http.ask("get_clients")["clients"], time.time()
            http.ask("revoke", client=client["id"])
            page.get_by_text("no longer paired").wait_for()
            delays_s.append(int(page.evaluate("sessionStorage.stoppedMs")) / 1000 - began_s)
    print(f"{len(delays_s)} revocations: median {np.median(delays_s):.2f} s, slowest {max(delays_s):.2f} s")


def main():
    measures = {measure.__name__: measure for measure in (weight, latency, agreement, accessibility, revocation)}
    parser = library_arguments(__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--set", default="hum-band", choices=["hum-band", "hum-midi"], help="whose library is served")
    parser.add_argument("--screenshots", type=Path, help="with accessibility: a folder for a picture of each state")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, open_browser(Path(scratch)) as browser:
        measures[options.measure](options, browser, Path(scratch))


if __name__ == "__main__":
    main()
