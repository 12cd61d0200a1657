"""Any text in any place of a study ends in a model or a StudyError, and never in another error.

The texts are sound ones that have been mistyped, any sentences of the grammar, and sentences whose
parts all make sense. Those mostly load, so they try the constructs in every combination.
"""

import copy
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import occamflow
from tests.test_properties_of_formulas import mistyped

pytestmark = pytest.mark.filterwarnings("ignore::occamflow.DataWarning")

COLUMNS = {
    "t": [0.5, 1, 2, 4, 0.5, 1.5, 3, 5],
    "y": [0.9, 0.7, 0.4, 0.2, 0.8, 0.5, 0.3, 0.1],
    "n": [3, 1, 0, 2, 5, 1, 0, 0],
    "z": [0.3, -1.2, 0.8, 0.1, -0.4, 1.5, -0.9, 0.6],
    "dose": [1, 1, 1, 1, 2, 2, 2, 2],
    "site": [*"ppppqqqq"],
    "kind": [*"rsrsrsrs"],
}
PRIORS = {"a": "normal(0, 1)", "k": "loguniform(0.1, 2)", "s": "halfnormal(1)"}


def study_of(model, **keys):
    return {"data": {"values": COLUMNS}, "models": {"m": {"priors": PRIORS} | model}, **keys}


# A sound study for each construct. Between them they put text under every key that takes a formula.
STUDIES = {
    "tables": study_of(
        {"likelihood": ["y ~ normal(a * exp(-k * t), s)", "other.n ~ poisson(k * max(other.t))"]},
        tables={"other": {"values": COLUMNS, "where": 'kind == "r" or t > 1'}},
    ),
    "define": study_of(
        {"likelihood": ["log(y) ~ normal(a - decay, s)", "is_first ~ bernoulli(logistic(y))"]},
        define={"decay": "t / life", "life": "one / k", "is_first": 'site == "p"'},
        constants={"one": "exp(0)"},
    ),
    "censored": study_of(
        {"likelihood": "y ~ censored(truncated(normal(a * k, s), 0, 9), left=t < 1, right=t > 4)"}
    ),
    "mixture": study_of(
        {
            "likelihood": "z ~ mixture(cauchy(0, 1) + repeat(K, k * normal(a, s), shared=[s]))",
            "each": {"K": "1..2"},
        }
    ),
    "events": study_of(
        {"likelihood": "t ~ events(8 * k * exponential(s) + 2 * normal(a + 2, 1), 0, 6)"}
    ),
    "hierarchy": study_of(
        {
            "likelihood": "y ~ normal(u[site] + v[site] * t + a[site, kind] + w[row], s)",
            "priors": PRIORS
            | {
                "u": "normal(dose, k)",
                "v": "normal(u[site] / 2, 1)",
                "w": "mixture(normal(0, 1) + 2 * truncated(laplace(0, k), -1, 1))",
            },
        }
    ),
    "vary": study_of(
        {
            "likelihood": "y ~ normal(a * exp(-k * t), s)",
            "vary": {"site": ["a", "k"], "kind": ["a"]},
        }
    ),
    "by": study_of({"likelihood": "y ~ normal(a * exp(-k * t), s)"}, by=["site", "kind"]),
    "subsets": study_of(
        {"likelihood": "y ~ normal(a * exp(-k * t) + subsets(columns(n, dose), kind), s)"}
    ),
    "priors_of_terms": study_of(
        {
            "likelihood": "n ~ poisson(k * exp(basis(site, prior=normal(a, 1))"
            " + subsets(t, z, prior=laplace(0, s), inclusion=beta(1, 2))))"
        }
    ),
    "gp": study_of(
        {"likelihood": "y ~ normal(a + gp(t, matern32(1, k) + oscillator(s, 3, 2), by=site), 0.1)"}
    ),
    "covariance": study_of(
        {"likelihood": "y ~ multinormal(true_anomaly(a * t, k / 3), diagonal(s**2 + dose))"}
    ),
    "ode": study_of(
        {
            "ode": {
                "time": "t",
                "start": "min(t) - 1",
                "by": "site",
                "initial": {"A": "dose", "B": "a"},
                "rates": {"A": "-k * A", "B": "k * A - where(t > 1, B, 0)"},
            },
            "likelihood": "y ~ normal(B, s)",
        }
    ),
    "log_likelihood": study_of(
        {"likelihood": "y ~ normal(a * t, s)", "log_likelihood": "-0.5 * (a - k)**2"}
    ),
    "simulate": study_of(
        {"likelihood": "y ~ normal(a * exp(-k * t), s)"},
        data={
            "simulate": {
                "rows": 8,
                "t": "linspace(0, 3)",
                "n": "mixture(point(0) + 2 * truncated(poisson(t + 1), 1, 9))",
                "y": "normal(n + gp(t, matern12(1, 2)), 0.1)",
            }
        },
    ),
}


def places_of_text(part, path=()):
    """Yield the path and the text of every string in a study, apart from its data."""
    if isinstance(part, str):
        yield path, part
    elif isinstance(part, dict | list) and part is not COLUMNS:
        for key, inner in part.items() if isinstance(part, dict) else enumerate(part):
            yield from places_of_text(inner, (*path, key))


def with_text(study, path, text, as_key=False):
    """Return a copy of the study with the text at that path, or as the last key of the path."""
    parent = changed = copy.deepcopy(study)
    for key in path[:-1]:
        parent = parent[key]
    if as_key and isinstance(parent, dict):
        parent[text] = parent.pop(path[-1])
    else:
        parent[path[-1]] = text
    return changed


def one_of_words(words):
    return st.sampled_from(words.split())


def forms(templates, *parts):
    """Return a strategy that fills one of the templates, each of which may use fewer parts."""
    return st.builds(str.format, st.sampled_from(templates), *parts)


WORDS = one_of_words(
    'a k s a k s t y n z dose site kind row u A K life other.t other.n u[site] a[row] k[kind] "p" '
    "0 1 2 -1 0.5 1e300 inf pi"
)
FORMULA_FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ["+", "-", "*", "/", "**", "%", ">", "==", "and"]),
    *(f"{function}({{}})" for function in ["exp", "log", "floor", "mean", "max", "diagonal"]),
    "where({}, {}, {})",
    "true_anomaly({}, {})",
    "a[{}]",
    "u[{}, {}]",
    "repeat(2, {})",
    "repeat({}, {}, shared=[{}])",
    "polynomial({}, {})",
    "fourier({}, 1, {})",
    "basis({}, {})",
    "basis(1, {}, range={})",
    "basis({}, prior=normal({}, {}))",
    "subsets({}, {})",
    "subsets(columns({}, {}))",
    "subsets({}, t, inclusion={})",
    "subsets({}, z, prior=normal(0, {}))",
    "gp({}, matern12({}, {}))",
    "gp(t, squared_exponential({}, {}), by={})",
    "gp(t, {})",
]
FORMULAS = st.recursive(WORDS, lambda part: forms(FORMULA_FORMS, part, part, part), max_leaves=5)
PLAIN_FORMS = [
    *(f"{name}({{}})" for name in ["normal", "poisson", "bernoulli", "point", "rayleigh"]),
    *(f"{name}({{}}, {{}})" for name in ["normal", "lognormal", "uniform", "gamma", "von_mises"]),
    *(f"{name}({{}}, {{}})" for name in ["multinormal", "negative_binomial", "categorical"]),
    *(f"{name}({{}}, {{}}, {{}})" for name in ["powerlaw", "beta_binomial", "split_normal"]),
]
WRAPPER_FORMS = [
    "truncated({0}, {2}, {3})",
    "censored({0})",
    "censored({0}, left={2}, right={3})",
    "mixture({2} * {0} + {3} * {1})",
    "mixture(repeat({2}, {3} * {0}))",
    "events({2} * {0} + {1}, -2, 6)",
    "events({0}, {2}, {3})",
]
DISTRIBUTIONS = st.recursive(
    forms(PLAIN_FORMS, FORMULAS, WORDS, WORDS),
    lambda inner: forms(WRAPPER_FORMS, inner, inner, WORDS, WORDS),
    max_leaves=3,
)
OBSERVED = one_of_words("y y y n n z site a other.n log(y) sqrt(n) logit(y) log1p(z) y[site]")
STATEMENTS = forms(["{} ~ {}"], OBSERVED, DISTRIBUTIONS)


@st.composite
def reworded(draw, text):
    """Draw the text with one of its names or numbers replaced by any phrase of the grammar."""
    word = draw(st.sampled_from(list(re.finditer(r"[\w.]+", text))))
    phrase = draw(st.one_of(WORDS, FORMULAS, DISTRIBUTIONS))
    return text[: word.start()] + phrase + text[word.end() :]


def loads(study):
    """Return whether the study loads, in which case its models must draw from their priors."""
    try:
        loaded = occamflow.load(study)
    except occamflow.StudyError:
        return False
    for model in map(loaded.model, loaded.models):
        assert set(model.prior.draw(2, np.random.default_rng(0))) >= set(model.parameters)
    return True


@pytest.mark.parametrize("name", STUDIES)
def test_the_studies_to_be_changed_are_sound(name):
    assert loads(STUDIES[name])


@pytest.mark.parametrize("name", STUDIES)
@settings(max_examples=25)
@given(st.data())
def test_a_study_with_any_text_in_one_place_loads_or_is_refused(name, data):
    places = list(places_of_text(STUDIES[name]))
    # Each place is drawn in proportion to its length, since the long formulas have more to break.
    path, text = data.draw(st.sampled_from([place for place in places for _ in place[1]]))
    changed = data.draw(st.one_of(reworded(text), mistyped([text]), FORMULAS))
    loads(with_text(STUDIES[name], path, changed))


@settings(max_examples=100)
@given(st.sampled_from(list(STUDIES.values())), st.data())
def test_a_study_with_any_name_as_a_key_loads_or_is_refused(study, data):
    path, _ = data.draw(st.sampled_from(list(places_of_text(study))))
    path = path[: data.draw(st.integers(2, 5))]
    loads(with_text(study, path, data.draw(WORDS | FORMULAS | st.text(max_size=3)), as_key=True))


@settings(max_examples=100)
@given(st.lists(STATEMENTS, min_size=1, max_size=2))
def test_any_statements_of_the_grammar_load_or_are_refused(statements):
    names = re.findall(r"\w+", " ".join(statements))
    priors = {name: PRIORS.get(name, "uniform(0, 1)") for name in [*PRIORS, "u"] if name in names}
    loads(study_of({"likelihood": statements, "priors": priors}))


@settings(max_examples=100)
@given(DISTRIBUTIONS, st.sampled_from(["w", "w[site]", "w[row]"]))
def test_any_prior_of_the_grammar_loads_or_is_refused(prior, parameter):
    likelihood = f"y ~ normal(a * exp(-k * t) + {parameter}, s)"
    loads(study_of({"likelihood": likelihood, "priors": PRIORS | {"w": prior}}))


# The sensible part of the grammar, in which every argument lies in its proper range. A prior uses
# only the parameters below it.
SENSIBLE_PRIORS = {
    "v": ["normal(0, k)", "normal(u[site], 1)", "mixture(normal(-1, 1) + normal(1, k))"],
    "u": ["normal(0, 1)", "normal(dose, s)", "student_t(4, 0, s)", "bernoulli(0.3)"],
    "w": ["normal(0, s)", "truncated(normal(a, 1), -2, inf)"],
    "h": ["gamma(2, k)", "lognormal(0, 0.5)"],
    "a": ["normal(0, 1)", "uniform(0, 2 * pi)", "discrete_uniform(0, 2)"],
    "k": ["loguniform(0.1, 2)", "modified_jeffreys(1, 3)"],
    "s": ["halfnormal(1)", "inverse_gamma(3, 1)"],
}
POSITIVE = one_of_words("s k s k dose 0.5 h[kind] s*t")
CURVES = st.recursive(
    one_of_words("a a t z 1 u[site] v[site,kind] w[row] A fading") | POSITIVE,
    lambda part: forms(
        ["{} + {}", "{} * ({})", "sin({})", "where(t > k, {}, {})", "repeat(2, a * sin({}))"],
        part,
        part,
    ),
    max_leaves=3,
)
FREE_TERMS = forms(
    ["basis(t, kind, prior=normal(0, {}))", "subsets(t, z, prior=laplace(0, k))"], POSITIVE
)
NORMAL_TERMS = forms(
    [
        "polynomial(t, 2)",
        "fourier(t, 1, 5 + k, range=2)",
        "basis(1, exp(-{} * t))",
        "subsets(t, z, site)",
        "gp(t, matern32({}, k))",
        "gp(t, squared_exponential({}, k), by=site)",
        "z * gp(t - a * dose, oscillator(1, k, 2))",
    ],
    POSITIVE,
)


def sums(terms):
    return st.lists(terms, min_size=1, max_size=2).map(" + ".join)


def wrapped(plain):
    """Return a strategy for those distributions, plain or under one or two wrappers."""
    inner = [
        "{0}",
        "truncated({0}, 0, 7)",
        "mixture({2} * {0} + {1})",
        "mixture(repeat(2, k * {0}))",
    ]
    outer = ["{}", "{}", "censored({}, left=t < 1, right=z > 1)", "truncated({}, 0, inf)"]
    return forms(outer, forms(inner, plain, plain, POSITIVE))


MEANS = sums(CURVES | FREE_TERMS)
DENSITIES = forms(
    ["normal({}, {})", "laplace({}, {})", "gumbel({}, {})", "gamma(exp({}), {})"], MEANS, POSITIVE
)
COUNTS = forms(
    ["poisson(exp({}))", "binomial(6, logistic({}))", "negative_binomial(exp({}), {})"],
    MEANS,
    POSITIVE,
)
NORMALS = forms(
    ["normal({})", "normal({}, {})", "multinormal({}, diagonal({}))"],
    sums(st.one_of(CURVES, FREE_TERMS, NORMAL_TERMS)),
    POSITIVE,
)
MEASUREMENTS = st.one_of(
    forms(["{} ~ {}"], one_of_words("y y log(y) logit(y)"), NORMALS),
    forms(["{} ~ {}"], one_of_words("y y sqrt(y)"), wrapped(DENSITIES)),
    forms(["y ~ events(8 * k * {} + uniform(0, 1), 0, 1)"], DENSITIES),
)


@st.composite
def sensible_studies(draw):
    """Draw a study that joins any constructs, with a prior for each parameter that it uses."""
    measurement, count = draw(MEASUREMENTS), draw(forms(["n ~ {}"], wrapped(COUNTS)))
    model = {"likelihood": draw(st.sampled_from([measurement, count, [measurement, count]]))}

    def uses(name):
        return re.search(rf"\b{name}\b", str(model))

    if uses("A"):
        ode = {"time": "t", "initial": {"A": 1}, "rates": {"A": "-k * A"}}
        model["ode"] = ode | draw(st.sampled_from([{}, {"by": "site", "initial": {"A": "dose"}}]))
    if uses("fading"):
        model["define"] = {"fading": "exp(-t / life)", "life": "1 / k"}
    if uses("a"):
        extras = [{}, {}, {"vary": {"site": ["a"]}}, {"log_likelihood": "-a**2"}]
        model |= draw(st.sampled_from(extras))
    model["priors"] = {}
    for name, priors in SENSIBLE_PRIORS.items():
        if uses(name):
            model["priors"][name] = draw(st.sampled_from(priors))
    return study_of(model, **draw(st.sampled_from([{}, {}, {}, {"by": "dose"}])))


@settings(max_examples=100)
@given(sensible_studies())
def test_any_combination_of_constructs_loads_or_is_refused(study):
    loads(study)
