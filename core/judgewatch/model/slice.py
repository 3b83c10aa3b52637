"""A slice is the part of a monitor's traffic that has one value of one field."""

from collections.abc import Iterable, Mapping

from judgewatch.model.scope import field_named
from judgewatch.model.verdict import DIMENSION_COLUMN, VALUE_MARK

ALL_TRAFFIC = ""  # Stands for the whole monitor among the keys of its slices.
JUDGE_FIELDS = ("judge_model", "judge_version")
MOST_VALUES = 50  # Of one field in one hour, the busiest are watched.


def slice_key(field: str, value: str) -> str:
    return field + VALUE_MARK + value


def field_of(key: str) -> str:
    return key.partition(VALUE_MARK)[0]


def value_of(key: str) -> str:
    return key.partition(VALUE_MARK)[2]


def short_name(field: str) -> str:
    """The name that `--where` takes for a field."""
    bare = field.removeprefix(DIMENSION_COLUMN)
    return bare if field_named(bare) == field else field


def as_slice(keys: Iterable[str]) -> dict[str, str]:
    return {short_name(field_of(key)): value_of(key) for key in keys}


def spelled(key: str) -> str:
    return f"{short_name(field_of(key))}={value_of(key)}"


def conditions_of(part: Mapping[str, str]) -> tuple[str, ...]:
    """For a scope's `where`. An outcome is no part of the traffic: the judge chooses it."""
    return tuple(f"{name}={value}" for name, value in part.items() if name != "outcome")


def slice_words(part: Mapping[str, str]) -> str:
    """As in "locale de and judge version v8"."""
    return " and ".join(f"{name.replace('_', ' ')} {value}" for name, value in part.items())
