"""How a model's memory is shared out. The shares are fixed, so no part can crowd out another."""

from dataclasses import dataclass

from levbag_core.compiled.simd import LANES
from levbag_core.drift.adwin import DETECTOR_BYTES
from levbag_core.engines.gradient.layout import BARE_BYTES, BIN_BYTES, STAGE_BYTES
from levbag_core.engines.hoeffding.members import MEMBER_BYTES
from levbag_core.engines.shared import CLASS_BYTES
from levbag_core.inputs.decorrelation import CORRELATIONS_BYTES
from levbag_core.inputs.example import MAX_SLOTS, column_count
from levbag_core.inputs.feature import FEATURE_BYTES
from levbag_core.presets import EXPERT_SHARES, Recipe
from levbag_core.tree import layout

_COUNTER_BYTES = 352  # the records that a model has one of
_STACKING_BYTES = 512
_MEMBER_BYTES = DETECTOR_BYTES + max(MEMBER_BYTES + 4 * LANES, STAGE_BYTES)  # with its losses
_LARGEST_REGION = 2**31 - 64  # Links within one are 32 bits wide.


@dataclass(frozen=True)
class Budget:
    """How many bytes of `max_memory` each part of a model may use."""

    schema: int  # the features and classes
    label_means: int
    tree: int  # each member's
    experts: dict[str, int] | None = None  # those beside the trees

    @classmethod
    def divide(cls, size: int, recipe: Recipe) -> "Budget":
        """The schema and the label means get a 32nd each, and the members what experts leave."""
        part = min(max(size // 32, 0), _LARGEST_REGION)
        fixed = _COUNTER_BYTES + (CORRELATIONS_BYTES if recipe.decorrelate else 0)
        experts = {
            name: int(max(size, 0) * share)
            for name, share in EXPERT_SHARES.items()
            if name in (recipe.experts or ())
        }
        if experts:
            fixed += _lent(experts, part)
        tree = (size - 2 * part - fixed) // recipe.members - _MEMBER_BYTES
        return cls(part, part, min(tree // 64 * 64, _LARGEST_REGION), experts or None)

    def holds(self, recipe: Recipe, numbers: int, categories: int, classes: int) -> bool:
        """Whether the schema fits, and each tree has room for a leaf that knows every class."""
        features, groups = numbers + categories, (-(-numbers // LANES), -(-categories // LANES))
        if recipe.fits_gradients:
            leaf = _gradient_leaf(*groups, classes, recipe.cuts)
        else:
            leaf = _hoeffding_leaf(*groups, classes)
        schema = features * FEATURE_BYTES + 4 * column_count(features) + classes * CLASS_BYTES
        # Experts never lower the limits. At those, a leaf has statistics for fewer classes.
        lent = _lent(self.experts, self.schema) // recipe.members + 64 if self.experts else 0
        return (
            features <= layout.MAX_FEATURES
            and classes <= layout.MAX_CLASSES
            and schema <= self.schema
            and layout.STATS_START + leaf <= min(self.tree + lent, 2 * self.tree)
        )


def _lent(experts: dict[str, int], schema: int) -> int:
    """What the members give up to the other experts. Stacking has a schema of its own."""
    return sum(experts.values()) + schema + _STACKING_BYTES


def _hoeffding_leaf(number_groups: int, category_groups: int, classes: int) -> int:
    stats = (
        layout.STATS_BYTES
        + number_groups * layout.GAUSSIANS_BYTES
        + category_groups * MAX_SLOTS * layout.SLOT_BYTES
    )
    # A `ClassStats` is copied as it widens, which needs room for one more.
    return layout.NODE_BYTES + (classes + 1) * stats


def _gradient_leaf(number_groups: int, category_groups: int, classes: int, cuts: int) -> int:
    """With its two children, as a gradient tree that can't split learns only the prior."""
    bins = number_groups * (cuts + 1) + category_groups * (MAX_SLOTS + 1)
    outputs = classes if classes > 2 else 1
    return 3 * layout.NODE_BYTES + outputs * (3 * BARE_BYTES + bins * BIN_BYTES)
