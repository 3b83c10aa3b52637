"""Why a request is refused, and the status that OTLP asks for on each protocol."""

from enum import Enum

from grpc import StatusCode

# The Python SDK drops a batch at once if it is told to wait longer than its 10-second budget.
RETRY_SECONDS = 1


class Failure(Enum):
    UNDECODABLE = ("request that cannot be decoded", 400, StatusCode.INVALID_ARGUMENT)
    UNAUTHENTICATED = ("request without the right token", 401, StatusCode.UNAUTHENTICATED)
    FORBIDDEN = ("request that is not allowed", 403, StatusCode.PERMISSION_DENIED)
    NO_SUCH_PATH = ("request to an unknown path", 404, StatusCode.UNIMPLEMENTED)
    WRONG_METHOD = ("request with the wrong method", 405, StatusCode.UNIMPLEMENTED)
    TOO_LARGE = ("request over the size limit", 413, StatusCode.RESOURCE_EXHAUSTED)
    UNSUPPORTED = ("request in an unsupported encoding", 415, StatusCode.INVALID_ARGUMENT)
    STALLED = ("request sent back to retry: its sender stalled", 503, StatusCode.UNAVAILABLE)
    OVERLOADED = ("request sent back to retry: the writer is behind", 503, StatusCode.UNAVAILABLE)
    STORE_FAULT = ("request sent back to retry: the store failed", 503, StatusCode.UNAVAILABLE)
    READER_LOST = ("request sent back to retry: the reader ended", 503, StatusCode.UNAVAILABLE)

    def __init__(self, cause: str, http_status: int, grpc_status: StatusCode) -> None:
        self.cause = cause
        self.http_status = http_status
        self.grpc_status = grpc_status

    @property
    def is_retryable(self) -> bool:
        return self.grpc_status is StatusCode.UNAVAILABLE


class RefusalError(Exception):
    def __init__(self, failure: Failure, reason: str) -> None:
        super().__init__(reason)
        self.failure = failure
