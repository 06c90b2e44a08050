"""Random draws that are the same on every machine and under every library version."""

import hashlib

import numpy as np
from numpy.typing import NDArray


def uniforms(purpose: str, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Draws from [0, 1) in steps of 2**-32, from the SHAKE-256 stream of `purpose`."""
    stream = hashlib.shake_256(purpose.encode()).digest(4 * shape[0] * shape[1])
    return np.frombuffer(stream, dtype=">u4").reshape(shape).astype(np.float64) / 2**32


def resampled_counts(groups: int, resamples: int) -> NDArray[np.float64]:
    """How often each group is drawn in each resample with replacement."""
    drawn = (uniforms("bootstrap", (resamples, groups)) * groups).astype(np.int64)
    return np.stack([np.bincount(row, minlength=groups) for row in drawn]).astype(np.float64)
