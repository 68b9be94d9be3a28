"""Multiplication by powers of ten in double-double precision, for correctly rounded parsing."""

from fractions import Fraction

import numpy as np

MAX_EXPONENT = 80
_SPLITTER = 2.0**27 + 1  # splits a float64 into two halves whose products are exact
_EXACT_POWERS = [Fraction(10) ** exponent for exponent in range(-MAX_EXPONENT, MAX_EXPONENT + 1)]
# Each power as the sum of two doubles.
POWERS = np.array([(float(power), float(power - Fraction(float(power)))) for power in _EXACT_POWERS])


def multiply_by_power_of_ten(value: float, exponent: int) -> tuple[float, float]:
    """Return value × 10^exponent and its rounding error (Dekker's product)."""
    power = POWERS[MAX_EXPONENT + exponent, 0]
    value_high = value * _SPLITTER - (value * _SPLITTER - value)
    power_high = power * _SPLITTER - (power * _SPLITTER - power)
    value_low, power_low, product = value - value_high, power - power_high, value * power
    error = value_high * power_high - product + value_high * power_low + value_low * power_high
    return product, error + (value_low * power_low + value * POWERS[MAX_EXPONENT + exponent, 1])
