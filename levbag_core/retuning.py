"""Giving a saved model other settings, with all that it has learned."""

from dataclasses import asdict, replace
from typing import Any

from levbag_core.archive import State
from levbag_core.budget import Budget
from levbag_core.model import Model, ModelFull
from levbag_core.presets import Recipe
from levbag_core.settings import Settings
from levbag_core.tree.moving import moved

# What is learned depends on these from the first example on.
_FIXED = ("learner", "members", "seed")
_FIXED_IN_RECIPE = ("decorrelate", "loss")  # where spelling out the default is no change


def fixed_changes(old: Settings, new: Settings) -> list[str]:
    """The settings that differ, and that a model which has learned can't change."""
    changes = [name for name in _FIXED if getattr(old, name) != getattr(new, name)]
    if "learner" in changes:
        return changes
    before, after = old.recipe, new.recipe
    return changes + [
        name for name in _FIXED_IN_RECIPE if getattr(before, name) != getattr(after, name)
    ]


def retuned(state: State, settings: Settings, reserved_bytes: int = 0) -> State:
    """`state` is a model's export, with no `fixed_changes`. Raises `ModelFull` if it won't fit."""
    meta, old, new = state.meta, state.meta["settings"], asdict(settings)
    changed = {name for name in new if new[name] != old.get(name)}
    if settings.experts is None:  # It keeps those that it has.
        changed.discard("experts")
    recipe = {name: value for name, value in asdict(settings.recipe).items() if name in changed}
    recipe = meta["recipe"] | recipe
    had = meta["recipe"].get("experts") or ()
    wanted = replace(settings.recipe, experts=recipe.get("experts"))
    budget = Budget.divide(settings.memory_bytes - reserved_bytes, wanted)
    arrays = _within(state, budget, wanted)
    if arrays is None:
        raise ModelFull(f"max_memory: what the model has learned won't fit {settings.max_memory}")
    changes = {"settings": new, "recipe": recipe, "budget": asdict(budget)}
    return Model.restore(State(meta | changes, arrays), had).export()


def _within(state: State, budget: Budget, recipe: Recipe) -> dict[str, Any] | None:
    meta, arrays = state.meta, dict(state.arrays)
    if not budget.holds(recipe, meta["numbers"], meta["categories"], meta["classes"]):
        return None
    if arrays["label_means"].nbytes > budget.label_means:
        return None
    has_trees = recipe.has_trees and "tree0.header" in arrays
    for member in range(meta["recipe"]["members"] if has_trees else 0):
        names = [f"tree{member}.{part}" for part in ("header", "tallies", "nodes")]
        header, stats, nodes = (arrays[name] for name in names)
        if header.nbytes + stats.nbytes + nodes.nbytes > budget.tree:
            return None
        arrays.update(zip(names, moved(header, stats, nodes, budget.tree), strict=True))
    return arrays
