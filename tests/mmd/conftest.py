import pytest

from mmd import RBF, Energy, Laplacian, Mixture, RationalQuadratic

KERNELS = {
    "rbf": RBF,
    "mixture": Mixture.of_rbfs,
    "rational quadratic": RationalQuadratic,
    "rational quadratic, alpha 2.5": lambda bandwidth: RationalQuadratic(bandwidth, 2.5),
    "laplacian": Laplacian,
    "energy": lambda bandwidth: Energy(),
    "rbf and energy": lambda bandwidth: Mixture(((1.0, RBF(bandwidth)), (0.1, Energy()))),
}


@pytest.fixture(params=KERNELS, scope="session")
def make_kernel(request):
    return KERNELS[request.param]


@pytest.fixture(scope="session")
def kernel(make_kernel):
    return make_kernel(1.5)
