"""Numbers as text."""

import math


def probability(value: float) -> str:
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}" if value else "0"


def logarithm(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return ""
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.6g}"


def odds(log_value: float) -> str:
    """From its logarithm, since the number itself may overflow."""
    if not math.isfinite(log_value):
        return "" if math.isnan(log_value) else "inf" if log_value > 0 else "0"
    if abs(log_value) < math.log(1e4):
        return f"{float(f'{math.exp(log_value):.3g}'):g}"
    if abs(log_value) > 1e9:
        return f"exp({log_value:.4g})"
    power, rest = divmod(log_value / math.log(10), 1)
    digits, carry = f"{10**rest:.2e}".split("e")
    return f"{float(digits):g}e{int(power) + int(carry)}"


def estimate(mean: float, sd: float) -> tuple[str, str]:
    """A mean to the digits that its sd supports, and the sd."""
    if not (sd > 0 and math.isfinite(sd) and math.isfinite(mean)):
        return f"{mean:.6g}", f"{sd:.2g}"
    digits = math.floor(math.log10(max(abs(mean), sd))) - math.floor(math.log10(sd)) + 2
    return f"{mean:#.{min(digits, 16)}g}".rstrip("."), f"{sd:#.2g}".rstrip(".")
