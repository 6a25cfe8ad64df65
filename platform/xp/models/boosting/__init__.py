"""Gradient-boosted trees. Each library is imported only when its model is fitted or loaded."""

from xp.models.boosting.base import BoostedTrees
from xp.models.boosting.lightgbm import LightGBM

__all__ = ["BoostedTrees", "LightGBM"]
