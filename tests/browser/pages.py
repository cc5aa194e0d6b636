"""What a viewer does on a page."""

import re

from playwright.sync_api import TimeoutError, expect


def settle(page):
    """Wait until the page's script has run to its end, and stays there."""
    for _ in range(2):
        page.wait_for_timeout(300)
        expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()


def alpha_slider(page):
    """It is on the page a moment before the script that makes it work."""
    slider = page.get_by_role("slider", name="alpha")
    expect(slider).to_have_attribute("aria-valuetext", re.compile(r"\d"))
    return slider


def go_to(page, title):
    page.get_by_role("link", name=title).click()
    settle(page)


def choose(page, label, option):
    """A run of the script may redraw the menu, which closes it. So wait that out."""
    settle(page)
    menu = page.get_by_test_id("stSelectbox").filter(has_text=label).first
    for last in (False, False, False, True):
        menu.get_by_role("combobox").click()
        try:
            return page.get_by_role("option", name=option, exact=True).click(
                timeout=10_000
            )
        except TimeoutError:
            if last:
                raise
            page.keyboard.press("Escape")


def unfold(page, label):
    box = page.get_by_test_id("stExpander").filter(has_text=label)
    if box.locator("details").get_attribute("open") is None:
        box.locator("summary").click()
    return box


def upload(page, label, content):
    settle(page)
    file = {"name": "mine", "mimeType": "application/octet-stream", "buffer": content}
    unfold(page, label).locator("input[type=file]").set_input_files(file)


def download(page, name):
    settle(page)
    if not page.get_by_role("button", name=name).is_visible():
        unfold(page, "Download")
    with page.expect_download() as started:
        page.get_by_role("button", name=name).click()
    return started.value.path().read_bytes()


def stroke(page, places):
    """Press at the first place on the screen, move through the others, and let go.

    Where the screen takes a finger, it is a finger.
    """
    (x, y), *others = places
    if not page.evaluate("navigator.maxTouchPoints"):
        page.mouse.move(x, y)
        page.mouse.down()
        for x, y in others:
            page.mouse.move(x, y, steps=3)
        page.mouse.up()
        return
    device = page.context.new_cdp_session(page)
    touches = [("touchStart", [{"x": x, "y": y}])]
    touches += [("touchMove", [{"x": x, "y": y}]) for x, y in others]
    for kind, points in [*touches, ("touchEnd", [])]:
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def on_the_map(page, x, y):
    """Where on the screen that place of the right map is."""
    return page.locator(".map").last.evaluate(
        """(map, [x, y]) => {
          const place = new DOMPoint(x, -y).matrixTransform(map.getScreenCTM());
          return [place.x, place.y];
        }""",
        [x, y],
    )


class Cable:
    """The page's connection to the server, which a test can pull out and put back."""

    def __init__(self, page):
        self.page = page
        page.add_init_script(
            """window.WebSocket = class extends WebSocket {
              constructor(...parts) {
                super(...parts);
                window.socket = this;
                if (window.unplugged) this.close();
              }
            }"""
        )

    def __enter__(self):
        self.page.evaluate("window.unplugged = true; window.socket.close()")
        expect(
            self.page.locator("[data-test-connection-state=CONNECTED]")
        ).to_have_count(0)

    def __exit__(self, *_):
        self.page.evaluate("window.unplugged = false")
        expect(
            self.page.locator("[data-test-connection-state=CONNECTED]")
        ).to_be_attached()
