"""Tells which family a model belongs to from its name."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from judgewatch.model.scope import EVERYTHING
from judgewatch.runtime.operations import operation
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.bias import BiasSettings

_FAMILIES = {
    "openai": r"(?:chat)?gpt(?!-?(?:j|neo|4all))|o[134](?![a-z0-9])|davinci|codex"
    r"|(?:omni|text)-moderation",
    "anthropic": r"claude|sonnet|opus(?!-mt)|haiku",
    "google": r"gemini|(?:shield|code|pali|med)?gemma|palm|bison",
    "meta": r"(?:code)?llama|prompt-?guard",
    "mistral": r"(?:mi[sx]|minis|codes|pix|magis|devs)tral",
    "qwen": r"qwen|qwq|qvq",
    "deepseek": r"deepseek",
    "xai": r"grok",
    "cohere": r"command(?![a-z])|aya(?![a-z])",
    "amazon": r"nova-(?:\d-)?(?:micro|lite|pro|premier)|titan",
    "microsoft": r"phi-?\d",
    "ibm": r"granite",
    "nvidia": r"nemotron",
    "moonshot": r"kimi|moonshot",
    "zhipu": r"(?:chat)?glm",
    "huggingface": r"idefics|smol(?:lm|vlm)|zephyr",
    "salesforce": r"xgen|xlam",
    "ai21": r"jamba|jurassic",
}
_KNOWN = re.compile(
    "(?<![a-z0-9])(?:" + "|".join(f"(?P<{name}>{rule})" for name, rule in _FAMILIES.items()) + ")"
)
_HOST_PREFIX = re.compile(r"^(?:[a-z]+\.)+(?=[a-z])")  # Bedrock's "us.anthropic.".
_RELEASE = re.compile(r"(?:[-@:](?:latest|\d{4}-?\d\d-?\d\d|v\d+:\d+))+$")


def family_of(model: str | None, settings: BiasSettings) -> str | None:
    """A model of no known family is a family of its own."""
    if not isinstance(model, str) or not model.strip():
        return None
    name = model.strip().lower()
    # An exact name beats a pattern, and a longer pattern beats a shorter one.
    for pattern in sorted(settings.families, key=lambda p: (p.lower() != name, -len(p))):
        wanted = pattern.lower()
        if wanted == name or any(fnmatchcase(one, wanted) for one in (name, model_name(name))):
            return settings.families[pattern].lower()
    return _built_in_family(name)


@operation
def kin_of(ws: Workspace, monitor: str, model: str) -> list[str]:
    """A monitor's judges and generators that are of a model's family, as in "its judge gpt-4o"."""
    roles, settings = ("judge_model", "generator_model"), ws.settings.bias
    seen = ws.verdicts.counts(EVERYTHING.only(monitor), roles)
    return [
        f"its {role.removesuffix('_model')} {name}"
        for role in roles
        for name in sorted(seen[role].dropna().unique())
        if family_of(name, settings) == family_of(model, settings)
    ]


@lru_cache(maxsize=4096)
def model_name(model: str) -> str:
    """A model's name without its host and release date."""
    name = model.strip().lower().rstrip("/").rpartition("/")[2]
    return _RELEASE.sub("", _HOST_PREFIX.sub("", name)).replace("_", "-").replace(" ", "-") or model


@lru_cache(maxsize=4096)
def _built_in_family(model: str) -> str:
    # The host is no clue: "openai/llama-3" is a Llama behind an OpenAI-style endpoint.
    # The first name wins, so "deepseek-r1-distill-qwen" goes with the model that taught it.
    name = model_name(model)
    match = _KNOWN.search(name)
    return match.lastgroup if match and match.lastgroup else name
