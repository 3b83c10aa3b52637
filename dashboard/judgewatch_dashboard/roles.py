"""What each role may ask of the server. Every call that a page makes is checked here."""

import hashlib
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from cachetools import TLRUCache

from judgewatch.model.errors import UsageError
from judgewatch.runtime.client import Client
from judgewatch.runtime.operations import name_of
from judgewatch.runtime.workspace import Workspace
from judgewatch.settings.login import Role

P = ParamSpec("P")
R = TypeVar("R")
# What is not listed is refused, so a new operation starts closed. `recalled` repeats only
# questions that change nothing.
PERMITTED: dict[Role, frozenset[str]] = {
    "viewer": frozenset(
        (
            *("context", "recalled", "is_first_check_slow", "detection_status", "cluster_status"),
            *("find_incident", "incident_window", "incident_detail", "incident_themes"),
            *("alert_decisions", "delivery_states"),
            *("report", "passed_verdicts", "blind_sheet", "tuning_set"),
        )
    ),
    "labeller": frozenset(
        ("context", "batches", "next_turn", "release_item", "save_review", "undo_review")
    ),
}
_REFUSALS: dict[Role, str] = {
    "viewer": "Viewers can read, but change nothing.",
    "labeller": "Labellers can only review the items that were drawn.",
}


class Forbidden(UsageError):
    pass


@dataclass(frozen=True)
class InRole:
    """It keeps its role, since a download is made later and outside the page's own run."""

    server: Client
    role: Role

    def call(
        self, operation: Callable[Concatenate[Workspace, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        if self.role != "full" and name_of(operation) not in PERMITTED[self.role]:
            raise Forbidden(f"{_REFUSALS[self.role]} Ask to be added to login.allow.")
        return self.server.call(operation, *args, **kwargs)


class SignIns:
    """The roles behind Streamlit's sign-in cookies, which only a page can read.

    Files are served outside any page, so a page leaves word here for the guard.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known = TLRUCache[bytes, tuple[Role, float]](10_000, lambda _, v, __: v[1], time.time)

    def add(self, cookies: Mapping[str, str], role: Role, until: float) -> None:
        if key := _key(cookies):
            with self._lock:
                self._known[key] = role, until

    def role_of(self, cookies: Mapping[str, str]) -> Role | None:
        with self._lock:
            known = self._known.get(_key(cookies))
        return known[0] if known else None


def _key(cookies: Mapping[str, str]) -> bytes:
    """A long cookie comes in numbered pieces."""
    own = sorted(item for item in cookies.items() if item[0].startswith("_streamlit_user"))
    return hashlib.sha256(repr(own).encode()).digest() if own else b""


SIGN_INS = SignIns()
