"""A small model that imitates a judge's past decisions (STUDD; Cerqueira et al. 2023).

It is a logistic regression on hashed words and pairs of words. It keeps weights and no text.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

from judgewatch.detection.stats.arrays import Flags, Floats

_PENALTY = 0.1
_LEAST_ALIKE_BLOCKS = 15
_LEAST_PRECISION, _LEAST_RECALL, _LEAST_ODDS_RATIO = 0.3, 0.15, 3.0
# The blocks that look least like the others are the first that a new topic is mistaken for.
_MOST_RECALL = 0.6
_LEAST_SPREAD = 0.05
_FLOOD = 1.3  # Times the usual share of alike items.


@dataclass(frozen=True)
class Imitator:
    """Only the features that it met twice have a weight."""

    features: np.ndarray
    weights: np.ndarray
    worth_of_familiarity: float = 0.0

    @classmethod
    def fit(cls, texts: sparse.csr_array, blocked: Flags) -> "Imitator":
        features = np.flatnonzero(np.bincount(texts.indices, minlength=texts.shape[1]) > 1)
        known, target = texts[:, features], blocked.astype(float)
        across = known.T.tocsr()

        def loss(values: Floats) -> tuple[float, Floats]:
            weights, odds = values[1:], known @ values[1:] + values[0]
            error = expit(odds) - target
            lost = np.logaddexp(0, odds).sum() - odds @ target + _PENALTY * weights @ weights / 2
            return lost, np.concatenate([[error.sum()], across @ error + _PENALTY * weights])

        start, options = np.zeros(len(features) + 1), {"maxiter": 40, "maxcor": 5}
        with threadpool_limits(1, "blas"):  # On busy cores, its threads spin and slow the fit.
            best = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        fitted = cls(features.astype(np.int32), best[1:].astype(np.float32))
        odds, familiarity = (each[blocked].std() for each in fitted._odds_and_familiarity(texts))
        return replace(fitted, worth_of_familiarity=float(odds / max(familiarity, _LEAST_SPREAD)))

    def _odds_and_familiarity(self, texts: sparse.csr_array) -> Floats:
        weights = np.zeros((texts.shape[1], 2), np.float32)
        weights[self.features] = np.stack([self.weights, np.ones_like(self.weights)], axis=1)
        odds, known = (texts @ weights).T
        return np.stack([odds, known / np.maximum(texts.sum(axis=1), 1e-9)])

    def scores(self, texts: sparse.csr_array) -> Floats:
        """How like its past blocks each text is, and how unlike its past allows.

        A new topic may share words with either, so a text with many new words resembles neither.
        """
        odds, familiarity = self._odds_and_familiarity(texts)
        bonus = self.worth_of_familiarity * familiarity
        return np.stack([odds + bonus, odds - bonus])


@dataclass(frozen=True, kw_only=True)
class Cuts:
    """Which items are `alike` to past blocks, which are `clear`, and what the judge did."""

    alike_from: float
    clear_until: float
    precision: float  # The share of alike items that it blocked,
    recall: float  # and of its blocks that were alike.
    alike_share: float  # Of all items.
    clear_rate: float

    def expected(self, judged: Floats, alike: Floats) -> Floats:
        """Blocks among alike items. Some always are false likenesses, however clean the traffic."""
        false = (1 - self.precision) * np.maximum(alike, self.alike_share * judged)
        return np.asarray(np.maximum(alike - false, 0))

    def least(self, judged: Floats, alike: Floats) -> Floats:
        """The same, if any alike items beyond the usual number were false likenesses."""
        return self.expected(judged, np.minimum(alike, _FLOOD * self.alike_share * judged))


def choose_cuts(scores: Floats, blocked: Flags, weights: Floats) -> Cuts | None:
    """From items that the scores were not learned on. None if they say too little."""
    if blocked.all() or not blocked.any():
        return None
    values, codes = np.unique(-scores[0], return_inverse=True)
    size, hits, seen = (
        np.bincount(codes, x).cumsum() for x in (weights, weights * blocked, blocked)
    )
    # One more allowed item, so that a cut with none by luck is not taken for a perfect one.
    precision = hits / (size + weights[~blocked].mean())
    recall, overall = hits / hits[-1], hits[-1] / size[-1]
    odds_ratio = precision * (1 - overall) / ((1 - precision) * overall)
    usable = (seen >= _LEAST_ALIKE_BLOCKS) & (precision >= _LEAST_PRECISION)
    usable &= (recall >= _LEAST_RECALL) & (odds_ratio >= _LEAST_ODDS_RATIO)
    if not usable.any():
        return None
    best = int(np.argmax(np.minimum(recall, _MOST_RECALL) * precision**3 * usable - 1e-3 * recall))
    middle = np.quantile(np.nan_to_num(scores[1][~blocked], nan=np.inf), 0.4, method="lower")
    clear = scores[1] <= middle
    return Cuts(
        alike_from=float(-values[best]),
        clear_until=float(middle),
        precision=float(precision[best]),
        recall=float(recall[best]),
        alike_share=float(size[best] / size[-1]),
        clear_rate=float(weights[clear & blocked].sum() / max(weights[clear].sum(), 1)),
    )
