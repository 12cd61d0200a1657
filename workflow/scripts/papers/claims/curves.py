"""Gull's curve fitting, on the blind test."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from occamflow.store.layout import Results
from papers.claims.claim import EXACT, ROUGH, Claim, allowance, averaged, relative

_TERMS = 10  # the paper's verdict
_MODEL = f"polynomial[M={_TERMS}]"


def claims(blind_test: Results) -> Iterator[Claim]:
    yield from _coefficients(blind_test)
    yield from _scales(blind_test)
    yield from _order(blind_test)


def _coefficients(blind_test: Results) -> Iterator[Claim]:
    """Check the least-squares coefficients and their covariance."""
    x, y = (blind_test.data[name].values for name in ("x", "y"))
    functions = chebvander(x, _TERMS - 1)
    inverse = np.linalg.inv(functions.T @ functions)
    best = blind_test.fit(_MODEL, "coefficients")["least_squares"].values
    yield Claim(
        "The least-squares coefficients minimise |B − f·a|²",
        "entries in the vector to which f·a is fitted",
        len(functions.T @ y),
        len(functions @ best),
        0,
        "A slip: B has M entries and f·a has N. It is |y − f·a|².",
    )
    yield relative(
        "V(M) = V₀ − âᵀB",
        f"V({_TERMS})",
        y @ y - best @ functions.T @ y,
        blind_test.fit(_MODEL)["residual_sum_of_squares"].item(),
        EXACT,
    )
    posterior = blind_test.fit(_MODEL, "posterior")
    variance = np.mean(posterior["sigma"].values ** 2)
    last = posterior["coefficient"].values[0, :, -1]
    yield averaged(
        "The coefficients have covariance σ²A⁻¹ about â",
        "the variance of the last",
        variance * inverse[-1, -1],
        (last - best[-1]) ** 2,
    )
    yield relative(
        "The curve has variance σ² f(x)ᵀA⁻¹f(x)",
        f"that variance at x = {x[-1]:g}",
        variance * functions[-1] @ inverse @ functions[-1],
        blind_test.fit(_MODEL, "prediction")["sd"].values[-1] ** 2,
        allowance(np.sqrt(2 / len(last))),
    )


def _scales(blind_test: Results) -> Iterator[Claim]:
    """Check the posteriors of the noise and of the coefficients' scale."""
    y = blind_test.data["y"].values
    squares, freedom = blind_test.fit(_MODEL)["residual_sum_of_squares"].item(), len(y) - _TERMS
    posterior = blind_test.fit(_MODEL, "posterior")
    variance = posterior["sigma"].values[0] ** 2
    beta = _TERMS / (len(y) * posterior["R"].values[0] ** 2)
    yield averaged(
        "V(M)/σ² follows χ² with N − M degrees of freedom", "⟨V(M)/σ²⟩", freedom, squares / variance
    )
    yield relative("⟨σ²⟩ ≈ V(M)/(N − M)", "⟨σ²⟩", squares / freedom, variance.mean(), ROUGH)
    yield averaged(
        "βV₀ follows χ² with M degrees of freedom, so NR² ≈ V₀", "⟨βV₀⟩", _TERMS, beta * (y @ y)
    )
    yield relative(
        "⟨1/β⟩ ≈ V₀/M",
        "⟨1/β⟩",
        y @ y / _TERMS,
        np.mean(1 / beta),
        ROUGH,
        "Loose for so few terms: it is V₀/(M − 2). It is 1/⟨β⟩ that equals V₀/M.",
    )


def _order(blind_test: Results) -> Iterator[Claim]:
    """Check the posterior of the number of terms."""
    fits = [blind_test.fit(name) for name in blind_test.models]
    squares = [fit["residual_sum_of_squares"].item() for fit in fits]
    yield Claim(
        "V(M) falls with every added term", "steps that raise it", 0, sum(np.diff(squares) > 0), 0
    )
    more, fewer = blind_test.fit(_MODEL), blind_test.fit(f"polynomial[M={_TERMS - 1}]")
    for statement, variable, tolerance in (
        ("Steepest descents give pr(M | y)", "steepest_descents", ROUGH),
        (
            "ln pr(M) = ln Γ(M/2) + ln Γ((N − M)/2) + (N − M)/2 ln(V₀/V(M)) + constant",
            "closed_form",
            EXACT,
        ),
    ):
        printed, computed = (
            (more[name] - fewer[name]).item()
            for name in (f"log_evidence_{variable}", "log_evidence")
        )
        quantity = f"ln(odds) of M = {_TERMS} to M = {_TERMS - 1}"
        yield Claim(statement, quantity, printed, computed, tolerance)
    yield Claim(
        f"The posterior of M has its maximum at {_TERMS}",
        "the most probable M",
        _TERMS,
        blind_test.fit(blind_test.ranked()[0]).attrs["each_M"],
        0,
        "On data simulated to resemble the paper's.",
    )
