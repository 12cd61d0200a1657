"""Formats numbers as text, to the digits that they deserve."""

import math


def probability(value: float) -> str:
    """Format a probability to four decimals, or with an exponent if it is tiny."""
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}" if value else "0"


def logarithm(value: float, decimals: int = 3) -> str:
    """Format a logarithm to a fixed number of decimals. NaN gives an empty text."""
    if math.isnan(value):
        return ""
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.6g}"


def odds(log_value: float, digits: int = 3) -> str:
    """Format odds from their logarithm, since the number itself may overflow."""
    if not math.isfinite(log_value):
        return "" if math.isnan(log_value) else "inf" if log_value > 0 else "0"
    if abs(log_value) < math.log(1e4):
        return f"{float(f'{math.exp(log_value):.{digits}g}'):g}"
    if abs(log_value) > 1e9:
        return f"exp({log_value:.4g})"
    power, rest = divmod(log_value / math.log(10), 1)
    leading, carry = f"{10**rest:.2e}".split("e")
    return f"{float(leading):g}e{int(power) + int(carry)}"


def bayes_factor(log_value: float, error: float) -> str:
    """Format a Bayes factor to the digits that the error of its logarithm supports.

    One that is below 1, but not tiny, is written as 1/B.
    """
    digits = 4 if error < 0.002 else 3 if error < 0.05 else 2
    if -math.log(1e4) < log_value < 0 and (inverse := odds(-log_value, digits)) != "1":
        return f"1/{inverse}"
    return odds(log_value, digits)


def interval(low: float, median: float, high: float) -> tuple[str, str, str, int]:
    """Format a median and its distances to both ends, with the power of ten that divides them.

    The smaller distance has two digits, and the other numbers end at the same place.
    """
    gaps = [gap for gap in (median - low, high - median) if gap > 0]
    if not (gaps and math.isfinite(low + high)):
        return f"{median:.6g}", "0", "0", 0
    size = math.floor(math.log10(max(abs(median), *gaps)))
    # A long tail on one side must not bring in digits without end.
    place = max(math.floor(math.log10(max(min(gaps), max(gaps) / 100))) - 1, size - 15)
    power = 0 if -3 <= size <= 4 else size
    middle, below, above = (
        f"{round(value, -place) / 10.0**power:z.{max(power - place, 0)}f}"
        for value in (median, median - low, high - median)
    )
    return middle, below, above, power


def estimate(mean: float, sd: float) -> tuple[str, str]:
    """Format a mean to the digits that its sd supports, and the sd to two digits."""
    if not (sd > 0 and math.isfinite(sd) and math.isfinite(mean)):
        return f"{mean:.6g}", f"{sd:.2g}"
    digits = math.floor(math.log10(max(abs(mean), sd))) - math.floor(math.log10(sd)) + 2
    return f"{mean:#.{min(digits, 16)}g}".rstrip("."), f"{sd:#.2g}".rstrip(".")
