"""The part of a model that lies outside its trees, and the rows that pass through it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.records import Bytes, Flag, Float64, Int32, Int64, Record, locator
from levbag_core.inputs.rows import Inputs

MEETING_PERIOD = 32  # examples taught
NO_CLASS = -1


class Progress(Record):
    learned: Int64  # labeled rows
    taught: Int64  # those that reached the members: they had a weight and a feature
    drifts: Int64
    total_weight: Float64
    weighed: Int64  # rows in `total_weight`
    extra_power: Float64  # see `calibration`
    power_evidence: Float64


class Class(Record):
    weight: Float64  # of all its examples
    settled_weight: Float64  # the same as of the latest meeting, for gradient trees to start from
    bias: Float64  # see `calibration`
    bias_evidence: Float64


class Policy(Record):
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


class Shared(NamedTuple):
    progress: Bytes  # one `Progress`
    policy: Bytes  # one `Policy`
    classes: Bytes  # a `Class` each
    costs: NDArray[np.float64]  # by class: its weight in the settings, as a share of the highest
    logarithms: NDArray[np.float64]  # by class: scratch for `calibration`
    inputs: Inputs
    correlations: Bytes  # one `Correlations`, if the policy is to decorrelate


class Batch(NamedTuple):
    rows: NDArray[np.float64]
    labels: NDArray[np.int32]
    weights: NDArray[np.float64]
    ages: NDArray[np.int32]  # labels learned since a labeled row's prediction was served
    probabilities: NDArray[np.float64]  # out: [rows, classes]
    choices: NDArray[np.int32]  # out


progress_at = locator(Progress)
policy_at = locator(Policy)
_class_at = locator(Class)
CLASS_BYTES = Class.dtype.itemsize


@inline
def class_of(classes: Bytes, label: int) -> Class:
    return _class_at(classes, label * CLASS_BYTES)
