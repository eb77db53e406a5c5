"""Numbers of any scale, with outliers among them, as float32 columns.

A feature's first values fix its origin and unit, so shifting or scaling it changes nothing. A value
far outside the recent range is pulled in to a fence, unless a second one soon confirms it.
"""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.inputs.feature import Columns, Feature, claim_number_column

LARGEST_NUMBER = 1e30  # From here on a value is missing: it is a marker or a fault, not a measure.
_LARGEST_COLUMN = 1e15  # Its square must fit a float32.
_FENCE = 3.0  # widths of the range, beyond either end
_SUSPECT_MEMORY = 256  # values within which a second outlier confirms the first
_EPOCH = 4096  # values after which the range forgets older ones


@inline
def encode_number(feature: Feature, value: float) -> float:
    margin = _FENCE * (feature.high - feature.low)
    fenced = min(max(value, feature.low - margin), feature.high + margin)
    return min(max((fenced - feature.origin) / feature.unit, -_LARGEST_COLUMN), _LARGEST_COLUMN)


@inline
def learn_number(feature: Feature, columns: Columns, value: float) -> None:
    feature.count += 1
    if feature.count <= 3:
        _learn_first_values(feature, columns, value)
    elif _excess(feature, value) <= _FENCE * (feature.high - feature.low):
        _trust(feature, value)
    else:
        _learn_outlier(feature, columns, value)
    if feature.count % _EPOCH == 0:
        if feature.recent_high > feature.recent_low:
            feature.low, feature.high = feature.recent_low, feature.recent_high
        feature.recent_low, feature.recent_high = math.inf, -math.inf


@inline
def column_width(feature: Feature) -> float:
    """The width of the trusted range, in the column's units."""
    width = (feature.high - feature.low) / feature.unit
    return min(max(width, 1.0 / _LARGEST_COLUMN), _LARGEST_COLUMN)


@kernel
def _learn_first_values(feature: Feature, columns: Columns, value: float) -> None:
    """Take the median of three values for the origin, since any one of them may be an outlier."""
    if feature.count == 1:
        feature.low = feature.high = value
    elif feature.count == 2:
        feature.low, feature.high = min(feature.low, value), max(feature.high, value)
    else:
        lowest, highest = min(feature.low, value), max(feature.high, value)
        median = min(max(value, feature.low), feature.high)
        feature.origin = feature.low = feature.high = median
        feature.recent_low = feature.recent_high = median
        for other in (lowest, highest):
            if other != median:
                _learn_outlier(feature, columns, other)


@kernel
def _learn_outlier(feature: Feature, columns: Columns, value: float) -> None:
    is_recent = feature.count - feature.suspect_count <= _SUSPECT_MEMORY
    if feature.suspect_count == 0 or not (is_recent or feature.unit == 0.0):
        feature.suspect, feature.suspect_count = value, feature.count
        return
    nearer, farther = value, feature.suspect
    if _excess(feature, nearer) > _excess(feature, farther):
        nearer, farther = farther, nearer
    _trust(feature, nearer)
    if feature.unit == 0.0:
        feature.unit = feature.high - feature.low
        feature.number_column = claim_number_column(columns)
    is_still_outlier = _excess(feature, farther) > _FENCE * (feature.high - feature.low)
    feature.suspect, feature.suspect_count = farther, feature.count if is_still_outlier else 0


@inline
def _excess(feature: Feature, value: float) -> float:
    return max(feature.low - value, value - feature.high)


@inline
def _trust(feature: Feature, value: float) -> None:
    feature.low, feature.high = min(feature.low, value), max(feature.high, value)
    feature.recent_low = min(feature.recent_low, value)
    feature.recent_high = max(feature.recent_high, value)
