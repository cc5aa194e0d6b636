"""The real dashboard, started as a lecturer would start it, in Chromium."""

import math
import re

import psutil
import pytest
from playwright.sync_api import expect

from teachkit import checkpoints, experiments

from .pages import alpha_slider, box_of, choose, in_the_menu, settle

pytestmark = pytest.mark.integration


def boundaries(page):
    return [
        panel.locator(".region").first.get_attribute("d")
        for panel in page.locator(".map").all()
    ]


def picture(page):
    return page.get_by_test_id("stImage").locator("img").first


def open_boundaries(page, url):
    page.goto(url)
    expect(page.get_by_text("over 6 seeds")).to_be_visible()
    settle(page)
    return page.get_by_role("slider", name="alpha")


def test_it_listens_on_loopback_only(server):
    listening = [
        c.laddr.ip
        for c in psutil.Process(server[1].pid).net_connections()
        if c.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]


def test_the_pictures_follow_alpha_during_the_drag_with_no_trip_to_the_server(
    page, url
):
    sent = []
    page.on(
        "websocket",
        lambda socket: socket.on("framesent", lambda frame: sent.append(frame)),
    )
    box = box_of(open_boundaries(page, url))
    baseline = boundaries(page)[0]
    seen = set()
    before = len(sent)
    page.mouse.move(box["x"] + 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    assert boundaries(page) == [baseline, baseline]  # α = 0
    for share in (0.25, 0.5, 1):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        seen.add((boundaries(page)[1], page.locator("#entropy").inner_html()))
    assert (
        len(seen) == 3 and boundaries(page)[0] == baseline and len(sent) == before > 0
    )
    page.mouse.up()
    expect(page).to_have_url(re.compile("alpha=8&"))
    note = page.locator("#note").bounding_box()
    assert note["y"] + note["height"] <= 720


def test_the_keyboard_works_and_the_link_restores_the_view(page, url):
    alpha = open_boundaries(page, url)
    for _ in range(3):
        alpha.press("ArrowRight")
    page.get_by_role("slider", name="epsilon").press("End")
    page.get_by_text("L∞").click()
    expect(page).to_have_url(re.compile(r"alpha=1.3&eps=0.4&.*norm=linf"))
    expect(page.locator("rect.flips").first).to_be_visible()
    view = page.locator(".map").last.inner_html()
    expect(open_boundaries(page, page.url)).to_have_attribute("aria-valuetext", "1.3")
    assert page.locator(".map").last.inner_html() == view


def test_a_new_seed_keeps_alpha_and_the_training_replays(page, url):
    open_boundaries(page, url).press("End")
    before = boundaries(page)
    page.get_by_test_id("stNumberInputStepUp").first.click()
    expect(page.locator(".view")).to_have_attribute("data-seed", "1")
    expect(page).to_have_url(re.compile("alpha=8&.*seed=1"))
    final = boundaries(page)
    page.get_by_role("button", name="Replay").click()
    expect(page.get_by_text(re.compile(r"after \d+ steps")).first).to_be_visible()
    assert before != final != boundaries(page)
    expect(page.get_by_text("are not robust").first).to_be_visible()
    assert boundaries(page) == final


def test_a_typed_loss_is_swept_and_travels_in_the_link(page, url):
    open_boundaries(page, url).press("End")
    usual = boundaries(page)
    page.get_by_role("textbox", name="Loss").fill("(1-p)**alpha * CE + 0")
    page.get_by_role("textbox", name="Loss").press("Enter")
    expect(page.locator("#right")).to_have_text("(1-p)**alpha * CE + 0")
    typed = boundaries(page)
    page.reload()
    expect(page.locator("#right")).to_have_text("(1-p)**alpha * CE + 0")
    assert boundaries(page) == typed and typed[1] != usual[1]


def test_a_loss_that_diverges_at_some_alphas_leaves_a_gap(page, url):
    alpha = open_boundaries(page, f"{url}/?loss=sqrt(2-alpha)*CE&point=1")
    expect(page.get_by_text("diverged at 18 values of α")).to_be_visible()
    assert (
        len(page.locator("#robust .line").first.get_attribute("points").split()) == 23
    )
    expect(page.locator(".count").last).to_contain_text("are not robust")
    alpha.press("End")
    expect(page.locator(".count").last).to_contain_text("diverged at this α")
    expect(page.locator(".map").last.locator(".region, .box")).to_have_count(0)
    assert "NaN" not in page.locator(".view").inner_html()


def test_an_underline_stays_above_the_next_line(page, url):
    open_boundaries(page, url)
    title, below = (box_of(page.locator(each).first) for each in ("#left", ".count"))
    assert title["y"] + title["height"] <= below["y"] + 0.5


def test_theorem(page, url):
    open_boundaries(page, url)
    page.get_by_role("link", name="Theorem 1").click()
    expect(page.get_by_text("only rises")).to_be_visible()
    before = page.locator("#floor").inner_html()
    page.get_by_role("slider", name="number of classes").press("Home")
    expect(page.get_by_text("falling to −0.3679, at p = 0.6321")).to_be_visible()
    expect(page).to_have_url(re.compile("classes=2&"))
    assert page.locator("#floor").inner_html() != before
    assert page.get_by_text("no setting").count() == 0
    page.goto(f"{url}/theorem?classes=70&p=0.005")  # both lie between two steps
    expect(page.get_by_text("the prediction is wrong")).to_be_visible()
    expect(page.locator("output")).to_have_text(["70", "0.005"])
    value = f"{0.995 * math.log(0.995 / 69):.4f}".replace("-", "−")
    expect(page.locator("#value")).to_have_text(value)


def test_attack(page, url):
    page.goto(f"{url}/attack?eps=0")
    expect(page.get_by_text("Not fooled")).to_be_visible()
    before = picture(page).get_attribute("src")
    page.get_by_role("slider", name="ε").press("End")
    expect(page.get_by_text("the model now answers")).to_be_visible()
    expect(picture(page)).not_to_have_attribute("src", before)

    longest = checkpoints.load("mnist-pgd-entropy").label
    fits = (
        "(option) => [option, ...option.querySelectorAll('*')]"
        ".every((part) => part.scrollWidth <= Math.ceil(option.clientWidth))"
    )
    assert in_the_menu(
        page, "Model", longest, lambda option, **wait: option.evaluate(fits, **wait)
    )
    choose(page, "Model", longest)
    expect(page.get_by_test_id("stText")).to_have_text(longest)


def test_a_temperature_moves_pgd_and_not_the_audit(page, url):
    def figures():
        text = page.get_by_text("after the whole audit").first.inner_text()
        return [float(number) for number in re.findall(r"([\d.]+)%", text)]

    page.goto(f"{url}/audit")
    pgd, audited = figures()
    page.get_by_role("slider", name="temperature").press("Home")
    expect(page.get_by_text("exactly zero")).to_be_visible()
    assert figures()[0] > pgd + 20 and figures()[1] == pytest.approx(audited, abs=2)


def test_on_a_phone_each_accuracy_stands_beside_its_bar(page, url):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{url}/results")
    bars = page.locator("#accuracy .chosen")
    expect(bars).to_have_count(6)
    assert len({round(bar.bounding_box()["height"]) for bar in bars.all()}) == 1


def test_results_follow_alpha(page, url):
    page.goto(f"{url}/results")
    alpha_slider(page).press("End")
    rows = (
        experiments.load("mnist")
        .tables["under_attack"]
        .query("model == 'mnist-entropy-4' and eps == 0.3")
    )
    for accuracy in rows["accuracy"]:
        expect(
            page.locator("#accuracy .chosen")
            .get_by_text(f"{accuracy:.1%}", exact=True)
            .first
        ).to_be_visible()
    expect(page).to_have_url(re.compile("alpha=4&"))


def test_a_click_on_a_point_shows_its_boxes_and_travels_in_the_link(page, url):
    open_boundaries(page, url)
    page.locator(".map").first.locator(".point").last.click()
    expect(page.locator(".fooling.cross")).to_have_count(2)
    expect(page.locator("#boxes")).to_contain_text("Point 60 is robust")
    expect(page).to_have_url(re.compile("point=60"))
    true, linear, interval = (
        float(box.get_attribute("width"))
        for box in page.locator(".map").last.locator(".box").all()
    )
    assert 0 < interval <= linear <= true
    page.locator(".map").first.click(position={"x": 30, "y": 30})
    expect(page.locator("rect.box")).to_have_count(0)
