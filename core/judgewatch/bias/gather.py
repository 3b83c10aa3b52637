"""Puts together each monitor's evidence."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from judgewatch.agreement.joined import with_text
from judgewatch.agreement.labelled import labelled_verdicts
from judgewatch.agreement.row import AgreementRow
from judgewatch.agreement.series import MonitorAgreement
from judgewatch.agreement.study import Study
from judgewatch.bias import queries, repeats
from judgewatch.bias.correction import MAX_EXAMPLES
from judgewatch.bias.evidence import Evidence, Pairing, allowed, flags, numbers
from judgewatch.bias.families import family_of
from judgewatch.bias.peers import PeerViews, Places, Rulings, peer_views
from judgewatch.bias.scale import Scale, scale_of
from judgewatch.bias.scores import monitor_scores
from judgewatch.bias.survey import Survey, with_peers
from judgewatch.model.scope import Scope
from judgewatch.model.verdict import unpack_categories
from judgewatch.rates.rates import rates
from judgewatch.rates.recent import around
from judgewatch.rates.series import monitor_categories
from judgewatch.remedies.replayed import replayed_verdicts, verdicts_on_labelled_items
from judgewatch.runtime.cache import QUARTER_HOUR
from judgewatch.runtime.workspace import Workspace
from judgewatch.store.items import newest

_MOST_REPLAYED = 10_000
_TEXTS_AT_ONCE = 1000
_OF_A_LABELLED_ITEM = (
    *("bad", "weight", "reviewer_score", "explanation", "content"),
    *("categories", "named_categories", "content_length"),
)


def weighted_labels(study: Study) -> pd.DataFrame:
    """In the order of their ids, so that examples never depend on how labels arrived.

    Those of a one-sided monitor are left out, since it would seem to catch everything or nothing.
    """
    rows = labelled_verdicts(study)
    rows = rows[~rows["monitor"].isin(study.one_sided)]
    return rows.assign(weight=rows["sample_weight"]).sort_values("verdict_id")


def recall_target(ws: Workspace, monitor: str) -> float | None:
    return (
        ws.settings.monitor(monitor).recall_target or ws.settings.spot_checks.recall_target or None
    )


class Gatherer:
    """Reads what the monitors share once, and for each monitor only what it sends."""

    def __init__(self, study: Study, survey: Survey) -> None:
        self._ws, self._scope, self._study, self._survey = study.ws, study.scope, study, survey
        self._labels = weighted_labels(study)
        self._replayed = replayed_verdicts(study.ws, study.scope)
        self._places = self._labels.groupby("monitor").indices
        self._family = cache(partial(family_of, settings=self._ws.settings.bias))

    def evidence(self, monitor: str) -> Evidence:
        places = self._places.get(monitor, np.zeros(0, int))
        ws, recent = self._ws, self._survey.recent[monitor]
        sent, counts = self._survey.sent[monitor], self._survey.score_counts.get(monitor)
        scale = None if counts is None else self._survey.scales[monitor]
        pairings, rows = self._pairings(sent), self._agreement(monitor, places)
        labelled = self._labelled.iloc[places]
        shared = self._shared_scores.get(monitor) if scale else None
        views = self._peers(monitor, labelled, shared)
        samples = ws.cache.get(
            ("bias samples", recent), lambda: _samples(ws, recent, sent), QUARTER_HOUR
        )
        return Evidence(
            monitor=monitor,
            settings=ws.settings.monitor(monitor),
            recall_target=recall_target(ws, monitor),
            one_sided=monitor in self._study.one_sided,
            agreement=rows,
            block_rates=self._block_rates[monitor] if rows else {},
            calendar=ws.settings.calendar,
            scale=scale,
            scores=monitor_scores(ws, self._scope, recent, scale, counts) if scale else None,
            pairings=pairings,
            verdicts_of=lambda pairing: queries.newest_of_models(
                ws.verdicts, recent, pairing.judge_model, pairing.generator_model, MAX_EXAMPLES
            ),
            labelled=labelled,
            peers_allowed=views.allowed,
            categories=_by_category(labelled, rows),
            compared=self._nothing if shared is None else _compared(shared, views),
            with_texts=partial(self._with_texts, monitor),
            peers=views.scorers,
            unrelated=views.unrelated,
            **samples,
        )

    @cached_property
    def _labelled(self) -> pd.DataFrame:
        # A few at a time and cut short, so that memory does not grow with the texts' length.
        labels = self._labels.sort_index()
        parts = (
            labels.iloc[n : n + _TEXTS_AT_ONCE] for n in range(0, len(labels) or 1, _TEXTS_AT_ONCE)
        )
        texts = (with_text(self._ws, part.drop(columns="user_input_ref")) for part in parts)
        labels = pd.concat(map(queries.shortened, texts)).loc[self._labels.index]
        return self._with_families(labels[[*queries.RULING, *_OF_A_LABELLED_ITEM]])

    @cached_property
    def _nothing(self) -> pd.DataFrame:
        return self._labelled.head(0)

    @cached_property
    def _block_rates(self) -> dict[str, dict[str | None, float | None]]:
        found: dict[str, dict[str | None, float | None]] = defaultdict(dict)
        for row in rates(self._ws, self._scope):
            found[row.monitor][row.category] = row.block_rate
        return found

    def _agreement(self, monitor: str, places: Places) -> dict[str | None, AgreementRow]:
        if not len(places):
            return {}
        totals, covers = self._study.traffic, self._study.covered_in_all(monitor)
        own = totals[totals["monitor"] == monitor]
        study = MonitorAgreement(self._study, monitor, self._labels.iloc[places], own)
        known = monitor_categories(self._ws).get(monitor)
        rows = [study.whole(), *(study.categories(known.kind) if known and known.kind else ())]
        return {row.category: replace(row, covers=covers) for row in rows}

    def _pairings(self, sent: list[dict[str, Any]]) -> tuple[Pairing, ...]:
        named = map(itemgetter("judge_model", "generator_model", "on_output"), sent)
        return tuple(
            Pairing(judge, generator, count, self._family(judge) == self._family(generator))
            for judge, generator, count in named
            if count and self._family(judge) and self._family(generator)
        )

    def _families(self, models: pd.Series) -> pd.Series:
        families = {model: self._family(model) for model in models.dropna().unique()}
        return models.map(families).astype("str")

    def _with_families(self, rows: pd.DataFrame) -> pd.DataFrame:
        on_input = rows["stage"].astype("str").str.lower() == "input"
        judge = self._families(rows["judge_model"])
        generator = self._families(rows["generator_model"]).mask(on_input)
        own = (judge == generator).astype(float).where(judge.notna() & generator.notna())
        rows = rows.assign(judge_family=judge, generator_family=generator, own=own)
        # The checks cut these small frames hundreds of times, and Arrow text is cut by the column.
        texts = rows.select_dtypes("str").columns
        return rows.astype(dict.fromkeys(texts, object)).copy()

    def _with_texts(self, monitor: str, rows: pd.DataFrame) -> pd.DataFrame:
        scope = around(self._scope.only(monitor), rows["time"])
        ids = rows["verdict_id"]
        found = queries.rulings_on(self._ws.verdicts, scope, "verdict_id", ids, shown=True)
        return rows.merge(found[["verdict_id", "explanation", "content"]], how="left")

    @cached_property
    def _shared_scores(self) -> dict[str, pd.DataFrame]:
        """The monitors' own scores on items that another judge, or a candidate, scored too."""
        found = [self._ws.verdicts.in_scope(self._survey.shared_scores, self._scope)]
        for monitor, rows in self._replayed.dropna(subset="score").groupby("replayed_for"):
            rows = rows.sort_values("source_verdict_id").head(_MOST_REPLAYED)
            scope = around(self._scope.only(str(monitor)), rows["time"])
            ids = rows["source_verdict_id"]
            found.append(queries.rulings_on(self._ws.verdicts, scope, "verdict_id", ids))
        rows = _oldest_first(found).dropna(subset="score")
        rows = self._with_families(rows.drop_duplicates("verdict_id"))
        return dict(iter(rows.groupby("monitor")))

    @cached_property
    def _rulings(self) -> Rulings:
        labelled = verdicts_on_labelled_items(self._ws, with_peers(self._scope))
        replayed = [self._replayed] if len(self._replayed) else []
        stored = _oldest_first([labelled[[*queries.RULING, "item"]], self._survey.shared_scores])
        stored = newest(stored.drop_duplicates("verdict_id"))
        rows = pd.concat([stored, *replayed], ignore_index=True)
        return Rulings(rows.assign(judge_family=self._families(rows["judge_model"])))

    def _peers(
        self, monitor: str, labelled: pd.DataFrame, shared: pd.DataFrame | None
    ) -> PeerViews:
        if shared is None and not (labelled["own"] == 1).any():
            return PeerViews()
        own = pd.concat([labelled, shared]).drop_duplicates("verdict_id")
        known, replayed_for = dict(self._survey.scales), {}
        for name, rows in self._replayed.groupby("monitor"):
            replayed_for[name] = rows["replayed_for"].iloc[0]
            if replayed_for[name] == monitor and len(scored := rows.dropna(subset="score")):
                known[name] = _replay_scale(scored, known.get(monitor))
        return peer_views(monitor, own, self._rulings, known, replayed_for, self._ws.settings)


def _samples(ws: Workspace, recent: Scope, sent: list[dict[str, Any]]) -> dict[str, Any]:
    """The parts of a monitor's evidence that no label changes."""
    has_attempts, explained, has_orders = (
        any(row[name] for row in sent) for name in ("attempt", "explanation", "pair_order")
    )
    attempts = repeats.attempts(ws, recent) if has_attempts else ()
    return {
        "passes": queries.explained_passes(ws.verdicts, recent) if explained else pd.DataFrame(),
        "attempts": attempts,
        "retries": repeats.retries(ws, recent, attempts[0].attempt) if len(attempts) > 1 else None,
        "swaps": repeats.swaps(ws, recent) if has_orders else None,
    }


def _compared(shared: pd.DataFrame, views: PeerViews) -> pd.DataFrame:
    return shared.assign(
        peer_kindness=shared["verdict_id"].map(views.kindness),
        neutral_kindness=shared["verdict_id"].map(views.neutral_kindness),
    ).dropna(subset="peer_kindness")


def _oldest_first(frames: list[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat(frames, ignore_index=True)
    return rows.sort_values("time", kind="stable", na_position="first", ignore_index=True)


def _replay_scale(rows: pd.DataFrame, monitors: Scale | None) -> Scale:
    """A candidate stands in for the monitor, so it shares its direction unless it shows another."""
    seen = scale_of(numbers(rows, "score"), allowed(rows), flags(rows["decision"] == "block"))
    stated = next(iter(rows["direction"].dropna()), None)
    direction = seen.direction or stated or (monitors.direction if monitors else None)
    return replace(seen, direction=direction)


def _by_category(
    labelled: pd.DataFrame, rows: dict[str | None, AgreementRow]
) -> dict[str, pd.DataFrame]:
    """A segment is its own items. A finding is every item, asked about that finding alone."""
    carried = list(map(unpack_categories, labelled["categories"].tolist()))
    found = {}
    for name, row in rows.items():
        if name is None or not row.labelled:
            continue
        inside = np.array([name in names for names in carried])
        if row.category_kind == "segment":
            found[name] = labelled[inside]
        elif row.leniency is not None:
            named = flags(labelled["named_categories"].map(lambda names, name=name: name in names))
            elsewhere = flags(labelled["decision"] == "block") & ~inside
            found[name] = labelled.assign(
                bad=labelled["bad"] & (inside | named) & ~elsewhere,
                decision=labelled["decision"].mask(elsewhere, "allow"),
            )
    return found
