"""Small models whose answers are known, and the command line as a user runs it."""

import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from teachkit import imagenet, text
from teachkit._support import paths


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def linear(weight, bias=None):
    weight = torch.as_tensor(weight, dtype=torch.float32)
    layer = nn.Linear(weight.shape[1], len(weight))
    layer.load_state_dict(
        {
            "weight": weight,
            "bias": torch.zeros(len(weight)) if bias is None else torch.as_tensor(bias),
        }
    )
    return nn.Sequential(nn.Flatten(), layer)


def linear_problem(n_classes=2, count=24, shape=(1, 4, 4)):
    """A linear model, inputs that it gets right, and their exact distances to its
    boundary, by norm.
    """
    x = 0.45 + 0.1 * torch.rand(count, *shape)
    weight = torch.randn(n_classes, x[0].numel())
    model = linear(weight, -0.5 * weight.sum(1))
    logits = model(x).detach()
    y = logits.argmax(1)
    gaps = logits.amax(1, keepdim=True) - logits
    normals = weight[y, None] - weight
    duals = {"linf": normals.norm(p=1, dim=2), "l2": normals.norm(p=2, dim=2)}
    return (
        model,
        x,
        y,
        {
            norm: (gaps / dual).nan_to_num(torch.inf).amin(1)
            for norm, dual in duals.items()
        },
    )


def teachkit(*arguments, **environment):
    command = [sys.executable, "-m", "teachkit", *map(str, arguments)]
    env = os.environ | {"PYTHONIOENCODING": "utf-8"} | environment
    return subprocess.run(
        command,
        capture_output=True,
        encoding=env["PYTHONIOENCODING"],
        env=env,
        timeout=900,
    )


def real_study():
    """The collection and the pretrained BERT.

    What it trains stays in the user's cache, for the next test.
    """
    pytest.importorskip("transformers")
    if not paths.find_data("sms/SMSSpamCollection"):
        pytest.skip("needs the SMS Spam Collection, in TEACHKIT_DATA or the cache")
    study = text.Study.or_stand_in()
    if study.notice:
        pytest.skip(study.notice)
    return study


def real_imagenet():
    try:
        return imagenet.load()
    except (OSError, ModuleNotFoundError) as error:
        pytest.skip(str(error))
