"""The commands outside the checkout, installed as a user would.

The dependencies are borrowed from this environment.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

import browsing

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.integration


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The environment under which `python -m teachkit` finds only the
    installed copy.
    """
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":  # built from the source distribution
        subprocess.run(
            [
                sys.executable,
                "-m",
                "build",
                "--no-isolation",
                "--outdir",
                tmp_path,
                ROOT,
            ],
            check=True,
        )
        source = next(tmp_path.glob("*.whl"))
    options = [
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, source], check=True
    )
    assert {path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()} == {
        "teachkit",
        "bin",
    }
    places = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    return {
        "cwd": tmp_path,
        "HOME": str(tmp_path),
        "TEACHKIT_DATA": "",
        "PYTHONSTARTUP": "",
        "PYTHONPATH": places,
    }


def test_the_dashboard_and_the_lab(installed, page, tmp_path):
    teachkit = [sys.executable, "-S", "-m", "teachkit"]  # -S hides the editable install
    with browsing.serving(
        [*teachkit, "dashboard", "--no-warm-up"], tmp_path / "log", **installed
    ) as (
        url,
        _,
    ):
        for name, text in (
            ("", "can be flipped"),
            ("attack", "The change"),
            ("results", "Entropy on test digits"),
        ):
            page.goto(f"{url}/{name}")
            expect(page.get_by_text(text).first).to_be_visible()
        page.goto("about:blank")

    lab = [
        *teachkit,
        "lab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
    ]
    extensions = str(Path(sys.prefix, "share", "jupyter"))  # -S hides these too
    with browsing.serving(
        lab, tmp_path / "log", JUPYTER_PATH=extensions, **installed
    ) as (url, _):
        page.goto(f"{url}/lab/tree/01_entropy.ipynb?token=test")
        expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()
        expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)
        page.get_by_role("heading", name="Where it settles").evaluate(
            "heading => heading.scrollIntoView({block: 'end'})"
        )
        image = page.locator("img.widget-image").first
        before = image.get_attribute("src")
        page.locator(".noUi-handle").first.press("ArrowRight")
        expect(image).not_to_have_attribute("src", before)
        page.keyboard.press("Control+s")
        expect(page.get_by_text("Saving completed")).to_be_visible()
        page.goto("about:blank")
    saved = (tmp_path / "teachkit-lessons" / "01_entropy.ipynb").read_text(
        encoding="utf-8"
    )
    # Which would reopen as an error.
    assert "<figure with controls>" in saved and "widget-view" not in saved
