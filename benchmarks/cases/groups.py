"""Indexed parameters, hierarchies, `vary` and `by`."""

import re
from functools import partial

import numpy as np
from scipy import special

from benchmarks.cases.case import grouped_rows, labels, models, tenfold, write_csv

# The priors of the linear hierarchies, whose effects are `u` and `v`.
MIXED_PRIORS = {
    **dict.fromkeys(["a", "b"], "normal(0, 5)"),
    **dict.fromkeys(["tau_u", "tau_v"], "halfnormal(1)"),
    "u": "normal(0, tau_u)",
    "v": "normal(0, tau_v)",
    "sigma": "loguniform(0.05, 5)",
}


def calves(count, folder):
    """Write six weighings of each calf. Its level and its gain are correlated, and herds differ."""
    random = np.random.default_rng(0)
    calf, week = grouped_rows(count, 6)
    herd = calf // 5
    level = random.normal(0, 0.8, count)
    gain = 0.15 * level + random.normal(0, 0.15, count)
    mean = 4 + random.normal(0, 0.5, count)[herd] + level[calf] + (0.6 + gain[calf]) * week
    return write_csv(
        folder / "calves.csv",
        calf=labels("C", calf),
        herd=labels("H", herd),
        week=week,
        y=random.normal(mean, 0.4),
    )


def calf_study(count, folder, likelihood, **priors):
    """Compare one line for all the calves with a model in which they differ."""
    model = {"likelihood": likelihood, "priors": priors}
    study = {
        "data": calves(count, folder),
        "models": models(pooled="y ~ normal(a + b * week, sigma)") | {"grouped": model},
    }
    return study | {"priors": priors_used(MIXED_PRIORS, study["models"])}


def priors_used(priors, study_models):
    """Return those of the priors whose names stand in the models, or in another such prior."""
    used, text = {}, str(study_models)
    while new := {k: priors[k] for k in re.findall(r"\w+", text) if k in priors and k not in used}:
        used |= new
        text = str(new)
    return used


def indexed(count, folder):
    """Give each calf a level with a fixed prior."""
    likelihood = "y ~ normal(level[calf] + b * week, sigma)"
    return calf_study(count, folder, likelihood, level="normal(4, 2)")


def hierarchy(count, folder):
    """Give each calf a level from a normal population."""
    return calf_study(count, folder, "y ~ normal(a + u[calf] + b * week, sigma)")


def correlated_effects(count, folder):
    """Give each calf a level and a gain that are correlated."""
    return calf_study(
        count,
        folder,
        "y ~ normal(a + u[calf] + (b + gain[calf]) * week, sigma)",
        gain="normal(rho * tau_v * u[calf] / tau_u, tau_v * sqrt(1 - rho**2))",
        rho="uniform(-1, 1)",
    )


def nested(count, folder):
    """Give each herd a level, and each calf one within its herd."""
    return calf_study(count, folder, "y ~ normal(a + v[herd] + u[herd, calf] + b * week, sigma)")


def robust_hierarchy(count, folder):
    """Give each calf a level from a population with heavy tails."""
    likelihood = "y ~ normal(a + level[calf] + b * week, sigma)"
    return calf_study(count, folder, likelihood, level="student_t(4, 0, tau_u)")


def logistic_hierarchy(count, folder):
    """Ask whether nests differ in how many of their eight eggs hatch."""
    random = np.random.default_rng(0)
    nest, _ = grouped_rows(count, 8)
    mass = random.normal(0, 1, len(nest))
    chance = special.expit(0.5 + 0.7 * mass + random.normal(0, 1, count)[nest])
    file = write_csv(
        folder / "eggs.csv", nest=labels("N", nest), mass=mass, y=random.binomial(1, chance)
    )
    study_models = models(
        pooled="y ~ bernoulli(logistic(a + b * mass))",
        nests="y ~ bernoulli(logistic(a + b * mass + u[nest]))",
    )
    return {"data": file, "priors": priors_used(MIXED_PRIORS, study_models), "models": study_models}


def poisson_slopes(count, folder):
    """Ask whether ponds differ in their counts of newts, and in the trend of those too."""
    random = np.random.default_rng(0)
    pond, visit = grouped_rows(count, 6)
    year = (visit - 2.5) / 2.5
    level, trend = random.normal([[1.5], [-0.2]], [[0.6], [0.3]], (2, count))[:, pond]
    newts = random.poisson(np.exp(level + trend * year))
    file = write_csv(folder / "ponds.csv", pond=labels("P", pond), year=year, y=newts)
    study_models = models(
        levels="y ~ poisson(exp(a + u[pond] + b * year))",
        trends="y ~ poisson(exp(a + u[pond] + (b + v[pond]) * year))",
    )
    return {"data": file, "priors": priors_used(MIXED_PRIORS, study_models), "models": study_models}


def nonlinear_hierarchy(count, folder):
    """Ask whether batteries differ in the rate at which they fade."""
    random = np.random.default_rng(0)
    cell, t = grouped_rows(count, 6)
    charge = random.normal(3 * np.exp(-random.lognormal(-1.5, 0.3, count)[cell] * t), 0.1)
    study_models = models(
        alike="y ~ normal(a * exp(-exp(b) * t), sigma)",
        differing="y ~ normal(a * exp(-exp(b + u[cell]) * t), sigma)",
    )
    file = write_csv(folder / "cells.csv", cell=labels("B", cell), t=t, y=charge)
    return {"data": file, "priors": priors_used(MIXED_PRIORS, study_models), "models": study_models}


def tastings(judges, folder):
    """Write each judge's scores of 8 among 15 wines, and whether each was a pass."""
    random = np.random.default_rng(0)
    judge, _ = grouped_rows(judges, 8)
    wine = np.concatenate([random.choice(15, 8, replace=False) for _ in range(judges)])
    score = random.normal(random.normal(0, 0.7, judges)[judge] + random.normal(0, 1, 15)[wine], 1)
    return write_csv(
        folder / "wines.csv",
        judge=labels("J", judge),
        wine=labels("W", wine),
        score=score,
        passed=(score > 0).astype(int),
    )


def crossed(template, judges, folder):
    """Ask whether judges differ, beside the wines that they taste."""
    study_models = models(
        wines=template.format("a + v[wine]"), both=template.format("a + v[wine] + u[judge]")
    )
    priors = priors_used(MIXED_PRIORS, study_models)
    return {"data": tastings(judges, folder), "priors": priors, "models": study_models}


def paired_contests(players, folder):
    """Ask whether players differ in skill, from ten games for each."""
    random = np.random.default_rng(0)
    white = random.integers(players, size=10 * players)
    black = (white + random.integers(1, players, len(white))) % players
    skill = random.normal(0, 1, players)
    won = random.binomial(1, special.expit(0.2 + skill[white] - skill[black]))
    file = write_csv(
        folder / "games.csv", white=labels("P", white), black=labels("P", black), won=won
    )
    study_models = models(
        luck="won ~ bernoulli(logistic(a))",
        skill="won ~ bernoulli(logistic(a + u[white] - u[black]))",
    )
    return {"data": file, "priors": priors_used(MIXED_PRIORS, study_models), "models": study_models}


def errors_in_x(curve, rows, folder):
    """Ask whether y follows a curve of the true x, which is measured with an error."""
    measured = "x ~ normal(x_true[row], 0.3)"
    return {
        "data": {
            "simulate": {
                "rows": rows,
                "truth": "normal(1, 1)",
                "x": "normal(truth, 0.3)",
                "y": f"normal(0.5 + 1.2 * {curve.format('truth')}, 0.25)",
            }
        },
        "priors": {
            **dict.fromkeys(["a", "b", "centre"], "normal(0, 3)"),
            **dict.fromkeys(["s", "spread"], "loguniform(0.05, 5)"),
            "x_true": "normal(centre, spread)",
        },
        "models": models(
            unrelated=[measured, "y ~ normal(a, s)"],
            related=[measured, f"y ~ normal(a + b * {curve.format('x_true[row]')}, s)"],
        ),
    }


def dose_responses(strains, folder):
    """Write twelve doses for each strain. The strains differ only in the dose of half effect."""
    random = np.random.default_rng(0)
    strain, step = grouped_rows(strains, 12)
    dose = 0.05 * 1.8**step
    growth = random.normal(2 / (1 + dose / random.lognormal(0, 0.6, strains)[strain]), 0.08)
    return {
        "data": write_csv(folder / "doses.csv", strain=labels("S", strain), dose=dose, y=growth),
        "priors": {"top": "normal(2, 1)", "half": "lognormal(0, 1)", "s": "loguniform(0.01, 1)"},
        "models": models(inhibited="y ~ normal(top / (1 + dose / half), s)"),
    }


def vary(strains, folder):
    """Ask which parameters of a dose response differ between the strains."""
    study = dose_responses(strains, folder)
    study["models"]["inhibited"]["vary"] = {"strain": ["top", "half"]}
    return study


def by(strains, folder):
    """Ask of each strain apart whether the dose inhibits it."""
    study = dose_responses(strains, folder) | {"by": "strain"}
    study["models"] |= models(resistant="y ~ normal(top, s)")
    return study


CASES = {
    "indexed": tenfold(indexed, "groups", 100),
    "hierarchy": tenfold(hierarchy, "groups", 100),
    "correlated_effects": tenfold(correlated_effects, "groups", 50),
    "nested": tenfold(nested, "groups", 50),
    "robust_hierarchy": tenfold(robust_hierarchy, "groups", 20),
    "logistic_hierarchy": tenfold(logistic_hierarchy, "groups", 30),
    "poisson_slopes": tenfold(poisson_slopes, "groups", 15),
    "nonlinear_hierarchy": tenfold(nonlinear_hierarchy, "groups", 15),
    "crossed": tenfold(partial(crossed, "score ~ normal({}, sigma)"), "groups", 30),
    "crossed_logistic": tenfold(partial(crossed, "passed ~ bernoulli(logistic({}))"), "groups", 10),
    "paired_contests": tenfold(paired_contests, "groups", 8),
    "errors_in_x": tenfold(partial(errors_in_x, "{}"), "rows", 100),
    "errors_in_x_curved": tenfold(partial(errors_in_x, "tanh({})"), "rows", 20),
    "vary": tenfold(vary, "groups", 3),
    "by": tenfold(by, "groups", 20),
}
