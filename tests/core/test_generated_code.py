"""The loops where the time goes must come out as vector instructions, with no calls in them."""

import platform
import re

import numba
import numpy as np

from levbag_core.compiled.records import floats_at
from levbag_core.inputs.example import example_of
from levbag_core.tree.layout import stats_at
from levbag_core.tree.likelihood import likelihood_of, log_joint
from levbag_core.tree.statistics import observe

# A division of several floats at once, and one of a single float.
DIVISIONS = {
    "x86_64": (r"\bv?divps\b", r"\bv?divs[sd]\b"),
    "aarch64": (r"\bfdiv\s+v", r"\bfdiv\s+[sd]"),
    "arm64": (r"\bfdiv(\.4s|\s+v)", r"\bfdiv\s+[sd]"),
}


def test_scoring_and_learning_at_a_leaf_are_vector_code():
    @numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
    def at_leaf(memory):
        stats, example = stats_at(memory, 0), example_of(memory, 1)
        observe(stats, example, 1.0)
        return log_joint(stats, likelihood_of(stats, example, floats_at(memory, 0), 1e-3))

    signature = (numba.typeof(np.zeros((2, 64), np.uint8)),)
    at_leaf.compile(signature)
    code = at_leaf.inspect_asm(signature)
    packed, single = DIVISIONS[platform.machine()]
    assert len(re.findall(packed, code)) >= 3
    assert not re.search(single, code)
    assert not re.search(r"^\s+(callq?|blr?)\s", code, re.MULTILINE)
