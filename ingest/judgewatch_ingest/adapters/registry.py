"""Every adapter, in order of precedence."""

import threading

from cachetools import LRUCache, cached

from judgewatch.settings.emitters import VerdictSource
from judgewatch.settings.schema import Settings
from judgewatch_ingest.adapters import (
    bedrock,
    bedrock_model_call,
    evaluation,
    guardrail_drafts,
    guardrails_ai,
    litellm,
    mapped,
    nemo,
    openai_agents,
    openinference,
    openlit,
    pydantic_evals,
    sender_drops,
    traceloop,
    unread,
)
from judgewatch_ingest.adapters.adapter import Adapter

# These read results that ride on some other span, which may be a verdict as well.
_RIDERS = (openinference.ADAPTER, bedrock_model_call.ADAPTER)
_EMITTERS = (
    pydantic_evals.ADAPTER,
    evaluation.ADAPTER,
    litellm.ADAPTER,
    nemo.ADAPTER,
    guardrails_ai.ADAPTER,
    openai_agents.ADAPTER,
    openlit.ADAPTER,
    traceloop.ADAPTER,
    bedrock.ADAPTER,
    guardrail_drafts.ADAPTER,
)


def adapters(settings: Settings) -> list[Adapter]:
    sources = {name: one.source for name, one in settings.monitors.items() if one.source}
    from_settings = [_mapped(sources)] if sources else []
    return [sender_drops.ADAPTER, *_RIDERS, *from_settings, *_EMITTERS, unread.ADAPTER]


@cached(LRUCache(2), key=repr, lock=threading.Lock())
def _mapped(sources: dict[str, VerdictSource]) -> Adapter:
    """The same one for the same settings, since what it claims is remembered by it."""
    return mapped.adapter_for(sources)
