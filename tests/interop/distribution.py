"""Compares random values, which the two libraries draw from different generators."""

import math

import torch


def check_same_distribution(ours, theirs, name=""):
    """The two-sample Kolmogorov-Smirnov test, and one of the variances. Each fails by chance once in a million."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
    x, y = (values.detach().double().flatten().sort().values for values in (ours, theirs))
    assert x.isfinite().all(), name
    if y[0] == y[-1]:
        assert torch.equal(x, y), f"{name} is not all {y[0]}"
        return
    both = torch.cat([x, y])
    gap = (torch.searchsorted(x, both, right=True) - torch.searchsorted(y, both, right=True)).abs().max() / len(x)
    assert gap <= math.sqrt(math.log(2e6) / len(x)), f"{name}: the distribution functions are {gap:.4f} apart"
    squares = [(values - both.mean()) ** 2 for values in (x, y)]
    error = math.sqrt((squares[0].var() + squares[1].var()) / len(x))
    assert abs(squares[0].mean() - squares[1].mean()) <= 4.9 * error + 1e-12, (
        f"{name}: the deviations are {x.std()} and {y.std()}"
    )
