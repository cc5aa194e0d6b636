"""The Train page in a browser."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from browser.pages import Cable, alpha_slider
from teachkit import alpha_row, checkpoints, metrics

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
    expect(page.locator("#origin")).to_contain_text("A stored run")
    expect(page.locator("#slice")).to_contain_text("one slice of 784 dimensions")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    psutil.Process(process.pid).suspend()
    try:
        before = drawn(page)
        slider.press("ArrowRight")
        assert all(old != new for old, new in zip(before, drawn(page), strict=True))
        for share in view["nets"][5]["accuracy"].values():
            expect(page.locator("#key")).to_contain_text(f"{share:.1%}")
        before = drawn(page)
        press(page, "After PGD")
        assert drawn(page)[0] != before[0]
    finally:
        psutil.Process(process.pid).resume()

    press(page, "Image 4, a 4")
    nearest = view["nets"][5]["planes"]["4"]["nearest"]
    expect(page.locator("#finding")).to_contain_text(f"“{nearest['answer']}” at a")
    expect(page).to_have_url(re.compile("alpha=2.*image=4&entropy=attacked"))

    pixels = "canvas => canvas.toDataURL()"
    original = page.locator("#pointed canvas").evaluate(pixels)
    page.locator("#plane").click()
    expect(page.locator("#pointed")).to_contain_text("Here the net answers")
    assert page.locator("#pointed canvas").evaluate(pixels) != original


def test_a_row_trains_live_outlasts_a_dropped_connection_and_is_downloaded(
    page, url, digits
):
    unplugged = Cable(page)
    page.goto(f"{url}/train?epochs=2&device=cpu")
    slider = alpha_slider(page)
    press(page, "Train")
    expect(page.locator("#origin")).to_contain_text(re.compile(r"Your run.*after [01]"))
    early = drawn(page)
    slider.press("ArrowLeft")
    with unplugged:
        pass
    expect(page.get_by_text(re.compile("Finished.*α = 0.5"))).to_be_visible()
    slider.press("ArrowRight")
    expect(page.get_by_text(re.compile("Finished.*α = 1"))).to_be_visible()
    assert all(old != new for old, new in zip(early, drawn(page), strict=True))

    with page.expect_download() as download:
        page.get_by_role("button", name="Download this net").click()
    name = "digits-entropy-alpha1-epochs2-seed0.safetensors"
    assert download.value.suggested_filename == name
    model = checkpoints.load(download.value.path()).model
    accuracy = metrics.evaluate(model, digits.x_test, digits.y_test).accuracy
    assert accuracy > 0.85
    expect(page.get_by_text(f"Finished: {accuracy:.1%}")).to_be_visible()

    press(page, "Train")
    expect(page.get_by_text("Training: epoch")).to_be_visible()
    page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("half-trained nets were not kept")).to_be_visible()
    expect(page.get_by_text(f"The last finished run: {accuracy:.1%}")).to_be_visible()


def test_a_second_trainer_waits_until_a_change_of_setting_stops_the_first(
    browser, page, url
):
    first = browser.new_page()
    for seed, tab, text in ((1, first, "Your run"), (2, page, "1 ahead")):
        tab.goto(f"{url}/train?epochs=30&adversarial=0.3&seed={seed}")  # many minutes
        press(tab, "Train")
        expect(tab.get_by_text(text)).to_be_visible()
    first.get_by_test_id("stSidebar").get_by_text("CPU").click()
    expect(first.get_by_text("half-trained nets were not kept")).to_be_visible()
    first.close()
    expect(page.get_by_text("Training: epoch")).to_be_visible()
    page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("half-trained nets were not kept")).to_be_visible()
