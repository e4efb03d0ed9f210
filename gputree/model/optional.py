"""Optional fields of a saved record, each declared once with its default and its check."""

from collections.abc import Callable
from dataclasses import Field, field, fields
from typing import Any, get_args

from gputree.model.json_values import decode, encode


def optional(default: Any, accepts: Callable[[Any], object] | type) -> Any:
    """A keyword-only dataclass field that a file holds only if it differs from `default`.

    `accepts` checks a loaded value. It is a predicate, a type, a dataclass whose own fields are
    all optional, or `list[such a dataclass]` for a tuple of them. The default is immutable, so
    that older files and pickles share it.
    """
    return field(default=default, kw_only=True, metadata={"accepts": accepts})


def among(*choices: Any) -> Callable[[Any], bool]:
    return lambda value: any(type(value) is type(each) and value == each for each in choices)


def tuple_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is tuple and all(type(item) is kind for item in value)


def encode_optional(record: Any) -> dict[str, Any]:
    encoded: dict[str, Any] = {}
    for each in _optional_fields(record):
        value = getattr(record, each.name)
        if type(value) is not type(each.default) or value != each.default:
            accepts = each.metadata["accepts"]
            nested = value is not None and _is_record(accepts)
            if get_args(accepts):
                encoded[each.name] = list(map(encode_optional, value))
            else:
                encoded[each.name] = encode_optional(value) if nested else encode(value)
    return encoded


def decode_optional(kind: type, record: dict[str, Any], fixed: set[str]) -> dict[str, Any]:
    """Arguments for `kind`, from the entries of `record` besides the `fixed` ones."""
    checks = {each.name: each.metadata["accepts"] for each in _optional_fields(kind)}
    arguments = {}
    for name in sorted(record.keys() - fixed):
        if name not in checks:  # to ignore it could change the predictions
            raise ValueError(f"the field {name!r} is unknown, or comes from a newer release")
        arguments[name] = _decoded(name, record[name], checks[name])
    return arguments


def _decoded(name: str, value: Any, accepts: Any) -> Any:
    if get_args(accepts):
        if isinstance(value, list):
            return tuple(_decoded(name, item, get_args(accepts)[0]) for item in value)
    elif _is_record(accepts) and isinstance(value, dict):
        return accepts(**decode_optional(accepts, value, set()))
    else:
        value = decode(value)
        if isinstance(value, accepts) if isinstance(accepts, type) else accepts(value):
            return value
    raise ValueError(f"the field {name!r} cannot be {value!r:.80}")


def _optional_fields(record: Any) -> list[Field[Any]]:
    return [each for each in fields(record) if "accepts" in each.metadata]


def _is_record(accepts: Any) -> bool:
    return hasattr(accepts, "__dataclass_fields__")
