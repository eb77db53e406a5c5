"""Which engine runs a recipe."""

from levbag_core.budget import Budget
from levbag_core.engines.gradient.engine import GradientEngine
from levbag_core.engines.hoeffding.engine import HoeffdingEngine
from levbag_core.engines.protocol import Engine
from levbag_core.engines.treeless import TreelessEngine
from levbag_core.presets import Recipe
from levbag_core.settings import Settings


def new_engine(settings: Settings, recipe: Recipe, budget: Budget) -> Engine:
    """An engine that has learned nothing."""
    if not recipe.has_trees:
        return TreelessEngine()
    if recipe.fits_gradients:
        return GradientEngine(recipe, settings.seed, budget.tree)
    return HoeffdingEngine(recipe, settings.seed, budget.tree, settings.threads)
