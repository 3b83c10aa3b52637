"""Settings for the monitors that a request passes on its way to a customer."""

from pydantic import Field

from judgewatch.settings.base import Section


class PipelineSettings(Section):
    """Keys of [pipelines.NAME]."""

    monitors: tuple[str, ...] = Field(min_length=1)
    # The most bad output that may be delivered, as a share of what is delivered.
    objective: float | None = Field(None, ge=0, lt=1)
