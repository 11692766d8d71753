"""Capped exponential back-off, as a pure function."""

import math
import random as _random
from collections.abc import Callable


def backoff(
    attempt: int,
    *,
    base: float,
    cap: float,
    jitter: float = 0,
    random: Callable[[], float] = _random.random,
) -> float:
    """`min(base * 2**attempt, cap)` plus up to `jitter`, in the unit that those have. The first attempt is 0."""
    if attempt < 0 or not (0 < base < math.inf and 0 < cap < math.inf and 0 <= jitter < math.inf):
        raise ValueError(
            "backoff needs an attempt from 0 on, a base and a cap above 0, and no negative jitter"
        )
    # Compared as exponents, because the power itself overflows from attempt 1,024 on.
    delay = cap if attempt >= math.log2(cap) - math.log2(base) else min(math.ldexp(base, attempt), cap)
    return delay + jitter * random()
