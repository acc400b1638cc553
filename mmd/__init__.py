"""MMD nets: kernels, estimators, generators, their training and their scores.

Shapes are written with these letters throughout the package:

    M  generated points      N  data points      D  dimensions of a point
"""

from mmd import bounds
from mmd.distances import median_distance
from mmd.estimators import Terms, mmd2, mmd2_terms, training_cost, witness
from mmd.kernels import RBF, Energy, Kernel, Laplacian, Mixture, RationalQuadratic
from mmd.loss import MMDLoss
from mmd.model import Model
from mmd.parts import Parts
from mmd.recipes import RECIPES, Recipe
from mmd.scoring import Score, score
from mmd.training import Trainer
from mmd.training_set import TrainingSet
from mmd.two_sample import TwoSampleTest, two_sample_test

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
