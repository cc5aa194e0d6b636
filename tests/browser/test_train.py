"""The Train page in a browser."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from browser.pages import Cable, alpha_slider
from teachkit import checkpoints, metrics
from teachkit.demos import alpha_row
from teachkit.experiments import seeds

pytestmark = pytest.mark.integration
PICTURES = "#entropy", "#plane", "#accuracies"


def drawn(page):
    return [page.locator(each).inner_html() for each in PICTURES]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


@pytest.mark.parametrize("page", ["projector", "phone"], indirect=True)
def test_the_stored_run_follows_alpha_with_the_server_paused(page, server):
    url, process = server
    view = alpha_row.stored()
    page.goto(f"{url}/train?image=2")
    slider = alpha_slider(page)
    expect(page.locator("#origin")).to_contain_text("a stored run")
    expect(page.locator("#accuracies .seed")).to_have_count(10)
    expect(page.locator("#slice")).to_be_hidden()
    page.get_by_text("How to read the pictures").click()
    expect(page.get_by_text("one slice of 784 dimensions")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    psutil.Process(process.pid).suspend()
    try:
        before = drawn(page)
        slider.press("ArrowRight")
        assert all(old != new for old, new in zip(before, drawn(page), strict=True))
        page.locator("#eps").press("ArrowRight")
        same = seeds.stored()[5]["at"][2]
        for key in ("clean", "pgd", "targeted"):
            mean = sum(same[key]) / 10
            shown = re.findall(r"([\d.]+)%", page.locator("#key").inner_text())
            assert any(abs(float(each) - 100 * mean) < 0.051 for each in shown)
        expect(page.locator("#finding")).to_contain_text(same["difference"])
        before = drawn(page)
        press(page, "After PGD")
        assert drawn(page)[0] != before[0]
    finally:
        psutil.Process(process.pid).resume()

    press(page, "Image 4, a 4")
    nearest = view["nets"][5]["at"][2]["planes"]["4"]["nearest"]
    expect(page.locator("#pointed")).to_contain_text(f"“{nearest['answer']}” at 0")
    expect(page).to_have_url(re.compile("alpha=2.*eps=0.15&image=4&entropy=attacked"))

    pixels = "canvas => canvas.toDataURL()"
    original = page.locator("#pointed canvas").evaluate(pixels)
    page.locator("#plane").click()
    expect(page.locator("#pointed")).to_contain_text("Here the net answers")
    assert page.locator("#pointed canvas").evaluate(pixels) != original

    slider.press("End")
    expect(page.locator("#finding")).to_contain_text("Over 10 seeds, tying")
    expect(page).to_have_url(re.compile("loss=tying"))


def top_of_the_slider(page):
    """The page's style sheet may arrive after its first elements."""
    expect(page.get_by_test_id("stMainBlockContainer")).to_have_css(
        "max-width", "1700px"
    )
    expect(page.locator(".st-key-train-status")).to_have_css(
        "justify-content", "center"
    )
    return alpha_slider(page).bounding_box()["y"]


def stop(page):
    page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()


def test_a_row_trains_live_outlasts_a_reload_and_is_downloaded(page, url, digits):
    unplugged = Cable(page)
    page.goto(f"{url}/train?epochs=2&device=cpu")
    press(page, "Train")
    expect(page.locator("#origin")).to_contain_text(re.compile(r"Your run.*after [01]"))
    early = drawn(page)
    expect(page).to_have_url(re.compile("run="))
    page.reload()
    expect(page.locator("#origin")).to_contain_text("Your run")
    slider = alpha_slider(page)
    top = top_of_the_slider(page)
    slider.press("ArrowLeft")
    expect(page).to_have_url(re.compile("alpha=0.5"))
    page.locator("#eps").press("ArrowRight")
    expect(page).to_have_url(re.compile("eps=0.15.*run="))
    with unplugged:
        pass
    expect(page.get_by_text("Attacking the nets")).to_be_visible()
    stop(page)
    expect(page.get_by_text("The trained nets are kept")).to_be_visible()
    assert top_of_the_slider(page) == top
    slider.press("ArrowRight")
    expect(page).to_have_url(re.compile("alpha=1&"))
    assert all(old != new for old, new in zip(early, drawn(page), strict=True))

    with page.expect_download() as download:
        page.get_by_role("button", name="Download this net").click()
    name = "digits-entropy-alpha1-epochs2-seed0.safetensors"
    assert download.value.suggested_filename == name
    model = checkpoints.load(download.value.path()).model
    accuracy = metrics.evaluate(
        model, digits.x_test[:300], digits.y_test[:300]
    ).accuracy
    assert accuracy > 0.85
    expect(page.locator("#key")).to_contain_text(f"{accuracy:.1%}")


def test_the_server_frees_a_viewers_earlier_runs(page, url):
    """A link finds its run for as long as anything holds that run in memory."""
    page.goto(f"{url}/train?epochs=1&device=cpu&loss=gce&seed=5")
    links = []
    for _ in range(4):
        press(page, "Train")
        page.wait_for_url(lambda link: "run=" in link and link not in links)
        links.append(page.url)
        expect(page.get_by_text("Finished.")).to_be_visible()
    page.goto(links[0])
    expect(page.get_by_text("The link's run is no longer here")).to_be_visible()


def test_stopping_leaves_no_trace_on_the_next_run(page, url):
    page.goto(f"{url}/train?device=cpu&seed=77")
    top = top_of_the_slider(page)
    for _ in range(2):
        press(page, "Train")
        expect(page.get_by_text("Training: epoch")).to_be_visible()
        expect(page.get_by_text("Training was stopped")).to_have_count(0)
        assert top_of_the_slider(page) == top
        stop(page)
        expect(page.get_by_text("half-trained nets were not kept")).to_be_visible()
        expect(page.locator("#origin")).to_contain_text("a stored run")


def test_a_second_trainer_waits_until_a_change_of_setting_stops_the_first(
    browser, page, url
):
    first = browser.new_page()
    for seed, tab, text in (
        (1, first, "Your run on"),
        (2, page, "1 ahead of you, about"),
    ):
        tab.goto(f"{url}/train?epochs=30&adversarial=0.3&seed={seed}")  # many minutes
        press(tab, "Train")
        expect(tab.get_by_text(text)).to_be_visible()
    first.get_by_test_id("stSidebar").get_by_text("CPU").click()
    expect(first.get_by_text("half-trained nets were not kept")).to_be_visible()
    first.close()
    expect(page.get_by_text("Training: epoch")).to_be_visible()
    stop(page)
    expect(page.get_by_text("half-trained nets were not kept")).to_be_visible()
