"""How a verdict's field is described. `Verdict` is the table of them."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

# What a value is. Each reader of OTLP or of files has one way to read each kind.
Kind = (
    Literal["name", "id", "hex_id", "stage", "caller", "error", "categories", "dimensions", "text"]
    | Literal["number", "amount", "weight", "count", "flag", "time", "hash"]
)
# Whose it is, which decides who may inherit it. A span gives its events the values of the `item`,
# and those of the `judge` unless it is a verdict itself. A `result` is an evaluation's own.
Owner = Literal["result", "item", "judge", "call", "resource"]

_NOT_TEXT = {
    **dict.fromkeys(("number", "amount", "weight"), pa.float64()),
    "count": pa.int32(),
    "hash": pa.int64(),
    "flag": pa.bool_(),
    "time": pa.timestamp("us"),
}


@dataclass(frozen=True)
class Field:
    kind: Kind = "name"
    owner: Owner | None = None
    attributes: str = ""  # In OTLP, parted by spaces. Of two that are sent, the later wins.
    on_resource: bool = False  # A resource's value is the default for its verdicts.
    column: str | None = None  # In files, if not its own name. Empty: it has no column.
    synonyms: str = ""  # Other headers, parted by spaces. "|" parts better ones from worse.

    @property
    def type(self) -> pa.DataType:
        return _NOT_TEXT.get(self.kind, pa.string())
