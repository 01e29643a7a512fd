"""The five networks, with the published layers and sizes.

Those that see images take only the clear weeks' `frames`, and `shown`: for each sample and week,
the number of the latest clear frame, or -1 before the first. A cloudy week so repeats the last
view without the cost of convolving it again.
"""

import functools

import torch
from torch import Tensor, nn

from yieldcast.models.networks.training import device


@functools.cache
def image_precision() -> torch.dtype:
    """bfloat16 where the hardware computes in it. Only convolutions use it; weights stay 32-bit."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


class Dense(nn.Sequential):
    """Weather and static features to yield."""

    def __init__(self, features: int) -> None:
        super().__init__(
            *(nn.Linear(features, 256), nn.Tanh(), nn.Dropout(0.25)),
            *(nn.Linear(256, 128), nn.Tanh(), nn.Dropout(0.5)),
            *(nn.Linear(128, 64), nn.Tanh()),
            *(nn.Linear(64, 1), nn.Flatten(0)),
        )


class Weekly(nn.Module):
    """Runs `layers` on each clear frame, and lays the results out as samples by weeks."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, frames: Tensor, shown: Tensor) -> Tensor:
        halved = frames.dtype == torch.bfloat16
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=halved):
            views = self.layers(frames.permute(0, 3, 1, 2)).float()
        views = nn.functional.pad(views, (0, 0, 1, 0))
        return nn.functional.embedding(shown + 1, views)


def farm_branch(channels: int, pixels: int) -> Weekly:
    layers: list[nn.Module] = []
    for before, after in ((channels, 16), (16, 32), (32, 64)):
        # Pooling before the ReLU gives the same values, with a quarter of them to rectify.
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    return Weekly(*layers, nn.Flatten(), nn.Linear(64 * (pixels // 8) ** 2, 64), nn.ReLU())


class Hybrid(nn.Module):
    """A farm's images, with each week's weather and the static features, to yield."""

    def __init__(self, channels: int, pixels: int, weather: int, static: int) -> None:
        super().__init__()
        self.images = farm_branch(channels, pixels)
        self.season = nn.GRU(64 + weather + static, 128, batch_first=True)
        self.head = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1), nn.Flatten(0))

    def forward(self, frames: Tensor, shown: Tensor, weather: Tensor, static: Tensor) -> Tensor:
        every_week = static[:, None].expand(-1, shown.shape[1], -1)
        steps = torch.cat([self.images(frames, shown), weather, every_week], dim=2)
        return self.head(self.season(steps)[1][0])


class ImageClassifier(nn.Module):
    """Images through the season to a score for each crop."""

    def __init__(self, images: Weekly, season: nn.GRU, *head: nn.Module) -> None:
        super().__init__()
        self.images, self.season, self.head = images, season, nn.Sequential(*head)

    def forward(self, frames: Tensor, shown: Tensor) -> Tensor:
        return self.head(self.season(self.images(frames, shown))[1][0])


def farm_crop(channels: int, pixels: int, crops: int) -> ImageClassifier:
    season = nn.GRU(64, 64, batch_first=True)
    head = (nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, crops))
    return ImageClassifier(farm_branch(channels, pixels), season, *head)


def field_crop(channels: int, pixels: int, crops: int) -> ImageClassifier:
    def convolution(before: int, after: int) -> tuple[nn.Module, nn.Module]:
        return nn.Conv2d(before, after, 3, padding=1), nn.ReLU(inplace=True)

    images = Weekly(
        *(*convolution(channels, 16), *convolution(16, 16), nn.BatchNorm2d(16), nn.MaxPool2d(2)),
        *(*convolution(16, 32), *convolution(32, 32), nn.BatchNorm2d(32)),
        *(nn.MaxPool2d(pixels // 2), nn.Flatten()),
    )
    return ImageClassifier(
        images,
        nn.GRU(32, 12, batch_first=True),
        *(nn.Linear(12, 64), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, crops)),
    )


class GatedAttention(nn.Module):
    """Attention MIL after Ilse, Tomczak and Welling (2018), with an attention for each crop."""

    def __init__(self, features: int, crops: int) -> None:
        super().__init__()
        self.field = nn.Sequential(
            nn.Linear(features, 96), nn.ReLU(), nn.Dropout(0.6), nn.Linear(96, 48), nn.ReLU()
        )
        self.gate = nn.Linear(48, 2 * 32)
        self.attend, self.judge = nn.Linear(32, crops), nn.Linear(48, crops)

    def forward(self, fields: Tensor, real: Tensor) -> Tensor:
        """From bags padded to one length, each field's scores and attention, stacked last.

        The judge is linear, so a bag's score for a crop is its fields' scores, weighted.
        """
        seen = self.field(fields)
        value, gate = self.gate(seen).chunk(2, dim=-1)
        interest = self.attend(value.tanh() * gate.sigmoid())
        attention = interest.masked_fill(~real[..., None], -torch.inf).softmax(dim=1)
        return torch.stack([self.judge(seen), attention], dim=-1)
