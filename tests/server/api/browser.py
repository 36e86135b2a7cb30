"""The page in real Chromium, with a WAV file as the microphone; for the tests and the benchmarks."""

import re
import shutil
import wave
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.product import PATIENCE_S
from tests.server.api.client import local_url

CHROMIUM = shutil.which("chromium")
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1200, "height": 760}, "has_touch": False, "is_mobile": False}
INSECURE_HOST = "nas.test"
"""The browser finds this name on loopback, but does not take it for a secure origin."""

_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--use-fake-device-for-media-stream",
    f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Browser:
    def __init__(self, chromium, microphone):
        self._chromium = chromium
        self._microphone = microphone

    def will_hear(self, sound, rate_hz):
        """Each time a page opens the microphone, it hears this once, and then silence."""
        sound = np.pad(sound, (0, rate_hz))  # Chromium repeats a file's last 10 ms for ever.
        with wave.open(str(self._microphone), "wb") as file:
            file.setparams((1, 2, rate_hz, 0, "NONE", ""))
            file.writeframes((32767 * np.clip(sound, -1, 1)).astype("<i2").tobytes())

    @contextmanager
    def visitor(self, microphone=True, **options):
        """A page in a fresh profile. A script error, or anything that the page's policy blocks, is a failure."""
        permissions = ["microphone"] if microphone else []
        with self._chromium.new_context(
            ignore_https_errors=True, permissions=permissions, **PHONE | options
        ) as context:
            page, faults = context.new_page(), []
            page.set_default_timeout(1000 * PATIENCE_S)
            page.on("pageerror", faults.append)
            page.on(
                "console", lambda line: re.search("Security Policy|Trusted", line.text) and faults.append(line.text)
            )
            page.on("dialog", lambda dialog: dialog.accept())
            yield page
            assert not faults, faults


@contextmanager
def open_browser(folder: Path):
    microphone = folder / "microphone.wav"
    with sync_playwright() as playwright:
        flags = [*_FLAGS, f"--use-file-for-fake-audio-capture={microphone}%noloop"]
        with playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as chromium:
            yield Browser(chromium, microphone)


def invitation_link(server):
    """As `clients invite` prints it."""
    local_url(server)
    return re.search(r"https://\S+", server.owner.run("clients", "invite").stdout)[0]


def hum_into(page):
    """Press the button, and wait until the page has stopped by itself. Returns the ids of its ranking."""
    page.get_by_role("button", name="Listen").click()
    page.locator("#listen-view[data-state=done]").wait_for()
    return [row.get_attribute("data-track") for row in page.locator("#ranking .track").all()]


def accessibility_findings(page):
    """What axe-core finds in the page as it stands: (impact, rule, element)."""
    violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    return [(rule["impact"], rule["id"], node["html"][:120]) for rule in violations for node in rule["nodes"]]


def play_from_library(page, words):
    page.get_by_role("link", name="Library", exact=True).click()
    page.get_by_role("searchbox").fill(words)
    page.locator("#found .track", has_text=words).click()
    page.wait_for_function("() => audio.played.length")
