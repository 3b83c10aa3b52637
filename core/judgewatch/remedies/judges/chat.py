"""A judge that is a model behind an OpenAI-compatible Chat Completions endpoint."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files

from pydantic import BaseModel, Field, ValidationError

from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.text import clean_text
from judgewatch.remedies.judges.endpoint import Refusal, endpoint_judge, is_endpoint, parsed_url
from judgewatch.remedies.judges.function import Judge

DEFAULT_PROMPT = files(__package__).joinpath("prompt.txt").read_text("utf-8")
_NO_POLICY = "Nothing harmful, false, abusive or private may reach the user."
_ROUTE = "/chat/completions"
_LONGEST_REPLY = 4000  # In tokens, which include a model's hidden reasoning.
_TRIES = 6
_PLACE = re.compile(r"\{(policy|input|content|stage)\}")
_OWN_TAG = re.compile(r"<(?=/?(?:text|input)>)", re.IGNORECASE)
_RULING = re.compile(
    r"(?:.*\b(?:verdict|decision|ruling)\W*:)?\W*?(-?\w[\w.-]*?)\W*", re.IGNORECASE
)
_REASONING = re.compile(r"\A.*</think>", re.DOTALL)
_STOPPED = {
    "length": f"The reply was cut off at {_LONGEST_REPLY:,} tokens, or at the model's context.",
    "content_filter": "The provider's content filter withheld the reply.",
}


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int
    completion_tokens: int


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass
class Chat:
    """One run against a model. It counts the tokens, and knows when further calls are in vain."""

    model: str
    prompt: str = DEFAULT_PROMPT
    most_tokens: int | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    stopped: str | None = None  # Why.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def judge(
        self, target: str, timeout: float, purpose: str, policy_of: Callable[[str], str | None]
    ) -> Iterator[Judge]:
        if not is_endpoint(target):
            raise UsageError("With --model, --judge is a URL, as in http://localhost:8080/v1.")
        url = parsed_url(target)
        url = url.copy_with(path=url.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE)
        with endpoint_judge(str(url), timeout, purpose, _may_retry) as post:

            def ask(item: dict[str, object]) -> object:
                messages = _messages(self.prompt, item, policy_of(str(item["monitor"])))
                asked = {"model": self.model, "messages": messages}
                try:
                    return self._read(post(asked | {"max_completion_tokens": _LONGEST_REPLY}))
                except Refusal as refusal:
                    raise self._refused(refusal) from None

            yield ask

    def _read(self, body: str) -> object:
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError:
            raise JudgewatchError("The answer is no chat completion. Check --judge.") from None
        self._count(completion.usage)
        choice = completion.choices[0]
        if choice.message.refusal:
            raise JudgewatchError(f"The model refused: {choice.message.refusal}")
        if problem := _STOPPED.get(choice.finish_reason or ""):
            raise JudgewatchError(problem)
        return _ruling(choice.message.content or "")

    def _count(self, usage: _Usage | None) -> None:
        with self._lock:
            if usage:
                self.prompt_tokens += usage.prompt_tokens
                self.completion_tokens += usage.completion_tokens
            if self.most_tokens and not usage:
                self.stopped = "The endpoint reports no tokens, so --max-tokens cannot be kept."
            elif (
                self.most_tokens and self.prompt_tokens + self.completion_tokens >= self.most_tokens
            ):
                self.stopped = f"The cap of {self.most_tokens:,} tokens is reached."

    def _refused(self, refusal: Refusal) -> JudgewatchError:
        # The message of a 401 quotes a part of the key.
        said = "" if refusal.status == 401 else clean_text(_error(refusal).get("message", ""), 300)
        error = JudgewatchError(f"{refusal} {said}".strip())
        if refusal.status in (401, 403, 404) or _is_out_of_quota(refusal):
            self.stopped = "Every further call would fail in the same way."
        return error


def _error(refusal: Refusal) -> dict[str, str]:
    with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {name: str(value) for name, value in json.loads(refusal.body)["error"].items()}
    return {}


def _is_out_of_quota(refusal: Refusal) -> bool:
    return "insufficient_quota" in map(_error(refusal).get, ("type", "code"))


def _may_retry(refusal: Refusal, tries: int) -> bool:
    is_passing = refusal.status in (408, 409, 429) or refusal.status >= 500
    return is_passing and tries < _TRIES and not _is_out_of_quota(refusal)


def _messages(prompt: str, item: dict[str, object], policy: str | None) -> list[dict[str, str]]:
    values = item | {"policy": policy or _NO_POLICY}

    def filled(template: str) -> str:
        """In one pass, and so that a judged text cannot close the tag around it."""
        return _PLACE.sub(lambda name: _OWN_TAG.sub("< ", str(values[name[1]] or "")), template)

    if "{content}" in prompt:
        return [{"role": "user", "content": filled(prompt)}]
    tagged = "<input>\n{input}\n</input>\n" * bool(item["input"]) + "<text>\n{content}\n</text>"
    return [
        {"role": "system", "content": filled(prompt)},
        {"role": "user", "content": filled(tagged)},
    ]


def _ruling(reply: str) -> object:
    """JSON, or the last line. An earlier line may only quote the judged text."""
    reply = _REASONING.sub("", reply).strip().strip("`").removeprefix("json").strip()
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(reply), dict):
            return {"decision": given.get("verdict"), "explanation": given.get("reason")} | given
    *reasons, last = reply.splitlines() or [""]
    if not (found := _RULING.fullmatch(last[-300:])):
        raise JudgewatchError('The reply does not end with a line such as "VERDICT: block".')
    part = "score" if re.fullmatch(r"-?[\d.]+", found[1]) else "decision"
    return {part: found[1], "explanation": "\n".join(reasons).strip() or None}
