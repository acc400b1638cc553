"""MMD nets: kernels, estimators, generators, their training and their scores.

Shapes are written with these letters throughout the package:

    M  generated points      N  data points      D  dimensions of a point
"""

from mmd import bounds
from mmd.discrepancy.estimators import Terms, mmd2, mmd2_terms, training_cost, witness
from mmd.discrepancy.kernels import RBF, Energy, Kernel, Laplacian, Mixture, RationalQuadratic
from mmd.discrepancy.loss import MMDLoss
from mmd.discrepancy.two_sample import TwoSampleTest, two_sample_test
from mmd.families.recipe import RECIPES, Recipe
from mmd.metrics.result import Score, score
from mmd.model import Model
from mmd.nets.parts import Parts
from mmd.numerics.distances import median_distance
from mmd.trainer import Trainer
from mmd.training.training_set import TrainingSet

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
    "Terms",
    "Trainer",
    "TrainingSet",
    "TwoSampleTest",
    "bounds",
    "median_distance",
    "mmd2",
    "mmd2_terms",
    "score",
    "training_cost",
    "two_sample_test",
    "witness",
]
