"""The Fréchet distance between sets of images, in the features of an ImageNet ResNet-18.

It is for benchmarks only, and no run sees it. The weights are `timm/resnet18.a1_in1k`, by Wightman,
Touvron and Jégou (2021), which are downloaded from Hugging Face.
"""

from itertools import pairwise

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from mmd.numerics.planes import as_planes

COUNT, SIDE = 5_000, 64  # The distance depends on both.
MEAN, SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*shortcut[: 2 * (stride > 1)])

    def forward(self, planes: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(planes)).relu_()))
        return change.add_(self.downsample(planes)).relu_()


class ImageJudge:
    """Against these real images. All are (N, ...) floats in [0, 1]."""

    def __init__(self, real: Tensor) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        self._net = net = nn.Sequential()
        net.conv1, net.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        net.relu, net.pool = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        for number, (inputs, outputs) in enumerate(pairwise((64, 64, 128, 256, 512)), 1):
            blocks = nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            net.add_module(f"layer{number}", blocks)
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        net.load_state_dict({key: one for key, one in weights.items() if key[:3] != "fc."})
        net.eval()
        self._real = self._features(real)

    def distance(self, samples: Tensor) -> float:
        made, real = self._features(samples), self._real
        first, second = np.cov(made.T), np.cov(real.T)
        roots = np.sqrt(scipy.linalg.eigvals(first @ second)).real
        gap = made.mean(0) - real.mean(0)
        return float(gap @ gap + np.trace(first + second) - 2 * roots.sum())

    @torch.no_grad()
    def _features(self, images: Tensor) -> np.ndarray:
        mean, spread = (torch.tensor(one).view(3, 1, 1) for one in (MEAN, SPREAD))
        features = []
        for block in as_planes(images[:COUNT].float(), images.shape[1:]).split(50):
            block = nn.functional.interpolate(block, SIDE, mode="bilinear", antialias=True)
            block = ((block - mean) / spread).contiguous(memory_format=torch.channels_last)
            features.append(self._net(block).mean((2, 3)))
        return torch.cat(features).double().numpy()
