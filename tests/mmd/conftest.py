import pytest
import torch

from mmd import RBF, Energy, Laplacian, Mixture, RationalQuadratic, TrainingSet
from mmd.data_spec import COLUMNS
from mmd.families.registry import family_of
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform

KERNELS = {
    "rbf": RBF,
    "mixture": Mixture.of_rbfs,
    "rational quadratic": RationalQuadratic,
    "rational quadratic, alpha 2.5": lambda bandwidth: RationalQuadratic(bandwidth, 2.5),
    "laplacian": Laplacian,
    "energy": lambda bandwidth: Energy(),
    "rbf and energy": lambda bandwidth: Mixture(((1.0, RBF(bandwidth)), (0.1, Energy()))),
}


@pytest.fixture(scope="session")
def data_for():
    """A training set that suits a recipe: one of columns, if it needs that."""

    def make(recipe, data, device="cpu"):
        if family_of(recipe).needs.get(recipe.name) != COLUMNS:
            return TrainingSet(data, device)
        cells = data.flatten(1).double()
        return TrainingSet(
            cells, device, coding=TableTransform.fit(cells, [ColumnSpec()] * cells.shape[1])
        )

    return make


@pytest.fixture(scope="session")
def textured():
    """Images of a soft hill in some place, under a grain whose strength varies."""

    def make(count, channels=()):
        steps = torch.linspace(0, 1, 12)
        down, across = ((steps - place) ** 2 for place in torch.rand(2, count, 1))
        hills = 0.25 + 0.5 * (-4 * (down[:, :, None] + across[:, None])).exp()
        hills = hills.view(*hills.shape, *[1] * len(channels))
        strengths = 0.05 + 0.1 * torch.rand(count).view(-1, *[1] * (hills.ndim - 1))
        return (hills + strengths * torch.randn(count, 12, 12, *channels)).clamp(0, 1)

    return make


@pytest.fixture(params=KERNELS, scope="session")
def make_kernel(request):
    return KERNELS[request.param]


@pytest.fixture(scope="session")
def kernel(make_kernel):
    return make_kernel(1.5)
