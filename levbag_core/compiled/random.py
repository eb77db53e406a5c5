"""Random bits, by SplitMix64: a counter that goes up by `STRIDE`, scrambled."""

import numpy as np

from levbag_core.compiled.jit import inline

STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inline
def bits_at(key: np.uint64, index: int) -> np.uint64:
    """One of the endless random words that a key stands for."""
    bits = key + STRIDE * np.uint64(index)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@inline
def below(bits: np.uint64, limit: int) -> int:
    """A number from 0 to `limit` - 1. It comes from the top bits, which are the best mixed."""
    return int(np.int64((bits >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))


@inline
def uniform(bits: np.uint64) -> float:
    """A number from 0 up to, but short of, 1."""
    return below(bits, 2**31) / 2**31
