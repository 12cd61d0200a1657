"""Every family, under every wrapper and transform, is normalised and agrees with its simulator.

The densities are compared with ones that are put together from SciPy's, and so are normalised.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import occamflow
from occamflow.model.families import FAMILIES
from occamflow.model.simulation import replicates
from occamflow.model.transforms import TRANSFORMS
from tests.helpers import only, study
from tests.test_properties_of_built_distributions import compiled
from tests.test_properties_of_distributions import PEERS

LEVELS = np.array([0.0213, 0.3711, 0.9437])
# Two levels of a distribution, at whose quantiles it is cut.
CUTS = st.tuples(st.floats(0.0011, 0.45), st.floats(0.55, 0.9989))
WEIGHTS = st.floats(0.1, 10)
# A von Mises has no ends until it is truncated to one turn.
ON_A_LINE = [name for name in PEERS if name != "von_mises"]
CONTINUOUS = [name for name in ON_A_LINE if not FAMILIES[name].is_discrete]


@st.composite
def members(draw, name):
    """Draw a distribution of the named family, as its text and as SciPy's version of it."""
    strategy, make_peer = PEERS[name]
    arguments = draw(strategy)
    return f"{name}({', '.join(map(repr, arguments))})", make_peer(*arguments)


def peer_density(name, peer, x):
    return np.exp(peer.logpmf(x) if FAMILIES[name].is_discrete else peer.logpdf(x))


def peer_below(name, peer, x):
    """Return the probability of a value that is strictly less than x."""
    return peer.cdf(x - 1 if FAMILIES[name].is_discrete else x)


def assert_agrees(name, text, density, cdf):
    """Assert that the simulator's quantiles are the peer's, and that so is the density at them."""
    distribution = compiled(text)
    x = distribution.from_score(special.ndtri(LEVELS), {})
    if FAMILIES[name].is_discrete:
        assert np.all((cdf(x - 1) < LEVELS) & (cdf(x) >= LEVELS))
    else:
        np.testing.assert_allclose(cdf(x), LEVELS, atol=1e-6)
    np.testing.assert_allclose(distribution.log_density(x, {}), np.log(density(x)), atol=1e-6)


@pytest.mark.parametrize("name", PEERS)
@settings(max_examples=5)
@given(st.data(), CUTS)
@np.errstate(all="ignore")
def test_a_truncated_family_is_renormalised_on_its_range(name, data, cuts):
    text, peer = data.draw(members(name))
    low, high = map(float, peer.ppf(cuts))
    below = peer_below(name, peer, low)
    mass = peer.cdf(high) - below
    text = f"truncated({text}, {low}, {high})"
    assert_agrees(
        name,
        text,
        lambda x: peer_density(name, peer, x) / mass,
        lambda x: (peer.cdf(x) - below) / mass,
    )
    assert np.isneginf(
        compiled(text).log_density(np.array([low - 1 - abs(low), high + 1 + abs(high)]), {})
    ).all()


@pytest.mark.parametrize("name", ON_A_LINE)
@settings(max_examples=5)
@given(st.data(), WEIGHTS)
@np.errstate(all="ignore")
def test_a_mixture_of_a_family_shares_its_mass_by_the_weights(name, data, weight):
    (first, first_peer), (second, second_peer) = data.draw(st.tuples(members(name), members(name)))

    def averaged(function):
        return lambda x: (
            (weight * function(first_peer, x) + function(second_peer, x)) / (weight + 1)
        )

    assert_agrees(
        name,
        f"mixture({weight} * {first} + {second})",
        averaged(lambda peer, x: peer_density(name, peer, x)),
        averaged(lambda peer, x: peer.cdf(x)),
    )


def simulated_sets(settings, count):
    """Return `count` data sets of y, simulated by a model that has no parameters."""
    model = occamflow.load(settings).model("m")
    return replicates(model, {}, count, np.random.default_rng(0)).columns["y"]


def assert_frequency(is_hit, probability):
    """Assert that the hits are as frequent as that, to five standard errors."""
    error = np.sqrt(probability * (1 - probability) / is_hit.size)
    assert is_hit.mean() == pytest.approx(probability, abs=5 * error + 2 / is_hit.size)


@pytest.mark.parametrize("name", ON_A_LINE)
@settings(max_examples=2)
@given(st.data(), CUTS)
def test_a_censored_family_gives_each_limit_the_mass_beyond_it(name, data, cuts):
    text, peer = data.draw(members(name))
    low, high = peer.ppf(cuts)
    columns = {"y": [low, high, low], "side": [-1, 1, 0]}
    censored = study(f"y ~ censored({text}, left=side < 0, right=side > 0)", columns)
    beyond = [peer.cdf(low), 1 - peer_below(name, peer, high)]
    truth = np.log([*beyond, peer_density(name, peer, low)]).sum()
    assert occamflow.compare(censored).log_evidence.item() == pytest.approx(truth, abs=1e-6)
    sets = simulated_sets(censored, 1000)
    assert_frequency(sets[:, 0] == low, beyond[0])
    assert_frequency(sets[:, 1] == high, beyond[1])


@pytest.mark.parametrize("name", CONTINUOUS)
@settings(max_examples=2)
@given(st.data(), CUTS, WEIGHTS)
def test_events_of_a_family_are_a_poisson_process_in_the_window(name, data, cuts, background):
    text, peer = data.draw(members(name))
    low, high = map(float, peer.ppf(cuts))
    mass, y = cuts[1] - cuts[0], peer.ppf([0.46, 0.5, 0.54])
    likelihood = f"y ~ events(6 * {text} + {background} * uniform({low}, {high}), {low}, {high})"
    rate = 6 * np.exp(peer.logpdf(y)) / mass + background / (high - low)
    truth = np.log(rate).sum() - 6 - background
    assert only(likelihood, {"y": y}).log_evidence.item() == pytest.approx(truth, abs=1e-6)

    # The counts on the two sides of any point are Poisson, with the rate's integrals as means.
    sets = simulated_sets(study(likelihood, {"y": y}), 200)
    early = 6 * (0.5 - cuts[0]) / mass + background * (y[1] - low) / (high - low)
    for is_inside, mean in [
        ((low <= sets) & (sets < y[1]), early),
        ((y[1] <= sets) & (sets <= high), 6 + background - early),
    ]:
        counts = is_inside.sum(axis=1)
        assert counts.mean() == pytest.approx(mean, abs=5 * np.sqrt(mean / len(counts)))
        assert_frequency(counts <= mean, stats.poisson.cdf(mean, mean))


# These lie above zero, where every transform has an inverse.
ON_THE_MODELLED_SCALE = st.builds(
    str.format,
    st.sampled_from(
        [
            "gamma(4, {0} + 3)",
            "truncated(normal({0}, {1}), 0.1, 3)",
            "mixture({1} * weibull(3, {0}) + rayleigh({1}))",
        ]
    ),
    st.floats(0.5, 2),
    st.floats(0.3, 1),
)


@pytest.mark.parametrize("transform", TRANSFORMS)
@settings(max_examples=4)
@given(ON_THE_MODELLED_SCALE)
def test_a_transformed_column_has_the_density_of_its_simulations(transform, text):
    """The density in the column's own units holds 90% between the simulated 5% and 95% points."""
    likelihood = f"{transform}(y) ~ {text}"
    allowed = TRANSFORMS[transform].inverse(np.array([0.6, 0.7]))
    draws = simulated_sets(study(likelihood, {"y": allowed}), 10_000).ravel()
    levels = np.linspace(0.05, 0.95, 10)
    y = np.interp(np.linspace(0, 9, 9 * 40 + 1), range(10), np.quantile(draws, levels))
    fit = occamflow.fit(study(likelihood, {"y": y}), "m", pointwise=True)
    log_density = fit["log_likelihood"]["y"].values[0, 0]
    assert log_density.sum() == pytest.approx(fit["log_evidence"].item())
    masses = integrate.cumulative_trapezoid(np.exp(log_density), y, initial=0)[::40]
    # Five standard errors of a share of the draws, at their largest.
    assert masses == pytest.approx(levels - levels[0], abs=5 * 0.5 / np.sqrt(draws.size))
