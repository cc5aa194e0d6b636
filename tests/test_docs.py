import importlib
import re
from pathlib import Path

import pytest
import torch
from torch import nn

from teachkit import experiments
from teachkit.experiments import tables

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "data" / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


@pytest.mark.integration
def test_the_readmes_three_lines_audit_a_model_that_the_kit_has_never_seen(
    digits, capsys
):
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
    means = torch.stack(
        [digits.x_train[digit::10].mean(0).flatten() for digit in range(10)]
    )
    # The nearest class mean.
    model[1].load_state_dict({"weight": means, "bias": -means.square().sum(1) / 2})
    code = re.search(
        r"```python\n(from teachkit.*?)```", PAGES[0].read_text(encoding="utf-8"), re.S
    )[1]
    exec(code, {"model": model})
    assert 10 < float(re.search(r"at most ([\d.]+)%", capsys.readouterr().out)[1]) < 80


def test_the_readmes_headline_figures_are_the_shipped_ones():
    readme = PAGES[0].read_text(encoding="utf-8")
    table = experiments.lead_table(experiments.load("question"))
    rows = list(table[["ε = 0.1", "ε = 0.15"]].itertuples())
    assert len(rows) == 5 and all(" | ".join(row) in readme for row in rows)
    on_the_shallow_net = tables.differences(experiments.load("proof"), "exact")
    assert (on_the_shallow_net["difference"] < 0).all()

    def accuracy(name):
        return 100 * experiments.pooled(experiments.load(name), 0.3)["accuracy"]

    assert accuracy("mnist").xs("audit", level="attack").max() < 0.05
    assert (
        f"audit is {accuracy('mnist-adversarial')['PGD + CE', 'audit']:.1f}%" in readme
    )
    assert (
        f"accuracy of {accuracy('certified')['certified', 'interval']:.1f}%" in readme
    )


def test_every_public_name_exists():
    names = re.findall(
        r"`(\w+)\.(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    )
    for module, name in names:
        assert module in ("torch", "pyplot", "Recipe") or hasattr(
            importlib.import_module(f"teachkit.{module}"), name
        )
    assert len(names) > 60


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_to_a_section_find_it(page):
    links = re.findall(
        r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8")
    )
    for file, section in links:
        text = (page.parent / file if file else page).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
        assert section in anchors, file
