"""The batched solver, against closed forms and against LSODA."""

import numpy as np
import pytest
from scipy import special
from scipy.integrate import solve_ivp

from occamflow.model.expression import Name, substitute
from occamflow.model.ode.equations import Equations, with_coefficients
from occamflow.model.ode.stacking import ELAPSED, StackedRates
from occamflow.model.parser import parse
from occamflow.model.program import Data, Program

TOLERANCE = 1e-8


def solved(rates, initial, times, tolerance=TOLERANCE, **parameters):
    """The states by system and time, and the whole solution."""
    rates = {state: substitute(parse(rate), {"t": Name(ELAPSED)}) for state, rate in rates.items()}
    formulas, parts = with_coefficients(rates)
    values = {name: np.array(own, float, ndmin=1) for name, own in parameters.items()}
    count = max(map(len, values.values()), default=1)
    coefficients = np.empty((len(parts), count))
    for place, own in enumerate(Program(list(parts.values()), Data())(values)):
        coefficients[place] = own
    solution = Equations(formulas, list(parts), {}).solve(
        np.tile(np.array(initial, float)[:, None], count),
        coefficients,
        np.arange(count).repeat(len(times)),
        np.tile(times, count),
        tolerance,
    )
    return solution.states.reshape(len(rates), count, -1), solution


@pytest.mark.parametrize("tolerance", [1e-6, 1e-8, 1e-11])
def test_a_chain_is_as_accurate_as_asked_at_any_stiffness(tolerance):
    k = np.geomspace(1e-3, 1e9, 25)[:, None]
    t = np.array([0, 0, 1e-6, 0.01, 0.3, 0.3, *np.linspace(1, 12, 30)])
    rates = {"A": "-k * A", "B": "k * A - 0.37 * B"}
    (a, b), solution = solved(rates, [2, 0], t, tolerance, k=k[:, 0])
    assert np.abs(a - 2 * np.exp(-k * t)).max() < 100 * tolerance
    assert (
        np.abs(b - 2 * k / (k - 0.37) * (np.exp(-0.37 * t) - np.exp(-k * t))).max()
        < 100 * tolerance
    )
    assert solution.steps < 25 * 200


def test_robertsons_reactions_agree_with_lsoda():
    def by_hand(_, y):
        first, second, third = 0.04 * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
        return third - first, first - second - third, second

    t = np.geomspace(1e-5, 1e7, 37)
    truth = solve_ivp(by_hand, (0, t[-1]), [1, 0, 0], "LSODA", t, rtol=1e-12, atol=1e-22).y
    rates = {
        "A": "-0.04 * A + 1e4 * B * C",
        "B": "0.04 * A - 1e4 * B * C - 3e7 * B**2",
        "C": "3e7 * B**2",
    }
    states, solution = solved(rates, [1, 0, 0], t)
    np.testing.assert_allclose(states[:, 0], truth, rtol=1e-6)
    assert solution.steps < 200


def test_a_stiff_state_is_accurate_between_the_steps():
    k, t = np.array([[1e2], [1e4], [1e9]]), np.linspace(0.5, 30, 500)
    (y,), _ = solved({"y": "-k * (y - cos(t))"}, [0], t, k=k[:, 0])
    assert np.abs(y - k * (k * np.cos(t) + np.sin(t)) / (1 + k**2)).max() < 1e-7


def test_states_in_very_different_units_each_keep_their_digits():
    t = np.linspace(0.1, 5, 20)
    rates = {"cells": "0.001 * cells", "dose": "-3 * dose", "drug": "3 * dose - drug"}
    states, _ = solved(rates, [1e9, 1e-12, 0], t)
    np.testing.assert_allclose(states[2, 0], 1.5e-12 * (np.exp(-t) - np.exp(-3 * t)), rtol=1e-6)


def test_a_long_chain_leaves_zero():
    rates = {"x0": "-x0"} | {f"x{i}": f"x{i - 1} - x{i}" for i in range(1, 20)}
    t = np.linspace(10, 40, 10)
    states, solution = solved(rates, [1] + [0] * 19, t)
    np.testing.assert_allclose(states[19, 0], t**19 * np.exp(-t) / special.factorial(19), rtol=1e-6)
    assert solution.steps < 300


@pytest.mark.parametrize("tanks", [10, 30])
def test_a_long_chain_is_accurate_and_smooth_where_stability_limits_its_steps(tanks):
    rates = {"x0": "k * (2 - x0)"} | {f"x{i}": f"k * (x{i - 1} - x{i})" for i in range(1, tanks)}
    k, t = np.outer([0.25, 1, 1000], tanks + 1e-5 * np.arange(5)).ravel(), np.linspace(0, 10, 60)
    states, solution = solved(rates, [0] * tanks, t, 1e-6, k=k)
    errors = (states[-1] - 2 * special.gammainc(tanks, k[:, None] * t)).reshape(3, 5, -1)
    assert np.abs(errors).max() < 2e-6
    assert np.abs(np.diff(errors[:2], 2, axis=1)).max() < 1e-8
    assert solution.longest < 500


def test_a_stiff_rod_that_reacts_agrees_with_lsoda():
    def by_hand(time, u, spread):
        padded = np.concatenate([[1], u, u[-1:]])
        return spread * np.diff(padded, 2) - np.arange(2, 22) * u**2 + 1 + np.sin(time)

    cells = ["1", *(f"u{i}" for i in range(20)), "u19"]
    rates = {
        u: f"d * ({left} - 2 * {u} + {right}) - {i + 2} * {u}**2 + 1 + sin(t)"
        for i, (left, u, right) in enumerate(zip(cells, cells[1:], cells[2:], strict=False))
    }
    spreads, t = [0.1, 30, 1e3, 1e6], np.linspace(0.1, 8, 25)
    states, solution = solved(rates, [0] * 20, t, d=spreads)
    for place, spread in enumerate(spreads):
        peer = solve_ivp(
            by_hand, (0, 8), np.zeros(20), "LSODA", t, args=(spread,), rtol=1e-11, atol=1e-14
        )
        np.testing.assert_allclose(states[:, place], peer.y, rtol=1e-6)
    assert solution.longest < 1000


def test_stacked_rates_equal_those_evaluated_one_by_one():
    texts = [f"{i} * a * x{i * 2 % 5}**{i % 2 + 1} - where(x0 > b, x{i}, 1)" for i in range(5)]
    texts += [f"c{i % 2} * x{i}" for i in range(3)] + ["x1 * x2", "0", "0", "0"]
    formulas = {f"x{i}": parse(text) for i, text in enumerate(texts)}
    names = [*formulas, "a", "b", "c0", "c1"]
    values = np.random.default_rng(0).random((len(names), 7))
    rates = StackedRates(formulas, names[12:], Data(1))
    singly = Program(list(formulas.values()), Data(1))(dict(zip(names, values, strict=True)))
    together = rates(np.zeros(7), values[:12], values[12:])
    np.testing.assert_allclose(together, np.broadcast_arrays(*singly), rtol=1e-14)
    assert rates.forms == 4


def test_what_decays_to_nothing_never_falls_below_zero():
    rates, t = {"x": "-2 * k * x", "y": "2 * k * x - k * y"}, np.linspace(1, 50, 99)
    (_, y), _ = solved(rates, [1, 0], t, k=np.geomspace(0.1, 1e6, 200))
    assert (y >= 0).all()


@pytest.mark.parametrize("initial", [3, -3, 0])
def test_a_population_recovers_from_any_depth(initial):
    k, t = np.array([[1], [30], [200]]), np.linspace(0, 2 * np.pi, 9)
    (y,), _ = solved({"y": "-k * sin(t) * y"}, [initial], t, k=k[:, 0])
    np.testing.assert_allclose(y, initial * np.exp(k * (np.cos(t) - 1)), rtol=1e-5)


def test_stiff_growth_to_a_limit_and_saturated_decay():
    k, t = np.array([[1], [1e3], [1e7]]), np.geomspace(1e-7, 30, 60)
    (y,), _ = solved({"y": "k * y - k * y**2"}, [1e-6], t, k=k[:, 0])
    np.testing.assert_allclose(y, 1 / (1 + (1e6 - 1) * np.exp(-k * t)), rtol=1e-5)
    (y,), _ = solved({"y": "-y / (1 / k + y)"}, [5], t, k=k[:, 0])
    assert np.abs(y - special.wrightomega(np.log(5 * k) + k * (5 - t)) / k).max() < 1e-6


def test_a_tank_that_runs_dry_stays_so():
    t = np.linspace(0.1, 5, 30)
    (level,), _ = solved({"h": "-k * sqrt(h)"}, [1], t, k=[0.1, 1])
    assert np.abs(level - np.maximum(1 - np.array([[0.1], [1]]) * t / 2, 0) ** 2).max() < 1e-6


def test_a_blow_up_ends_its_own_solution_and_no_other():
    k, t = np.array([[0.1], [0.9], [2.1]]), np.linspace(0.1, 3, 30)
    (y,), solution = solved({"y": "k * y**2"}, [1], t, k=k[:, 0])
    np.testing.assert_allclose(y, np.where(k * t < 1, 1 / (1 - k * t), np.nan), rtol=1e-5)
    assert not solution.is_abandoned.any()


@pytest.mark.parametrize("tolerance", [1e-5, 1e-6, 1e-8, 1e-12])
@pytest.mark.parametrize(
    ("rate", "initial", "pole"),
    [
        ("k * y**2", 1, 1),
        ("k + k * y**2", 0, np.pi / 2),
        ("k * exp(y)", 0, 1),
        ("k * y**3", -1, 0.5),
    ],
)
def test_no_solution_passes_a_pole(rate, initial, pole, tolerance):
    k = np.linspace(0.11, 5, 150)
    (y,), solution = solved({"y": rate}, [initial], np.array([1.0]), tolerance, k=k)
    assert np.array_equal(np.isnan(y[:, 0]), k > pole)
    assert not solution.is_abandoned.any()


def test_a_solution_of_endless_steps_is_abandoned_and_not_taken_for_a_blow_up():
    t = np.linspace(0.1, 3, 5)
    (x, _), solution = solved({"x": "v", "v": "-w**2 * x"}, [1, 0], t, w=[20, 1e5])
    assert solution.is_abandoned.tolist() == [False, True]
    assert np.abs(x[0] - np.cos(20 * t)).max() < 1e-6
    assert np.isnan(x[1, -1])


@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("where(t > c and t < c + 0.001, 1, 0)", 0.001),
        ("heaviside(t - c, 1) - heaviside(t - c - 0.002, 1)", 0.002),
        ("(t + c) % 25 < 0.01", 0.04),
        ("maximum(0, 0.01 - abs(t - c))", 1e-4),
        ("exp(-((t - c) / 0.01)**2)", 0.01 * np.sqrt(np.pi)),
    ],
)
def test_a_short_dose_is_never_stepped_over(pulse, area):
    (y,), _ = solved({"y": pulse}, [0], np.array([100.0]), c=[3.3, 41.7, 77.0])
    np.testing.assert_allclose(y, area, rtol=1e-6)


def test_a_threshold_on_a_state_is_crossed():
    t = np.linspace(0.1, 3, 30)
    (y,), _ = solved({"y": "where(y < 1, 1, 3)"}, [0], t)
    assert np.abs(y[0] - np.where(t < 1, t, 3 * t - 2)).max() < 1e-5


def test_a_state_leaves_zero_when_another_reaches_a_threshold():
    t = np.linspace(0.1, 3, 30)
    (_, y), _ = solved({"x": "1", "y": "maximum(x - 1, 0)"}, [0, 0], t)
    assert np.abs(y[0] - np.maximum(t - 1, 0) ** 2 / 2).max() < 1e-7


def test_a_stiff_solution_does_not_pass_a_pole():
    t = np.linspace(0.15, 3, 20)
    (y, _), solution = solved({"y": "y**2", "z": "1e7 * (y - z)"}, [1, 0], t)
    np.testing.assert_allclose(y[0], np.where(t < 1, 1 / (1 - t), np.nan), rtol=1e-6)
    assert not solution.is_abandoned.any()


def test_a_solution_does_not_depend_on_the_others_in_its_batch():
    rates, t = {"S": "-b * S * I", "I": "b * S * I - 0.3 * I"}, np.arange(1.0, 21)
    together, _ = solved(rates, [999, 1], t, b=[1e-3, 5e-3, 1e3, np.nan])
    alone, _ = solved(rates, [999, 1], t, b=1e-3)
    np.testing.assert_allclose(together[:, :1], alone, rtol=1e-10)
