"""Failures that a user can act on. Each message names the place and the remedy."""


class JudgewatchError(Exception):
    """Something failed; a command exits with 1."""


class UsageError(JudgewatchError):
    """The question was put wrongly; a command exits with 2 and the API answers 400."""


class UnavailableError(JudgewatchError):
    """The store or the server cannot answer now, and trying again may work."""


def reason_of(error: Exception) -> str:
    """What may be shown of a failure. An unexpected one's message could hold users' text."""
    is_worded = isinstance(error, JudgewatchError)
    return str(error) if is_worded else f"{type(error).__name__}; see the server's log"
