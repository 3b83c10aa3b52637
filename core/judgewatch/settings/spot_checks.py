"""Settings for spot checks and agreement."""

from pydantic import Field

from judgewatch.settings.base import Section, Share


class SpotCheckSettings(Section):
    """The [spot_checks] section."""

    weekly_budget: int = Field(60, ge=1)
    double_review: Share = 0.1
    held_out: float = Field(0.3, ge=0, lt=1)  # Of labelled requests, from the export of mistakes.
    # For every monitor that sets none of its own.
    recall_target: Share | None = None
    good_pass_target: Share | None = None


class MonitorSpotChecks(Section):
    """Keys of [monitors.NAME]."""

    policy: str | None = None
    # Monitors with the same group enforce one policy, so a review for one counts for all.
    policy_group: str | None = Field(None, min_length=1)
    recall_target: Share | None = None
    good_pass_target: Share | None = None
