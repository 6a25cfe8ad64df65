"""A Hugging Face or timm network of images, as a backbone."""

import inspect
import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xp.core import Array, import_extra
from xp.pretrained.backbone import Backbone, Upper
from xp.pretrained.files import settings_in

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ImageBackbone(Backbone):
    def __init__(self, name: str | Path, size: int | None, flips: bool) -> None:
        super().__init__(name, "timm")
        with self.folder() as folder:
            of_timm = settings_in(folder, "config.json").get("pretrained_cfg", {})
            own = settings_in(folder, "preprocessor_config.json")
        if of_timm:
            import_extra("timm", "timm")
        usual = own.get("crop_size") or own.get("size") or of_timm.get("input_size", [224])[-1]
        self.size = size or (min(usual.values()) if isinstance(usual, dict) else int(usual))
        self.mean = own.get("image_mean") or of_timm.get("mean") or _IMAGENET[0]
        self.std = own.get("image_std") or of_timm.get("std") or _IMAGENET[1]
        self.flips = flips

    def viewed(self, pixels: Array, view: int) -> Tensor:
        """View 0 is the picture itself. Each other number is a zoom, a shift, a turn and a light.

        Odd ones are mirrored too. A view is the same for every picture, so none depends on others.
        """
        images = torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2) / 255
        if view:
            zoom, x, y, turn, light = np.random.default_rng(view).uniform(-1, 1, 5)
            scale, side = 0.95 + 0.12 * zoom, -1 if view % 2 and self.flips else 1
            cos, sin = scale * math.cos(0.15 * turn), scale * math.sin(0.15 * turn)
            move = torch.tensor([[[side * cos, -sin, x / 20], [side * sin, cos, y / 20]]]).float()
            grid = functional.affine_grid(move, [1, *images.shape[1:]], align_corners=False)
            grid = grid.expand(len(images), -1, -1, -1)
            images = functional.grid_sample(images, grid, "bilinear", "border", False)
            images = (images * (1 + 0.15 * light)).clamp(max=1)
        mean, std = (torch.tensor(each)[:, None, None] for each in (self.mean, self.std))
        return (images - mean) / std

    def probe(self) -> tuple[Tensor, ...]:
        shape = 1, self.size, self.size, 3
        return (self.viewed(np.random.default_rng(0).integers(256, size=shape), 0),)

    def run(self, network: nn.Module, *inputs: Tensor) -> Tensor:
        """A transformer's first token beside its mean one, or else the network's own pooling."""
        can_stretch = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        outputs = network(inputs[0], **{"interpolate_pos_encoding": True} if can_stretch else {})
        if (states := outputs.last_hidden_state).ndim == 3:
            return torch.cat([states[:, 0], states.mean(dim=1)], dim=1)
        pooled: Tensor = outputs.pooler_output.flatten(1)
        return pooled

    def pooled(self, upper: Upper, *batch: Tensor) -> Tensor:
        """The vectors of a row's pictures side by side. One stand-in serves the whole batch."""
        (states,) = batch
        stand_in = torch.zeros(1, 3, self.size, self.size, device=states.device)
        vectors: Tensor = upper(states.flatten(0, 1), stand_in)
        return vectors.float().reshape(len(states), -1)
