"""The commands outside the checkout, installed as a user would.

The dependencies are borrowed from this environment.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect

import browsing

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.integration


def install(source, folder):
    """Returns the names of the files that pip put in the folder."""
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "install", *options, "--target", folder]
    subprocess.run([*pip, source], check=True)
    tops = {path.name.partition("-")[0] for path in folder.iterdir()}
    assert tops == {"teachkit", "bin", "share"}
    return {path.relative_to(folder) for path in (folder / "teachkit").rglob("*")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, built from the source distribution, and installed."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True)
    install(next(folder.glob("*.whl")), folder / "site")
    return folder / "site"


@pytest.fixture
def installed(site, tmp_path):
    """The environment in which `python -m teachkit` finds only the installed copy."""
    return {
        "cwd": tmp_path,
        "HOME": str(tmp_path),
        "TEACHKIT_DATA": "",
        "PYTHONSTARTUP": "",
        "PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")]),
    }


def test_an_install_from_git_has_the_wheels_files(site, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    from_git = install(f"git+{ROOT.as_uri()}", tmp_path)
    in_wheel = {path.relative_to(site) for path in (site / "teachkit").rglob("*.*")}
    changes = subprocess.check_output(["git", "status", "--porcelain"], cwd=ROOT)
    assert Path("teachkit/_bundled/data/checkpoints/mnist-ce.safetensors") in from_git
    if not changes:  # git installs the last commit
        assert {path for path in in_wheel if path.suffix != ".pyc"} <= from_git


def heading_below_the_first_widget():
    lesson = (ROOT / "notebooks" / "01_entropy.ipynb").read_text("utf-8")
    return re.search(r'widgets\.explore\(.*?"## ([\w ]+)', lesson, re.S)[1]


def test_the_dashboard_and_the_lab(installed, page, tmp_path):
    teachkit = [sys.executable, "-S", "-m", "teachkit"]  # -S hides the editable install
    with browsing.serving(
        [*teachkit, "dashboard", "--no-warm-up"], tmp_path / "log", **installed
    ) as (
        url,
        _,
    ):
        for name, text in (
            ("", "are not robust"),
            ("attack", "The perturbation"),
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
        page.get_by_role("heading", name=heading_below_the_first_widget()).evaluate(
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
