"""The entropy paper on CIFAR: from a pretrained net, and by its recipe from scratch.

At the paper's ε, PGD fools every plain net on nearly every image, so all would look
alike. Plain nets are therefore compared at the results' first ε, which for the
pretrained net is 1/255.
"""

import base64
from functools import partial

from teachkit import attacks, datasets, metrics, pictures
from teachkit.experiments import tables
from teachkit.experiments.papers import zoo
from teachkit.experiments.papers.chen_claims import keeps_accuracy, raises_entropy
from teachkit.experiments.papers.claims import (
    LINF,
    Claim,
    Finding,
    Rule,
    beats,
    both,
    difference,
    judged,
)
from teachkit.experiments.papers.measures import Attack, in_a_ball, job, tested
from teachkit.experiments.papers.zoo import CIFAR_EPS, SMALL_CIFAR_EPS
from teachkit.experiments.runner.jobs import Job, Rows, Subject, at
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import (
    UNDECIDED,
    above,
    all_of,
    below,
    checked,
    most_of,
    of_recipes,
)

NOTE = (
    "The CIFAR verdicts are about a short fine-tuning of a pretrained net on subsets. "
    "Only the paper's full recipe can decide the undecided ones. On a GPU, run "
    "`teachkit reproduce cifar10 --scale paper --out mine`, and the same for "
    '`cifar100`; then `experiments.verdicts("mine")` judges those runs.'
)
LOSSES = (("ce", 4.0), ("entropy", 4.0), ("gce", 4.0), ("entropy", 1.0))


def cifar10_pretrained(scale: str) -> list[Job]:
    """CIFAR-10 from a pretrained net: three losses, two alphas, and PGD training."""
    plain = [
        zoo.pretrained(scale, "cifar10", loss, alpha, seed)
        for seed in range(at(scale, 1, 4, 10))
        for loss, alpha in LOSSES
    ]
    tuned = [
        zoo.pretrained_adversarial(scale, loss, seed)
        for seed in range(at(scale, 1, 3, 10))
        for loss in ("ce", "entropy")
    ]
    chosen = [*_linf(scale, CIFAR_EPS), _cw(scale, 100, 40, 4, 0.1), *_l0(scale)]
    shown = [(plain[0], SMALL_CIFAR_EPS), (plain[1], SMALL_CIFAR_EPS)]
    shown += [(plain[0], CIFAR_EPS), (tuned[0], CIFAR_EPS)]
    return [
        *tested(plain, _linf(scale, SMALL_CIFAR_EPS) + chosen),
        *tested(tuned, chosen),
        *(job(examples, spec, samples=6, eps=eps) for spec, eps in shown),
    ]


def cifar100_pretrained(scale: str) -> list[Job]:
    """CIFAR-100 from a pretrained net: three losses."""
    specs = [
        zoo.pretrained(scale, "cifar100", loss, alpha, seed)
        for seed in range(at(scale, 1, 3, 10))
        for loss, alpha in LOSSES[:3]
    ]
    linf = _linf(scale, SMALL_CIFAR_EPS) + _linf(scale, CIFAR_EPS)
    return tested(specs, [*linf, _cw(scale, 40, 40, 4, 0.1)])


def cifar10(scale: str) -> list[Job]:
    """CIFAR-10 from scratch, by the paper's recipe. Below `paper`, with a thin net."""
    specs = []
    for seed in range(at(scale, 1, 1, 3)):
        specs += [zoo.cifar(scale, "cifar10", *loss, seed) for loss in LOSSES]
        specs += [zoo.cifar_adversarial(scale, k, seed) for k in ("ce", "entropy")]
    return tested(specs, _from_scratch(scale) + _l0(scale))


def cifar100(scale: str) -> list[Job]:
    """CIFAR-100 from scratch, without JSMA, which the paper leaves out."""
    seeds = range(at(scale, 1, 1, 3))
    specs = [
        zoo.cifar(scale, "cifar100", *k, seed) for seed in seeds for k in LOSSES[:3]
    ]
    return tested(specs, _from_scratch(scale))


def _from_scratch(scale: str) -> list[Attack]:
    samples = at(scale, 4, 200, 10_000), at(scale, 2, 100, 1000)
    return [*in_a_ball(CIFAR_EPS, 1 / 255, *samples), _cw(scale, 16, 100, 5, 0.001)]


def _linf(scale: str, eps: float) -> list[Attack]:
    """Steps of ε/8, as in the paper. An attack stops once it has fooled the model."""
    samples = at(scale, 4, 400, 10_000), at(scale, 2, 40, 1000)
    *chosen, audit = in_a_ball(eps, eps / 8, *samples)
    for cheap in chosen[:2]:
        cheap["samples"] = at(scale, 4, 1000, 10_000)
    return [*(attack | {"early_stop": True} for attack in chosen), audit]


def _cw(scale: str, samples: int, steps: int, searches: int, constant: float) -> Attack:
    """The settings are those of a laptop. `paper` has the attack's defaults."""
    laptop = {"samples": samples, "steps": steps, "searches": searches}
    quick = {"samples": 2, "steps": 5, "searches": 1}
    sizes = at(scale, quick, laptop | {"constant": constant}, {"samples": 1000})
    return {"attack": "CW"} | sizes


def _l0(scale: str) -> list[Attack]:
    """JSMA, and a search without gradients on as many values: 14.5%, in pairs."""
    samples = at(scale, 2, 40, 1000)
    search = {"pixels": 444, "steps": at(scale, 5, 5000, 5000), "samples": samples}
    return [{"attack": "JSMA", "samples": samples}, {"attack": "sparse"} | search]


def examples(subject: Subject, *, samples: int, eps: float) -> Rows:
    """The first test images, before and after PGD, each as a PNG file in base64."""
    model, x, y = subject.first(samples)
    attacked = (
        255 * attacks.pgd(model, x, y, eps=eps, seed=0).adversarial
    ).round() / 255
    before, after = (
        metrics.evaluate(model, each, y).predictions for each in (x, attacked)
    )
    is_cifar = subject.info["data"]["name"] == "cifar10"
    names = datasets.CIFAR10_CLASSES if is_cifar else "0123456789"
    return [
        {
            "eps": eps,
            "image": i,
            "truth": names[y[i]],
            "before": names[before[i]],
            "after": names[after[i]],
            "original": base64.b64encode(pictures.to_png(x[i])).decode(),
            "attacked": base64.b64encode(pictures.to_png(attacked[i])).decode(),
        }
        for i in range(len(x))
    ]


def large_gains(results: Results) -> Finding:
    """The gains must be shown to reach the paper's, less ten points."""
    large = []
    for attack, least in (("FGSM", 0.15), ("PGD", 0.1)):
        gain = difference(results, "α = 4", "CE", attack, CIFAR_EPS)
        large.append(of_recipes(above(gain, least), gain))
    audited = judged(difference(results, "α = 4", "CE", "audit", CIFAR_EPS), "audit")
    text, _ = beats("α = 4", "CE", ("FGSM", "PGD"), CIFAR_EPS)(results)
    return text, checked(all_of(large), audited)


def cw_still_succeeds(results: Results) -> Finding:
    rows = tables.measured(results).query("label == 'PGD + α = 1' and attack == 'CW'")
    if rows["accuracy"].isna().any():
        return "CW was not measured, since a model collapsed", UNDECIDED
    accuracy = tables.accuracy_of(rows)
    return f"Accuracy under CW is {accuracy.percent()}", below(accuracy, 0.2)


def _claim(text: str, rule: Rule, eps: float | None = None) -> Claim:
    """The figure names the net and ε, and the thin net gets no verdict."""

    def with_the_net(results: Results) -> Finding:
        figure, verdict = rule(results)
        size = tables.eps_in_words(results, eps or tables.sizes(results)[0])
        if tables.is_pretrained(results):
            return f"Pretrained net, {size}. {figure}", verdict
        if results.info["scale"] == "paper":
            return f"The paper's recipe, {size}. {figure}", verdict
        return f"A net too thin to decide anything, {size}. {figure}", UNDECIDED

    return Claim(text, "cifar100" if "CIFAR-100" in text else "cifar10", with_the_net)


EXPERIMENTS = (cifar10_pretrained, cifar100_pretrained, cifar10, cifar100)
CLAIMS = [
    _claim(
        "CIFAR-10: α = 4 keeps clean accuracy and raises entropy",
        both(*(partial(f, model="α = 4") for f in (keeps_accuracy, raises_entropy))),
    ),
    _claim("CIFAR-10: α = 4 is the best α", beats("α = 4", "α = 1", LINF)),
    _claim(
        "CIFAR-10: α = 4 gains about 25 points under FGSM and 20 under PGD",
        large_gains,
        CIFAR_EPS,
    ),
    _claim(
        "CIFAR-10: α = 4 beats GCE under every attack but CW, where GCE wins",
        both(beats("α = 4", "GCE", (*LINF, "JSMA")), beats("GCE", "α = 4", ["CW"])),
    ),
    _claim(
        "CIFAR-10: the entropy loss improves adversarial training under every attack, "
        "though CW still succeeds",
        both(
            beats("PGD + α = 1", "PGD + CE", (*LINF, "JSMA", "CW"), CIFAR_EPS),
            cw_still_succeeds,
        ),
        CIFAR_EPS,
    ),
    _claim(
        "CIFAR-100: the entropy loss helps under most attacks",
        beats("α = 4", "CE", (*LINF, "CW"), combine=most_of),
    ),
]
