import numpy as np
from scipy import stats


def epsilon_of(laws):
    """The largest log-ratio, at any index, between any two of these laws."""
    laws = np.array(laws)
    assert np.allclose(laws.sum(axis=1), 1)
    return float(np.ptp(np.log(laws), axis=0).max())


def follows(draws, law):
    counts = np.bincount(draws, minlength=len(law))
    return stats.chisquare(counts, len(draws) * np.asarray(law)).pvalue > 1e-3


def indices_sent(mechanism, value, seed, count):
    return [int.from_bytes(mechanism.encode(value, seed)) for _ in range(count)]
