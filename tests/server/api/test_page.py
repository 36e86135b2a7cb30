"""The page in real Chromium."""

import json
import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from humdinger.agent.demo import synthesis
from humdinger.server.api import authentication, media
from humdinger.shared.messages import Tags
from tests.product import PATIENCE_S, TUNE, arrangement, save
from tests.server.api.browser import INSECURE_HOST, accessibility_findings, hum_into, invitation_link, play_from_library
from tests.server.api.client import Http
from tests.server.api.running import running
from tests.server.api.tour import tour
from tests.server.library.made_up import MadeUpFile, made_up_state

expect.set_options(timeout=1000 * PATIENCE_S)

DROP = """async (bytes) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
# Playwright keeps every tab visible.
HIDE = """() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""
# In the page itself: a click from outside may come after the page has stopped by itself.
STOP_ONCE_RANKED = """() => {
    const button = document.getElementById("hum");
    if (document.querySelector("#ranking .track") && button.ariaLabel === "Stop") button.click();
    return document.getElementById("listen-view").dataset.state === "done";
}"""


def test_pair_hum_play_teach_and_download(browser, own_server, http, music):
    browser.will_hear(synthesis.hum(TUNE["Auld Lang Syne"], 3, first_note=5), synthesis.RATE_HZ)
    with browser.visitor() as page:
        link, requested = invitation_link(own_server), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(link)
        assert hum_into(page)[0] == http.track_id("Auld Lang Syne")
        assert "pair" not in page.url
        expect(page.get_by_role("heading", name="Auld Lang Syne")).to_be_visible()
        for line in ("#plot-hum", "#plot-melody"):
            expect(page.locator(line)).to_have_attribute("d", re.compile("(M.*){4}"))

        page.locator("#ranking .track").first.click()
        page.wait_for_function("() => audio.played.length")
        # The sixth note comes 4.8 s into a verse, and the track has two.
        assert page.evaluate("audio.played.start(0) % (audio.duration / 2)") == pytest.approx(4.8, abs=1.5)
        page.get_by_role("slider", name="Position").fill("35")
        page.wait_for_function("() => audio.currentTime > 35.1 && audio.played.length == 2")

        page.get_by_role("button", name="That's the one").click()
        expect(page.get_by_role("button", name="Learnt")).to_be_visible()
        assert [(each["track"]["title"], each["takes"]) for each in http.ask("get_lessons")["lessons"]] == [
            ("Auld Lang Syne", 1)
        ]

        page.get_by_role("button", name="More like this").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert download.value.suggested_filename == "More like Auld Lang Syne.m3u8"
        paths = Path(download.value.path()).read_text().splitlines()[2::2]
        assert len(paths) > 1
        assert paths == [str(music / f"{title}.flac") for title in page.locator("#playlist b").all_inner_texts()]
        expect(page.locator("#playlist [aria-current] b")).to_have_text("Auld Lang Syne")
        page.get_by_role("button", name="Play all").click()
        page.get_by_role("button", name="Next track").click()
        expect(page.locator("#player-title")).to_have_text(Path(paths[1]).stem)

        page.get_by_role("link", name="Library", exact=True).click()
        page.get_by_role("button", name="Forget: Auld Lang Syne").click()
        expect(page.get_by_text("Tunes you have taught")).to_be_hidden()
        page.get_by_role("link", name="Server").click()
        page.locator("#clients li", has_text="This browser").get_by_role("button").click()
        expect(page.get_by_text("no longer paired")).to_be_visible()
        assert all(url.removeprefix("blob:").startswith(f"https://{own_server.address}/") for url in requested)


def test_an_unsure_page_asks_for_more_and_waits_for_it(browser, own_server, http):
    strange = synthesis.hum(TUNE["Auld Lang Syne"], 3)[: 3 * synthesis.RATE_HZ][::-1]
    pause = np.zeros(5 * synthesis.RATE_HZ)
    browser.will_hear(np.concatenate([strange, pause, synthesis.hum(TUNE["Ode to Joy"], 3)]), synthesis.RATE_HZ)
    with browser.visitor() as page:
        page.goto(invitation_link(own_server))
        page.get_by_role("button", name="Listen").click()
        expect(page.get_by_text("hum some more")).to_be_visible()
        page.locator("#listen-view[data-state=done]").wait_for()
        assert page.locator("#ranking .track").first.get_attribute("data-track") == http.track_id("Ode to Joy")


def test_a_browser_with_an_old_cookie_stays_paired_and_loses_the_cookie(browser, nas):
    old_token, name = nas.new_token(), f"humdinger-{nas.access.fingerprint[:8]}"
    with browser.visitor() as page:
        url = f"https://{nas.address.host}:{nas.address.port}/"
        cookie = {"name": name, "value": old_token, "url": url, "httpOnly": True, "secure": True, "sameSite": "Strict"}
        page.context.add_cookies([cookie])
        for _ in range(2):
            page.goto(url)
            play_from_library(page, "Ode")
            assert page.context.cookies() == []
        assert page.evaluate("Object.values(localStorage)[0]") not in page.evaluate("audio.src")
    assert len(nas.access.clients()) == 1
    assert nas.http("GET", "/session", headers={"Authorization": f"Bearer {old_token}"})[0] == 401


def test_hidden_tabs_stop_and_clear_when_revoked_and_leave_connections_free(browser, nas):
    url = f"http://127.0.0.1:{nas.listeners.local_port}/"
    with browser.visitor() as page:
        page.goto(f"{url}#pair={nas.access.invite().code}")
        play_from_library(page, "Ode")
        tabs = [page]
        for _ in range(6):  # One more than a browser has connections.
            tabs[-1].evaluate(HIDE)
            tabs.append(page.context.new_page())
            tabs[-1].goto(f"{url}#library")
            tabs[-1].get_by_role("searchbox").fill("Ode")
            expect(tabs[-1].locator("#found")).to_contain_text("Ode to Joy")
        tabs[-1].evaluate(HIDE)
        nas.access.revoke(nas.access.clients()[0].id)
        for tab in tabs:
            expect(tab.get_by_text("no longer paired")).to_be_visible()
            assert "Ode to Joy" not in tab.content()
        assert page.evaluate("[audio.paused, audio.src, localStorage.length]") == [True, "", 0]


def test_playing_goes_on_when_its_url_has_expired(browser, nas, monkeypatch):
    with browser.visitor() as page:
        page.goto(f"http://127.0.0.1:{nas.listeners.local_port}/#pair={nas.access.invite().code}")
        play_from_library(page, "Ode")
        later_s = time.time() + 2 * media.SIGNED_URL_S
        monkeypatch.setattr(authentication, "time", SimpleNamespace(time=lambda: later_s))
        page.get_by_role("slider", name="Position").fill("20")
        # What the browser has buffered would hide the expiry.
        old_url = page.evaluate("audio.src = audio.src.replace('#t=0', '&uncached#t=20')")
        page.wait_for_function("old => audio.src !== old && !audio.paused && audio.currentTime > 20.1", arg=old_url)
        assert page.evaluate("audio.played.start(0)") == pytest.approx(20, abs=1)


def test_a_taught_track_whose_file_is_gone_says_so(browser, nas, tmp_path, hums):
    owner = {"Authorization": f"Bearer {nas.access.owner_token}"}
    take = json.loads(nas.http("POST", "/api/query", hums["Ode to Joy"].read_bytes(), owner)[1])["take"]
    assert nas.http("POST", "/api/teach", json.dumps({"track": "Ode", "take": take}), owner)[0] == 200
    shutil.copytree(tmp_path / "nas/personal", tmp_path / "restored/personal")
    with running(tmp_path / "restored") as restored, browser.visitor() as page:
        page.goto(f"http://127.0.0.1:{restored.listeners.local_port}/#pair={restored.access.invite().code}")
        page.get_by_role("link", name="Library", exact=True).click()
        page.locator("#lessons .track", has_text="File missing").click()
        expect(page.get_by_text("no longer in the library")).to_be_visible()


def test_a_search_goes_past_the_first_hundred_and_shows_tags_as_text(browser, tmp_path):
    files = [MadeUpFile(Tags(f"Stones {number}")) for number in range(120)]
    made_up_state(tmp_path, [*files, MadeUpFile(Tags("One", album="<i>Live</i>", year=1991))])
    with running(tmp_path / "data") as nas, browser.visitor() as page:
        page.goto(f"http://127.0.0.1:{nas.listeners.local_port}/#pair={nas.access.invite().code}")
        page.get_by_role("link", name="Library", exact=True).click()
        page.get_by_role("searchbox").fill("one")
        expect(page.locator("#found-count")).to_have_text("The first 100 tracks.")
        expect(page.locator("#found .names").first).to_have_text("One<i>Live</i> · 1991")
        page.get_by_role("button", name="Show more").click()
        expect(page.locator("#found .track")).to_have_count(121)
        expect(page.get_by_role("button", name="Show more")).to_be_hidden()


def test_every_view_is_accessible(browser, own_server, music):
    with browser.visitor(reduced_motion="reduce") as page:  # Or a row may be judged while it fades in.
        for state in tour(browser, page, own_server, [music / "Ode to Joy.flac", music / "Amazing Grace.flac"]):
            assert not accessibility_findings(page), state


def test_a_browser_that_gets_no_socket_is_still_heard(browser, http):
    browser.will_hear(synthesis.hum(TUNE["Oh! Susanna"], 2), synthesis.RATE_HZ)
    with browser.visitor() as page:
        page.add_init_script("WebSocket = class extends WebSocket { constructor(url) { super(`${url}-not`); } }")
        page.goto(http.pairing_link())
        assert hum_into(page)[0] == http.track_id("Oh! Susanna")
        expect(page.get_by_role("button", name="That's the one").first).to_be_visible()


def test_a_hum_too_short_to_teach_by_is_not_offered_for_it(browser, http):
    browser.will_hear(synthesis.hum(TUNE["Greensleeves"], 2)[: 2 * synthesis.RATE_HZ], synthesis.RATE_HZ)
    with browser.visitor() as page:
        page.goto(http.pairing_link())
        page.get_by_role("button", name="Listen").click()
        page.wait_for_function(STOP_ONCE_RANKED)
        expect(page.get_by_role("button", name="More like this")).to_be_visible()
        expect(page.get_by_role("button", name="That's the one")).to_have_count(0)


def test_an_insecure_origin_says_so_and_takes_a_dropped_recording(browser, http, hums):
    with browser.visitor() as page:
        page.goto(http.pairing_link().replace("127.0.0.1", INSECURE_HOST))
        expect(page.get_by_text("only over HTTPS")).to_be_visible()
        page.evaluate(DROP, list(b"not audio"))
        expect(page.get_by_text("That file is not audio")).to_be_visible()
        page.locator("#file").set_input_files(hums["Ode to Joy"])
        expect(page.locator("#ranking .track").first).to_contain_text("Ode to Joy")


def test_a_library_from_empty_to_offline_with_markup_for_tags(browser, user, tmp_path):
    title = "<img src=x onerror=alert(1)> & <b>`bold`"
    (folder := tmp_path / "music").mkdir()
    (user.home / "config/humdinger").mkdir(parents=True)
    (user.home / "config/humdinger/humdinger.toml").write_text("rescan_s = 1")
    with browser.visitor() as page:
        with user.serving(folder) as server:
            page.goto(Http(server).pairing_link())
            expect(page.get_by_text("The library is empty")).to_be_visible()
            (folder / "<i>.mp3").write_text("not audio")
            save(folder / "a.flac", arrangement("Ode to Joy")[: 6 * synthesis.RATE_HZ], title=title)
            page.get_by_role("link", name="Server").click()
            expect(page.get_by_text("1 track indexed", exact=True)).to_be_visible()
            expect(page.locator("#failures")).to_contain_text("<i>.mp3")
            page.get_by_role("link", name="Library", exact=True).click()
            page.get_by_role("searchbox").fill("bold")
            expect(page.locator("#found b")).to_have_text(title)

            folder.rename(tmp_path / "unplugged")
            page.locator("#found .track").press("Enter")
            expect(page.get_by_text("cannot be played")).to_be_visible()
            page.get_by_role("link", name="Server").click()
            expect(page.get_by_text("1 of 1 track offline")).to_be_visible()

            page.get_by_role("link", name="Listen").click()
            browser.will_hear(synthesis.hum(TUNE["Greensleeves"], 1), synthesis.RATE_HZ)
            page.get_by_role("button", name="Listen").press("Space")
            expect(page.get_by_text("Listening ·")).to_be_visible()
        expect(page.get_by_text("No connection to the server")).to_be_visible()
        expect(page.get_by_role("button", name="Listen")).to_be_visible()
