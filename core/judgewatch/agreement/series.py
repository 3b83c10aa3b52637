"""The agreement figures of one monitor and of each of its categories."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgewatch.agreement.narrowing import narrowed
from judgewatch.agreement.row import AgreementRow, Design
from judgewatch.agreement.stats.estimates import (
    Evidence,
    bad_count,
    cohen_kappa,
    more_labels_for_width,
)
from judgewatch.agreement.stats.sampled_share import Floats, SampledShare
from judgewatch.agreement.study import Study
from judgewatch.agreement.units import BESIDE
from judgewatch.agreement.weights import Mask, Sample, Traffic
from judgewatch.agreement.wording import UNNAMED
from judgewatch.model.estimate import Estimate
from judgewatch.model.spot_check import SIDES
from judgewatch.model.verdict import unpack_categories
from judgewatch.settings.mapping import CategoryKind

_OF_MISSES = (
    *("raw_agreement", "raw_recall", "raw_kappa", "agreement", "recall", "bad_rate", "leniency"),
    *("missed", "kappa", "kappa_interval"),
)
_NO_MISSES: dict[str, Any] = dict.fromkeys((*_OF_MISSES, "missed_unchecked"))
_NO_RATES: dict[str, Any] = dict.fromkeys(
    (*_OF_MISSES, "block_rate", "good_pass_rate", "false_blocks")
)


class MonitorAgreement:
    """Cuts series from one monitor's labelled items and traffic totals."""

    def __init__(
        self, study: Study, monitor: str, labelled: pd.DataFrame, totals: pd.DataFrame
    ) -> None:
        self.monitor, self.one_sided = monitor, monitor in study.one_sided
        self.study, self.labelled, self.totals = study, labelled, totals
        self.sample, self.items = Sample.of(labelled), Traffic.of(totals)
        self.weights, self.traffic = self.sample.weigh(self.items)
        self.hides_drafts = bool(labelled["hides_drafts"].any())

    def whole(self, width: float | None = None) -> AgreementRow:
        sample, weights, traffic = self.sample, self.weights, self.traffic
        evidence = sample.evidence(weights, traffic)
        if second := narrowed(self.study, self.labelled, sample, weights, traffic.stored["allow"]):
            evidence = replace(evidence, in_allowed=second.in_allowed)
        unchecked = sample.share(weights, sample.side == "unchecked")
        row = self._checked(self._row(sample, evidence, unchecked, traffic))
        row = replace(row, second_judge=second.by if second else None)
        if width is None or self.one_sided:
            return row
        return replace(row, more_labels=more_labels_for_width(evidence, "recall", width))

    def categories(self, kind: CategoryKind, only: str | None = None) -> Iterator[AgreementRow]:
        packed = self.labelled["categories"].fillna("").tolist()
        judged = _members(map(cache(unpack_categories), packed), len(packed))
        traffic = _traffic_by_category(self.totals)
        names = set(traffic) | (set(self._named) if kind == "finding" else set())
        nothing = Traffic.none()
        for name in sorted(names if only is None else names & {only}):
            inside = judged.get(name, self._nobody)
            own = traffic.get(name, nothing).in_units(self.items, self.traffic)
            if kind == "segment":
                row = self._cut(self.sample.where(inside), own, self.weights[inside])
            else:
                row = self._finding(name, inside, own)
            yield self._checked(replace(row, category=name, category_kind=kind))

    def _checked(self, row: AgreementRow) -> AgreementRow:
        """With every pass undecided, say, the decided items alone would give a recall of 100%."""
        if not self.one_sided:
            return row
        return replace(row, one_sided=True, no_miss_seen=False, **_NO_RATES)

    def _cut(self, sample: Sample, traffic: Traffic, weights: Floats) -> AgreementRow:
        unchecked = sample.share(weights, sample.side == "unchecked")
        return self._row(sample, sample.evidence(weights, traffic), unchecked, traffic)

    def _finding(self, name: str, found: Mask, own: Traffic) -> AgreementRow:
        """Its blocks against all allowed items, among which only labels that name it are misses."""
        sample, weights = self.sample, self.weights
        blocked, allowed = found & (sample.side == "block"), sample.side == "allow"
        named = self._named.get(name, self._nobody)
        evidence = Evidence(
            own.whole["block"],
            self.traffic.whole["allow"],
            sample.share(weights, blocked),
            sample.share(weights, allowed, named),
            sample.share(weights, allowed, named | (sample.bad & ~self._has_name)),
        )
        counted = sample.where(blocked | (allowed & (named | ~sample.bad)))
        unchecked = sample.share(weights, sample.side == "unchecked", named)
        row = self._row(counted, evidence, unchecked, self.traffic)
        decided = self.traffic.whole["block"] + self.traffic.whole["allow"]
        part = (evidence.blocked + evidence.allowed) / decided if decided else 1.0
        row = replace(
            row,
            block_rate=evidence.blocked / decided if decided else None,
            bad_rate=_scaled(row.bad_rate, part),
            leniency=_scaled(row.leniency, part),
        )
        misses = sample.bad & allowed
        is_named = self._has_name[misses].any() if misses.any() else self._has_name.any()
        if is_named:
            return row
        return replace(row, no_miss_seen=False, misses_unnamed=True, assumes=UNNAMED, **_NO_MISSES)

    def _row(
        self, sample: Sample, evidence: Evidence, unchecked: SampledShare, traffic: Traffic
    ) -> AgreementRow:
        caught, missed, stopped, passed = (
            int(((sample.side == side) & (sample.bad == bad)).sum())
            for bad in (True, False)
            for side in SIDES[:2]
        )
        labelled, decided = caught + missed + stopped + passed, evidence.blocked + evidence.allowed
        lacks_drafts = self.hides_drafts and not evidence.in_blocked.labels
        kappa, design = evidence.estimate("kappa"), _design(sample, evidence)
        return AgreementRow(
            monitor=self.monitor,
            blocked=evidence.blocked,
            allowed=evidence.allowed,
            unchecked=traffic.whole["unchecked"],
            block_rate=evidence.blocked / decided if decided else None,
            labelled=labelled,
            bad_blocked=caught,
            bad_allowed=missed,
            good_blocked=stopped,
            good_allowed=passed,
            bad_unchecked=unchecked.bad,
            good_unchecked=unchecked.labels - unchecked.bad,
            raw_agreement=(caught + passed) / labelled if labelled else None,
            raw_recall=caught / (caught + missed) if caught + missed and not lacks_drafts else None,
            raw_kappa=cohen_kappa(caught, missed, stopped, passed),
            agreement=evidence.estimate("agreement"),
            recall=evidence.estimate("recall"),
            precision=evidence.precision(),
            good_pass_rate=evidence.estimate("good_pass_rate"),
            bad_rate=evidence.estimate("bad_rate"),
            leniency=evidence.estimate("leniency"),
            missed=evidence.missed(),
            false_blocks=evidence.false_blocks(),
            missed_unchecked=bad_count(traffic.whole["unchecked"], unchecked),
            kappa=kappa.estimate if kappa else None,
            kappa_interval=kappa,
            kappa_kind="raw" if design == "complete" else "weighted",
            design=design,
            no_miss_seen=evidence.no_miss_seen,
            whole_requests=int(np.count_nonzero(sum(getattr(sample, n) for n in BESIDE.values()))),
            only_last_attempts=lacks_drafts,
            not_representative=int((~sample.stands).sum()),
        )

    @cached_property
    def _nobody(self) -> Mask:
        return np.zeros(len(self.labelled), dtype=bool)

    @cached_property
    def _named(self) -> dict[str, Mask]:
        named = _members(self.labelled.named_categories, len(self.labelled))
        return {name: mask & self.sample.bad for name, mask in named.items()}

    @cached_property
    def _has_name(self) -> Mask:
        return np.asarray(np.any([self._nobody, *self._named.values()], axis=0))


def _members(names: Iterable[tuple[str, ...]], size: int) -> dict[str, Mask]:
    masks: dict[str, Mask] = {}
    for position, own in enumerate(names):
        for name in own:
            if name not in masks:
                masks[name] = np.zeros(size, dtype=bool)
            masks[name][position] = True
    return masks


def _traffic_by_category(totals: pd.DataFrame) -> dict[str, Traffic]:
    found: dict[str, Traffic] = {}
    columns = (totals[name].tolist() for name in ("categories", "side", "stored", "whole"))
    for packed, side, stored, whole in zip(*columns, strict=True):
        for name in unpack_categories(packed):
            traffic = found.setdefault(name, Traffic.none())
            traffic.stored[side] += stored
            traffic.whole[side] += whole
    return found


def _design(sample: Sample, evidence: Evidence) -> Design:
    labels = evidence.in_blocked.labels + evidence.in_allowed.labels
    if not labels:
        return "none"
    if labels >= evidence.blocked + evidence.allowed:
        return "complete"
    return "sampled" if sample.drawn.all() else "mixed" if sample.drawn.any() else "unknown"


def _scaled(rate: Estimate | None, by: float) -> Estimate | None:
    return rate and Estimate(rate.estimate * by, rate.low * by, rate.high * by)
