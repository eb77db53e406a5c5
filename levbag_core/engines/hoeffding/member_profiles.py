"""Profiles of members that split more or less readily, so that weighted votes can suit the stream.

Each profile replaces its own worst member on drift. Otherwise the one that suits the stream least
would take every replacement, and the others would never be reset.
"""

from dataclasses import replace

from levbag_core.presets import Recipe

USUAL, EAGER, CAUTIOUS = range(PROFILES := 3)


def profile_of(member: int, recipe: Recipe) -> int:
    """Of 25 members, five are eager and three are cautious."""
    if not recipe.mixes_temperaments:
        return USUAL
    return CAUTIOUS if member % 8 == 3 else EAGER if member % 5 == 2 else USUAL


def recipe_for(profile: int, recipe: Recipe) -> Recipe:
    if profile == EAGER:
        # A confidence of 1e-7 becomes 0.01, which splits on 2/7 of the weight.
        confidence = recipe.split_confidence ** (2 / 7)
        return replace(recipe, split_confidence=confidence, grace_period=recipe.grace_period / 2)
    if profile == CAUTIOUS:
        # It counts an example once and never splits on a tie, so a rare class's few stay together.
        scale = 1 / recipe.poisson_mean
        return replace(recipe, tie_threshold=0.0, weight_scale=scale, always_trusts_bayes=True)
    return recipe
