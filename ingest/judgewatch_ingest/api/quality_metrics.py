"""The metrics for recall, delivered output, scores, latency and cost."""

from collections.abc import Iterable, Iterator

from prometheus_client.core import Metric

from judgewatch.model.estimate import Estimate
from judgewatch.monitors.measurements import PERCENTILES
from judgewatch.review.quality import Quality
from judgewatch_ingest.api.exposition import family


def quality_families(quality: Quality) -> Iterator[Metric]:
    monitors, pipelines, hour = quality.agreement, quality.delivered, quality.measured.items()
    yield _estimates(
        "recall",
        "The share of bad items that a monitor catches, in the scorecard's weeks.",
        "monitor",
        ((row.monitor, row.recall) for row in monitors),
    )
    yield _estimates(
        "misses",
        "The bad items that a monitor allowed, in the traffic that its labels cover.",
        "monitor",
        ((row.monitor, row.missed) for row in monitors),
    )
    yield _estimates(
        "bad_delivered",
        "The bad output that a pipeline delivered, in the traffic that its labels cover.",
        "pipeline",
        ((row.pipeline, row.bad_delivered) for row in pipelines),
    )
    yield _estimates(
        "bad_delivered_rate",
        "That as a share of what it delivered.",
        "pipeline",
        ((row.pipeline, row.bad_delivered_rate) for row in pipelines),
    )
    objectives = (([row.pipeline], row.objective) for row in pipelines)
    yield family("objective", "The most that this share may be.", objectives, ["pipeline"])
    scores = (([monitor], one.mean_score) for monitor, one in hour)
    yield family("mean_score", "The mean of the last hour's scores.", scores, ["monitor"])
    latencies = (
        ([monitor, str(percentile)], ms / 1000)
        for monitor, one in hour
        for percentile, ms in zip(PERCENTILES, one.latency_ms, strict=False)
    )
    labels = ["monitor", "percentile"]
    yield family("latency_seconds", "The judge's latency in the last hour.", latencies, labels)
    costs = (([monitor], one.cost_usd) for monitor, one in hour)
    yield family(
        "verdict_cost_usd", "The mean cost of a verdict in the last hour.", costs, ["monitor"]
    )


def _estimates(
    name: str, meaning: str, label: str, found: Iterable[tuple[str, Estimate | None]]
) -> Metric:
    rows = (([of, end], value) for of, one in found if one for end, value in vars(one).items())
    return family(name, f"{meaning} With its 95% interval.", rows, [label, "bound"])
