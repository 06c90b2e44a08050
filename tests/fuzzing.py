"""Inputs for property tests."""

from hypothesis import strategies as st


@st.composite
def damaged(draw, samples, pieces):
    """One of the valid samples, with a few stretches cut out or replaced. Noise alone would stop at the first check."""
    data = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, 3))):
        # Hypothesis favours small numbers, so a step that is prime spreads them over the sample.
        start = draw(st.integers(0, 10**6)) * 7919 % (len(data) + 1)
        piece = draw(st.sampled_from([b"", *pieces]) | st.binary(max_size=2))
        data = data[:start] + piece + data[start + draw(st.sampled_from([0, 0, 1, 1, 2, 5, 30])) :]
    return data
