"""Student's t, without the cost of importing scipy on every run."""

from functools import lru_cache
from math import exp, lgamma, log, log1p, pi

Z_975 = 1.959963984540054


@lru_cache(maxsize=4096)
def t_975(df: float) -> float:
    """How many standard errors a 95% interval reaches to each side. `df` is at least 1, whole or not."""
    z, square = Z_975, Z_975**2
    terms = (
        (square + 1) / 4,
        ((5 * square + 16) * square + 3) / 96,
        (((3 * square + 19) * square + 17) * square - 15) / 384,
        ((((79 * square + 776) * square + 1482) * square - 1920) * square - 945) / 92160,
    )
    t = z * (1 + sum(term / df**power for power, term in enumerate(terms, 1)))
    if df > 200:  # The Cornish-Fisher series is already good to eleven digits.
        return t
    scale = lgamma((df + 1) / 2) - lgamma(df / 2) - log(df * pi) / 2
    for _ in range(20):  # Newton's method; it needs five steps at most.
        density = exp(scale - (df + 1) / 2 * log1p(t * t / df))
        tail = density * t / df * _beta_fraction(df / 2, 0.5, df / (df + t * t))
        step = (tail - 0.025) / density
        t += step
        if abs(step) < 1e-6:
            break
    return t


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    upper, lower = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = lower
    for m in range(1, 200):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value *= upper * lower
        if abs(upper * lower - 1) < 1e-13:
            break
    return value
