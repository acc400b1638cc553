"""MMD nets: kernels, estimators, generators, their training and their scores.

Shapes are written with these letters throughout the package:

    M  generated points      N  data points      D  dimensions of a point
"""

from mmd.distances import median_distance
from mmd.estimators import mmd2, training_cost
from mmd.kernels import RBF, Energy, Kernel, Laplacian, Mixture, RationalQuadratic
from mmd.loss import MMDLoss
from mmd.model import Model
from mmd.parts import Parts
from mmd.recipes import RECIPES, Recipe
from mmd.scoring import Score, score
from mmd.training import Trainer
from mmd.training_set import TrainingSet

__all__ = [
    "RBF",
    "RECIPES",
    "Energy",
    "Kernel",
    "Laplacian",
    "MMDLoss",
    "Mixture",
    "Model",
    "Parts",
    "RationalQuadratic",
    "Recipe",
    "Score",
    "Trainer",
    "TrainingSet",
    "median_distance",
    "mmd2",
    "score",
    "training_cost",
]
