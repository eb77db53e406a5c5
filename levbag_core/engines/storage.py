"""The arrays of `SharedState`: making them, widening them, and naming the parts in use."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts, grown, record_from, records, reserve
from levbag_core.engines.shared import CLASS_BYTES, NO_CLASS, ModelCounters, Policy, SharedState
from levbag_core.inputs.decorrelation import CORRELATIONS_BYTES
from levbag_core.inputs.example import column_count
from levbag_core.inputs.feature import FEATURE_BYTES, LABEL_MEAN_BYTES, NO_COLUMN, Columns, Feature
from levbag_core.inputs.rows import InputState
from levbag_core.presets import Recipe
from levbag_core.settings import Settings


def new_shared(settings: Settings, recipe: Recipe, label_mean_bytes: int) -> SharedState:
    """With no features and no classes."""
    inputs = InputState(
        columns=records(Columns),
        features=np.zeros(0, np.uint8),
        label_means=reserve(label_mean_bytes),
        scales=np.ones(0, np.float32),
    )
    return SharedState(
        counters=records(ModelCounters),
        policy=record_from(
            Policy,
            recipe,
            threshold=settings.threshold or 0.0,
            positive=NO_CLASS,
            favours_rarest=settings.positive_class is None,
            # Any other model is one that release 0.1 can run, and must learn as it does there.
            tests_missingness=bool(recipe.experts or settings.experts),
        ),
        classes=np.zeros(0, np.uint8),
        costs=np.ones(0),
        logarithms=np.zeros(0),
        inputs=inputs,
        correlations=np.zeros(CORRELATIONS_BYTES if recipe.decorrelate else 0, np.uint8),
    )


def widened(shared: SharedState, features: int, classes: int) -> SharedState:
    """The same, with room for so many features and classes."""
    inputs = shared.inputs._replace(
        features=grown(shared.inputs.features, features * FEATURE_BYTES, fill=0),
        scales=grown(shared.inputs.scales, column_count(features), fill=1),
    )
    return shared._replace(
        inputs=inputs,
        classes=grown(shared.classes, classes * CLASS_BYTES, fill=0),
        costs=grown(shared.costs, classes, fill=1),
        logarithms=grown(shared.logarithms, classes, fill=0),
    )


def declare_feature(shared: SharedState, index: int, is_categorical: bool) -> None:
    """Set up a feature for which there is room."""
    feature = shared.inputs.features.view(Feature.dtype)[index]
    feature["is_categorical"] = is_categorical
    feature["number_column"] = feature["category_column"] = NO_COLUMN


def categorical(shared: SharedState, features: int) -> NDArray[np.bool_]:
    """Whether each feature is a category."""
    return np.array(shared.inputs.features.view(Feature.dtype)["is_categorical"][:features])


def encodes_missing(shared: SharedState) -> bool:
    """Whether the trees see any feature's missing values."""
    return bool(shared.inputs.features.view(Feature.dtype)["missing_slot"].any())


def by_feature(
    shared: SharedState, features: int, by_column: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Sum a figure over each feature's columns."""
    known = shared.inputs.features.view(Feature.dtype)[:features]
    columns = np.stack([known["number_column"], known["category_column"]])
    return np.asarray(np.where(columns == NO_COLUMN, 0.0, by_column[columns]).sum(axis=0))


def parts_in_use(shared: SharedState, features: int, classes: int) -> Parts:
    inputs = shared.inputs
    yield "progress", shared.counters
    yield "classes", shared.classes[: classes * CLASS_BYTES]
    yield "correlations", shared.correlations
    yield "columns", inputs.columns
    yield "features", inputs.features[: features * FEATURE_BYTES]
    yield "scales", inputs.scales[: column_count(features)]
    table_used = int(inputs.columns.view(Columns.dtype)["table_used"][0])
    yield "label_means", inputs.label_means[: table_used * LABEL_MEAN_BYTES]
