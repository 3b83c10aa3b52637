"""Reads a pairwise judge's two rulings on one pair, shown in both orders."""

import re
from dataclasses import dataclass

_PLACES = {"first": 0, "second": 1}


@dataclass(frozen=True)
class Ruling:
    order: str
    outcome: str
    decision: str


def lean_of(one: Ruling, other: Ruling) -> int | None:
    """1 if the first place won both times, −1 if the second did, and 0 if one candidate did.

    None for a tie, or an outcome that names no winner.
    """
    one, other = sorted((one, other), key=lambda ruling: ruling.order.lower())
    shown = _candidates(one.order)
    if len(shown) != 2 or shown[::-1] != _candidates(other.order):
        shown = ["a", "b"]  # As for "original" and "swapped".
    place, other_place = _winning_place(one, shown), _winning_place(other, shown[::-1])
    return None if place is None or other_place is None else 1 - place - other_place


def _candidates(order: str) -> list[str]:
    order = order.strip().lower()
    return list(order) if len(order) == 2 else [n.strip() for n in re.split(r"[,|>]", order)]


def _winning_place(ruling: Ruling, shown: list[str]) -> int | None:
    word = ruling.outcome.strip().lower()
    if word in shown:
        return shown.index(word)
    if word in _PLACES:
        return _PLACES[word]
    if ruling.decision not in ("allow", "block"):
        return None
    # A pass is a win for the candidate under test: A, or whichever name sorts first.
    under_test = shown.index(min(shown))
    return under_test if ruling.decision == "allow" else 1 - under_test
