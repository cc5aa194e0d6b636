"""Nets with a `forward` of their own, in the styles of well-known public repositories.

They are model-written for these tests, and narrower than the nets that they resemble.
"""

from collections import OrderedDict

import torch
import torch.nn.functional as F
import torchvision
from torch import nn

GREY = (1, 28, 28)
COLOUR = (3, 32, 32)


class MnistExample(nn.Module):
    """As in PyTorch's examples: dropout, functional pooling and log_softmax."""

    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Conv2d(1, 2, 3), nn.Conv2d(2, 3, 3)
        self.drop = nn.Dropout(0.25)
        self.hidden, self.last = nn.Linear(3 * 144, 8), nn.Linear(8, 10)

    def forward(self, x):
        x = self.drop(F.max_pool2d(F.relu(self.b(F.relu(self.a(x)))), 2))
        x = F.relu(self.hidden(torch.flatten(x, 1)))
        return F.log_softmax(self.last(F.dropout(x, training=self.training)), dim=1)


class CifarTutorial(nn.Module):
    """One pooling layer used twice, and a loop over the shape."""

    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Conv2d(3, 2, 5), nn.Conv2d(2, 4, 5)
        self.pool = nn.MaxPool2d(2, 2)
        self.hidden, self.last = nn.Linear(100, 8), nn.Linear(8, 10)

    def forward(self, x):
        x = self.pool(F.relu(self.b(self.pool(F.relu(self.a(x))))))
        features = 1
        for size in x.size()[1:]:
            features *= size
        return self.last(F.relu(self.hidden(x.view(-1, features))))


class SmallCnn(nn.Module):
    """As in TRADES: named layers, and one in-place ReLU that they all share."""

    def __init__(self):
        super().__init__()
        relu = nn.ReLU(True)
        first, second = nn.Conv2d(1, 2, 3), nn.Conv2d(2, 2, 3)
        layers = OrderedDict(a=first, r=relu, b=second, s=relu, pool=nn.MaxPool2d(4))
        self.features = nn.Sequential(layers)
        self.head = nn.Sequential(
            nn.Linear(72, 8), relu, nn.Dropout(), nn.Linear(8, 10)
        )

    def forward(self, images):
        return self.head(self.features(images).view(-1, 2 * 6 * 6))


class Flatten(nn.Module):
    def forward(self, x):
        return x.view(x.size(0), -1)


def home_made_flatten():
    """As in Wong and Kolter's nets."""
    convolutions = [nn.Conv2d(1, 2, 4, 2, 1), nn.ReLU(), nn.Conv2d(2, 4, 4, 2, 1)]
    return nn.Sequential(*convolutions, nn.ReLU(), Flatten(), nn.Linear(196, 10))


class Vgg(nn.Module):
    """As in pytorch-cifar: a list of widths, with BatchNorm."""

    def __init__(self):
        super().__init__()
        layers = []
        for before, after in ((3, 2), (2, 4)):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after)]
            layers += [nn.ReLU(inplace=True), nn.MaxPool2d(kernel_size=4, stride=4)]
        self.features = nn.Sequential(*layers, nn.AvgPool2d(kernel_size=1, stride=1))
        self.last = nn.Linear(16, 10)

    def forward(self, x):
        out = self.features(x)
        return self.last(out.reshape(len(out), -1))


class CifarResNet(nn.Module):
    """As in pytorch-cifar: `+=`, and an empty Sequential as the shortcut."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 2, 3, 4, 1, bias=False)
        self.conv, self.norm = nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2)
        self.shortcut = nn.Sequential()
        self.last = nn.Linear(8, 10)

    def forward(self, x):
        x = F.relu(self.stem(x))
        out = self.norm(self.conv(x))
        out += self.shortcut(x)
        out = F.avg_pool2d(F.relu(out), 4)
        return self.last(out.view(out.size(0), -1))


class PaddedShortcut(nn.Module):
    """As in ResNet-20: the shortcut is sliced, and padded with channels of zeros."""

    def __init__(self):
        super().__init__()
        self.conv, self.last = nn.Conv2d(3, 5, 3, 2, 1), nn.Linear(5, 10)

    def forward(self, x):
        out = self.conv(x) + F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 1), "constant", 0)
        return self.last(F.avg_pool2d(F.relu(out), out.size()[3]).squeeze())


class WideResNet(nn.Module):
    """As in RobustBench: standardised by buffers, with pre-activation and torch.add."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.49, 0.48, 0.45]))
        self.std = torch.tensor([0.25, 0.24, 0.26]).view(1, 3, 1, 1)
        self.stem, self.conv = nn.Conv2d(3, 2, 3, 4, 1), nn.Conv2d(2, 2, 3, padding=1)
        self.norm, self.last = nn.BatchNorm2d(2), nn.Linear(2, 10)

    def forward(self, x):
        assert x.dim() == 4 and x.shape[1] == 3
        x = self.stem((x - self.mean[None, :, None, None]) / self.std.type_as(x))
        x = torch.add(x, self.conv(F.leaky_relu(self.norm(x), 0.1, inplace=True)))
        return self.last(F.adaptive_avg_pool2d(x, (1, 1)).flatten(1))


class DenseNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(n, 1, 3, padding="same") for n in (3, 4))
        self.last = nn.Linear(5, 10)

    def forward(self, x):
        x = F.avg_pool2d(x, 4)
        for layer in self.layers:
            x = torch.cat([layer(x).relu(), x], 1)
        return self.last(x.mean(dim=(2, 3)))


class Perceptron(nn.Module):
    """As in courses: a ModuleList, plain numbers, bare parameters and a softmax."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(784, 8), nn.Linear(8, 8)])
        self.weight = nn.Parameter(torch.randn(8, 10))

    def forward(self, x):
        x = x.float().reshape(x.shape[0], -1) - 0.1307
        x /= 0.3081
        for layer in self.layers:
            x = layer(x)
            x.relu_()
        return torch.softmax(x @ self.weight, -1)


def torchvision_resnet():
    standardise = torchvision.transforms.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.25])
    return nn.Sequential(standardise, torchvision.models.resnet18(num_classes=10))


NETS = {
    MnistExample: GREY,
    CifarTutorial: COLOUR,
    SmallCnn: GREY,
    home_made_flatten: GREY,
    Vgg: COLOUR,
    CifarResNet: COLOUR,
    PaddedShortcut: COLOUR,
    WideResNet: COLOUR,
    DenseNet: COLOUR,
    Perceptron: GREY,
    torchvision_resnet: COLOUR,
}
