"""Corrects p-values for the number of checks made."""

from collections.abc import Sequence


def holm(p_values: Sequence[float], shares: Sequence[float]) -> list[float]:
    """Weighted Holm (Benjamini and Hochberg, 1997): each test has its share of the error rate.

    A share that a rejected test no longer needs passes to the others.
    """
    adjusted = [1.0] * len(p_values)
    remaining, highest = sum(shares), 0.0
    for index in sorted(range(len(p_values)), key=lambda i: p_values[i] / shares[i]):
        highest = max(highest, p_values[index] * remaining / shares[index])
        adjusted[index] = min(highest, 1.0)
        remaining -= shares[index]
    return adjusted
