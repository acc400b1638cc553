"""MMD nets: kernels, estimators, generators, their training and their scores.

Shapes are written with these letters throughout the package:

    M  generated points      N  data points      D  dimensions of a point

The public names are in `__init__.pyi`. Each is loaded on first use, so that the registries can be
read without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
