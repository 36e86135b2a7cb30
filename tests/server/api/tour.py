"""A walk through every view and error state of the page, for axe-core and for screenshots."""

from contextlib import closing, contextmanager

from humdinger.agent.demo import synthesis
from humdinger.agent.network.client import Address, Connection
from humdinger.agent.streaming.files import features_of
from humdinger.shared.decoding import decode
from humdinger.shared.messages import StartMonitor
from tests.product import TUNE
from tests.server.api.browser import invitation_link
from tests.server.api.client import owner_token


@contextmanager
def playing_in(room, server, file):
    """A monitor that has just heard the first seconds of a file."""
    with closing(Connection(Address.parse(server.address))) as connection:
        connection.greet(owner_token(server))
        connection.send(StartMonitor(room))
        for message in features_of(decode(file), "monitor", 15, 60):
            connection.send(message)
        yield


def tour(browser, page, server, playing):
    """Yields the name of each state once the page shows it. The library holds the demo's Greensleeves."""
    link = invitation_link(server)
    page.goto(link.partition("#")[0])
    page.get_by_label("Pairing code").fill("1234")
    page.get_by_role("button", name="Pair").click()
    page.get_by_text("Not paired").wait_for()
    yield "pairing"
    page.goto(link)
    page.get_by_text("What's that tune?").wait_for()
    yield "idle"

    browser.will_hear(synthesis.hum(TUNE["Greensleeves"], 4), synthesis.RATE_HZ)
    page.get_by_role("button", name="Listen").click()
    page.locator("#ranking li").first.wait_for()
    yield "listening"
    page.locator("#plot-track").wait_for()
    yield "answer"
    page.locator("#ranking .track").first.click()
    page.wait_for_function("() => !audio.paused && audio.readyState > 2")
    yield "playing"
    page.get_by_role("button", name="More like this").click()
    page.get_by_text("Does your player").click()
    yield "playlist"

    page.get_by_role("link", name="Library", exact=True).click()
    page.get_by_role("searchbox").fill("traditional")
    page.locator("#found li").first.wait_for()
    yield "library"
    page.get_by_role("button", name="Close the player").click()
    page.get_by_role("link", name="Rooms").click()
    with playing_in("Study", server, playing[0]):
        page.locator("#playing").get_by_text("Study").wait_for()
    with playing_in("Kitchen", server, playing[1]):
        page.locator("#playing").get_by_text("Kitchen").wait_for()
        page.locator("#history").get_by_text("Study").first.wait_for()
        yield "rooms"
    page.get_by_role("link", name="Server").click()
    page.get_by_role("button", name="Pair another").click()
    page.get_by_role("img", name="QR code").wait_for()
    if page.locator("#failed").is_visible():
        page.locator("#failed summary").click()
    yield "server"

    page.get_by_role("link", name="Listen").click()
    page.context.clear_permissions()
    page.get_by_role("button", name="Listen").click()
    page.get_by_text("The microphone is blocked").wait_for()
    yield "denied"
    page.context.set_offline(True)
    page.get_by_role("link", name="Library", exact=True).click()
    page.get_by_text("No connection to the server").wait_for()
    yield "lost"
    page.context.set_offline(False)
    page.get_by_text("No connection to the server").wait_for(state="hidden")
