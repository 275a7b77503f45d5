"""The losses of Zerva and others (2022), for each example. Importing needs torch."""

from torch import Tensor

_VARIANCE_FLOOR = 1e-6


def heteroscedastic(error: Tensor, log_variance: Tensor) -> Tensor:
    return (error**2 * (-log_variance).exp() + log_variance) / 2


def kl(error: Tensor, log_variance: Tensor, annotators_variance: Tensor) -> Tensor:
    """KL(annotators || model). Where they all agree, the floor only adds a constant."""
    floored = annotators_variance.clamp(min=_VARIANCE_FLOOR)
    label_mismatch = (error**2 + annotators_variance) * (-log_variance).exp()
    return (label_mismatch + log_variance - floored.log() - 1) / 2


def direct(kind: str, error: Tensor, log_variance: Tensor) -> Tensor:
    """Of a second model, whose estimate of the first one's error is exp(log_variance / 2)."""
    if kind == "abs":
        return (error.abs() - (log_variance / 2).exp()) ** 2
    if kind == "sq":
        return (error**2 - log_variance.exp()) ** 2
    return heteroscedastic(error, log_variance)
