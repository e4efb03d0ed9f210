"""Dates, durations and times of day as the seconds that trees compare, and as text."""

import math
from decimal import Decimal
from typing import Literal, get_args

import numpy as np

TimeKind = Literal["datetime", "duration", "time"]
TIME_KINDS: tuple[TimeKind, ...] = get_args(TimeKind)
SECONDS_PER_DAY = 86_400
_LAST_SECOND = 1e15  # NumPy can write dates this far from 1970


def as_seconds(times: np.ndarray) -> np.ndarray:
    """datetime64 or timedelta64 as float64."""
    if times.dtype.kind == "m":
        return times / np.timedelta64(1, "s")
    whole = times.astype("datetime64[s]")  # apart from the fraction, so the unit cannot matter
    return whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s")


def time_text(kind: str, seconds: float) -> str:
    """Such as `2024-03-01 18:30:00` (UTC), `2 days 04:00:00` or `18:30:00.25`.

    There are as many decimals as it takes to give `seconds` back.
    """
    if not abs(seconds) < _LAST_SECOND:
        return repr(float(seconds))
    exact = Decimal(repr(float(seconds if kind == "datetime" else abs(seconds))))
    whole = math.floor(exact)
    fraction = "" if exact == whole else f"{exact - whole:f}".removeprefix("0")
    if kind == "datetime":
        text = str(np.datetime64(whole, "s")).replace("T", " ") + fraction
        return text.removesuffix(" 00:00:00")
    days, rest = divmod(whole, SECONDS_PER_DAY)
    text = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}{fraction}"
    if days:
        text = f"{days} day{'s' * (days > 1)} {text}".removesuffix(" 00:00:00")
    return "-" * (seconds < 0) + text
