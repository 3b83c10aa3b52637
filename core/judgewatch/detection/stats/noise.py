"""Estimates how far a healthy series strays from its pattern, over an hour and over days.

The residuals' variance at eight time scales (Haar wavelets; Percival 1995, Biometrika 82) is
weighed against a grid of models: white noise, plus noise that lingers for hours, plus a drift
that lasts for days. Averaging over the grid keeps a short history from ruling a drift out.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from judgewatch.detection.stats.arrays import Flags, Floats, ratio

WINDOWS = np.array([1, 2, 3, 4, 5, 7, 9, 12, 17, 24, 34, 48, 72, 108, 168])
LEAD_IN = np.clip(WINDOWS, 12, 48)  # The hours before a window that show where the drift stood.
SCALES = 2 ** np.arange(8)

_LINGERING = {0.0: 3, 0.15: 2, 0.3: 2, 0.45: 2, 0.6: 2, 0.75: 2, 0.9: 2, 1.0: 2}
_MEMORY = {0.3: 2, 0.5: 3, 0.7: 2, 0.85: 1}
_DRIFT = {0.0: 25, 0.02: 1, 0.05: 1, 0.12: 1, 0.3: 1, 0.7: 1, 1.6: 1, 4: 1, 10: 1, 30: 1, 100: 1}
_DRIFT_MEMORY = {0.95: 1, 0.985: 1, 0.997: 1}
_CAUTION = 2  # Variances are averaged as this power, which leans to the noisier models.


@dataclass(frozen=True)
class _Grid:
    log_prior: Floats
    energy: Floats  # Model × scale.
    window: Floats  # Model × window: the variance of a window's mean,
    lead_in: Floats  # of the mean of its lead-in,
    shared: Floats  # and their covariance.


def fit_noise(scores: Floats, known: Flags, absorbed: Floats) -> tuple[Floats, Floats]:
    """For each window: the variance of its summed scores per hour, and its lead-in's weight.

    `absorbed` is the share of the noise at each scale that went into the fitted pattern. It is
    missing from the residuals, and a forecast suffers it twice.
    """
    grid = _grid()
    energy, freedom = _haar_energy(scores, known)
    energy = energy * (1 + absorbed) / (1 - absorbed)
    freedom = freedom * (1 - absorbed)
    total = freedom.sum(axis=1, keepdims=True) + 2
    size = ((freedom * energy) @ (1 / grid.energy).T + 2) / total
    fit = grid.log_prior - 0.5 * (total * np.log(size) + freedom @ np.log(grid.energy).T)
    weight = np.exp(fit - fit.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)
    carry = (weight * size) @ grid.shared / ((weight * size) @ grid.lead_in)
    likely = np.argsort(-weight, axis=1)[:, :128]
    weight, size = (np.take_along_axis(each, likely, axis=1)[..., None] for each in (weight, size))
    pull = carry[:, None]
    left = grid.window[likely] - 2 * pull * grid.shared[likely] + pull**2 * grid.lead_in[likely]
    cautious = (weight * (size * left) ** _CAUTION).sum(axis=1) / weight.sum(axis=1)
    return cautious ** (1 / _CAUTION) * WINDOWS, carry


def _haar_energy(scores: Floats, known: Flags) -> tuple[Floats, Floats]:
    """The mean squared difference between neighbouring blocks, and its degrees of freedom."""
    padding = ((0, 0), (0, -scores.shape[1] % (2 * int(SCALES[-1]))))
    level = np.pad(np.stack([scores * known, known])[..., ::-1], ((0, 0), *padding))
    energy, freedom = [], []
    for scale in SCALES:
        (left, left_count), (right, right_count) = level[..., ::2], level[..., 1::2]
        balance = ratio(left_count * right_count, left_count + right_count)
        difference = ratio(left, left_count) - ratio(right, right_count)
        fullness = 2 * balance / scale
        freedom.append(fullness.sum(axis=1))
        energy.append(ratio((fullness * balance * difference**2).sum(axis=1), freedom[-1]))
        level = level[..., ::2] + level[..., 1::2]
    return np.stack(energy, axis=1), np.stack(freedom, axis=1)


@cache
def _grid() -> _Grid:
    lags = np.arange(2 * SCALES[-1] + 1)
    priors, covariances = [], []
    for choice in product(*(o.items() for o in (_LINGERING, _MEMORY, _DRIFT, _DRIFT_MEMORY))):
        (lingering, memory, drift, drift_memory), odds = zip(*choice, strict=True)
        covariances.append(
            (1 - lingering) * (lags == 0) + lingering * memory**lags + drift * drift_memory**lags
        )
        priors.append(np.prod(odds))
    # Column k becomes the variance of a sum of k consecutive hours.
    steps = 2 * np.cumsum(covariances, axis=1) - np.array(covariances)[:, :1]
    of_sum = np.concatenate([np.zeros((len(steps), 1)), np.cumsum(steps, axis=1)], axis=1)
    shared = (of_sum[:, WINDOWS + LEAD_IN] - of_sum[:, WINDOWS] - of_sum[:, LEAD_IN]) / 2
    return _Grid(
        log_prior=np.log(priors),
        energy=(4 * of_sum[:, SCALES] - of_sum[:, 2 * SCALES]) / (2 * SCALES),
        window=of_sum[:, WINDOWS] / WINDOWS**2,
        lead_in=of_sum[:, LEAD_IN] / LEAD_IN**2,
        shared=shared / (WINDOWS * LEAD_IN),
    )
