"""The state that a model has whatever its engine, and the rows that pass through it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import Bytes, CStruct, Flag, Float64, Int32, Int64, locator
from levbag_core.inputs.rows import InputState

SYNC_PERIOD = 32  # examples trained on between two sync points
NO_CLASS = -1


class ModelCounters(CStruct):
    """A model's running totals, and the part of its calibration that is not by class."""

    learned: Int64  # labeled rows
    trained: Int64  # those that reached the members: they had a weight and a feature
    drifts: Int64
    total_weight: Float64
    weighed: Int64  # rows in `total_weight`
    extra_power: Float64  # see `calibration`
    power_evidence: Float64


class ClassTotals(CStruct):
    """A model's running totals for one class, and that class's calibration."""

    weight: Float64  # of all its examples
    synced_weight: Float64  # the same at the latest sync point: gradient trees start from it
    bias: Float64  # see `calibration`
    bias_evidence: Float64


class Policy(CStruct):
    """What `Recipe` and `Settings` say of the model as a whole."""

    drift_confidence: Float64
    threshold: Float64  # 0 for none
    positive: Int32  # the class that the threshold is for, or NO_CLASS until it has come
    negative_weights: Int32
    favours_rarest: Flag  # the threshold is for the rarest class instead
    replaces_members: Flag
    weighs_votes: Flag
    calibrate: Flag
    decorrelate: Flag
    tests_missingness: Flag  # see `inputs.missingness`


class SharedState(NamedTuple):
    """The arrays that preprocessing and postprocessing use, in any engine."""

    counters: Bytes  # one `ModelCounters`
    policy: Bytes  # one `Policy`
    classes: Bytes  # a `ClassTotals` each
    costs: NDArray[np.float64]  # by class: its weight in the settings, as a share of the highest
    logarithms: NDArray[np.float64]  # by class: scratch for `calibration`
    inputs: InputState
    correlations: Bytes  # one `RunningCovariance`, if the policy is to decorrelate


class RowBatch(NamedTuple):
    """The rows of one call into an engine, and the arrays that it writes its answers to."""

    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    ages: NDArray[np.int32]  # labels learned since a labeled row's prediction was served
    probabilities: NDArray[np.float64]  # out: [rows, classes]
    choices: NDArray[np.int32]  # out


counters_at = locator(ModelCounters)
policy_at = locator(Policy)
_class_at = locator(ClassTotals)
CLASS_BYTES = ClassTotals.dtype.itemsize


@inline
def class_of(classes: Bytes, label: int) -> ClassTotals:
    return _class_at(classes, label * CLASS_BYTES)
