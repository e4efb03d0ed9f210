"""Python and NumPy values as strict JSON, and back, without running any code."""

import datetime
import math
import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US]\d{1,6}|O|[Mm]8\[\w{1,2}\])")
_JSON_TYPES: dict[str, set[type]] = {
    "b": {bool},
    "i": {int},
    "u": {int},
    "f": {int, float},
    "U": {str},
    "S": {str},
}


def _float_name(number: float) -> str:
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def encode_items(array: np.ndarray) -> list[Any]:
    """The items of an array in C order, as a flat list."""
    flat = array.ravel()
    match array.dtype.kind:
        case "f":
            items = flat.tolist()
            for index in np.flatnonzero(~np.isfinite(flat)).tolist():
                items[index] = _float_name(items[index])
            return items
        case "M" | "m":
            return flat.astype(np.int64).tolist()
        case "S":
            return [item.decode("latin-1") for item in flat.tolist()]
        case "O":
            return [encode(item) for item in flat]
    return flat.tolist()


def decode_items(items: Any, dtype: Any, what: str) -> np.ndarray:
    """The inverse of `encode_items`. An item is never coerced from another type."""
    dtype = np.dtype(dtype)
    if not isinstance(items, list):
        raise ValueError(f"{what} is not a list")
    if dtype.kind == "O":
        return np.fromiter(map(decode, items), object, len(items))
    if dtype.kind in "Mm":
        return decode_items(items, np.int64, what).astype(dtype)
    if dtype.kind == "f":
        items = [_NON_FINITE.get(item, item) if type(item) is str else item for item in items]
    if not set(map(type, items)) <= _JSON_TYPES[dtype.kind]:
        raise ValueError(f"{what} holds something that is not {dtype.name}")
    if dtype.kind in "US":
        # The stated width is not used: it could cut the text short or ask for any memory.
        texts = items if dtype.kind == "U" else [item.encode("latin-1") for item in items]
        return np.array(texts, dtype.kind)
    try:
        return np.array(items, dtype)
    except OverflowError:
        raise ValueError(f"{what} holds a number out of the range of {dtype.name}") from None


def encode(value: Any) -> Any:
    """What JSON lacks becomes an object whose one key says what it is.

    Other libraries' collections, such as a pandas Index, come back as lists and dicts.
    """
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "T" or (value.dtype.kind == "f" and value.itemsize > 8):
            value = value.astype(object if value.dtype.kind == "T" else np.float64)
        dtype = value.dtype.newbyteorder("<").str
        if not _DTYPE.fullmatch(dtype):
            raise TypeError(f"an array of {value.dtype} cannot be saved")
        return {"array": {"dtype": dtype, "shape": list(value.shape), "items": encode_items(value)}}
    if isinstance(value, np.generic):
        return {"scalar": encode(np.asarray(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": _float_name(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value))}
    if isinstance(value, set | frozenset):
        return {"set": encode(sorted(value, key=repr))}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, Mapping):
        return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, np.random.RandomState):
        state = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            return {"random_state": encode(list(value.get_state())[1:])}
    if isinstance(value, bytes):
        return encode(np.bytes_(value))
    if isinstance(value, datetime.date):
        return encode(np.datetime64(value))
    if isinstance(value, datetime.timedelta):
        return encode(np.timedelta64(value))
    if isinstance(value, Real):
        return encode(float(value))
    if hasattr(value, "__array__"):
        return encode(np.asarray(value).tolist())
    if isinstance(value, Collection):
        return encode(list(value))
    raise TypeError(f"a value of type {type(value).__name__} cannot be saved")


def decode(value: Any) -> Any:
    match value:
        case list():
            return [decode(item) for item in value]
        case {"array": {"dtype": str(dtype), "shape": list(shape), "items": items}}:
            if not _DTYPE.fullmatch(dtype):
                raise ValueError(f"an array has the unknown type {dtype!r}")
            return decode_items(items, dtype, "an array").reshape(shape)
        case {"scalar": {"array": _} as array}:
            return decode(array).reshape(())[()]
        case {"float": str(name)} if name in _NON_FINITE:
            return _NON_FINITE[name]
        case {"tuple": list(items)}:
            return tuple(decode(items))
        case {"set": list(items)}:
            return set(decode(items))
        case {"range": [int(start), int(stop), int(step)]}:
            return range(start, stop, step)
        case {"dict": list(pairs)}:
            return dict(decode(pairs))
        case {"random_state": [key, int(position), int(has_gauss), float(gauss)]}:
            words = np.asarray(decode(key))
            # NumPy trusts the position, and would read outside the key.
            if words.shape != (624,) or not 0 <= position <= 624:
                raise ValueError("a random state is out of range")
            generator = np.random.RandomState()
            generator.set_state(("MT19937", words, position, has_gauss, gauss))
            return generator
        case dict():
            raise ValueError(f"a value has the unknown form {list(value)[:3]}")
    return value
