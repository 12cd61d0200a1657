"""Defines the version of the stored format, and the meaning of each stored variable."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

FORMAT_VERSION = 1
DRAWS = 4000  # posterior draws that are stored of a model

LONG_NAMES = {
    "log_evidence": "natural logarithm of the evidence",
    "log_evidence_error": "numerical standard error of log_evidence",
    "is_reliable": "false where a check of the integration failed, so log_evidence may be too low",
    "effective_sample_size": "of the weighted draws behind log_evidence; inf if there are none",
    "pareto_k": "shape of the tail of those draws' weights; -inf if there are none",
    "max_log_likelihood": "highest log likelihood within the prior's range",
    "log_occam_factor": "log_evidence minus max_log_likelihood",
    "log_bayes_factor": "log_evidence minus that of the model of highest evidence",
    "phase": "the share of a period that has passed",
    "folding_period": "the period at which the curve is folded: a posterior median, or as given",
    "term_sd": "standard deviation of the term over the rows; 1 for a column of text",
    "prior_probability": "probability of the model before the data",
    "probability": "probability of the model after the data",
    "vary_probability": "probability that the parameter differs between groups, given its family",
    "log_vary_bayes_factor": "natural logarithm of the Bayes factor for its differing",
    "parameter_count": "parameters in the likelihood, basis coefficients included",
    "bic": "Bayesian information criterion; lower is better",
    "evaluations": "points at which the likelihood was evaluated for the evidence",
    "basis_precision": "square root of rows over g, under the default prior on basis terms",
    "log_entropic_weight": "natural logarithm of the entropic prior's factor on the model",
    "log_entropic_weight_error": "numerical standard error of log_entropic_weight",
    "log_tilted_evidence": "log_evidence under the parameters' entropic prior",
    "log_tilted_evidence_error": "numerical standard error of log_tilted_evidence",
    "entropic_probability": "probability of the model after the data, under the entropic prior",
    "method": "how the evidence was computed",
    "warnings": "what needs attention; empty if nothing does",
    "information": "information gained from prior to posterior, in nats",
    "residual_sum_of_squares": "at the least-squares fit, weighted by any errors: Gull's V(M)",
    "residual_sd": "square root of residual_sum_of_squares per degree of freedom",
    "shrinkage": "posterior mean of the data's weight against the prior: Gull's k",
    "log_evidence_steepest_descents": "log_evidence by a Gaussian at the peak",
    "log_evidence_closed_form": "log_evidence in the limit of good data",
    "inclusion_rate": "posterior draws of the probability, shared by all terms, of being included",
    "included": "posterior draws of whether each term of subsets() is included",
    "inclusion_probability": "probability that the term is included, after the data",
    "inclusion_probability_error": "numerical standard error of inclusion_probability",
    "log_inclusion_bayes_factor": "natural logarithm of the term's odds after the data over before",
    "prior_inclusion_probability": "probability that any one term is included, before the data",
    "includes": "which terms each of the most probable subsets has",
    "subset_probability": "probability of the subset, after the data",
    "size_probability": "probability that so many terms are included, after the data",
    "mean": "posterior mean",
    "sd": "posterior standard deviation",
    "covariance": "posterior covariance",
    "least_squares": "least-squares estimate",
    "least_squares_covariance": "covariance of the least-squares estimate",
    "quantiles": "posterior quantiles",
    "period": "of an angle, which is summarised round the circle; 0 for any other parameter",
    "prior": "the prior as it was used",
    "fitted": "posterior mean of the curve at rows of the data",
    "error": "known standard deviation of the noise, without any jitter",
    "role": "of each column in the curve: its axis, constant within a group, or the trials",
    "group": "the labels of the group that each point is of",
    "by_group": "the group of `by` whose fit gives each point",
    "is_new_group": "true where the data lack the group, whose parameters then follow their prior",
    "limit": "-1 if the truth is at most the row's value, 1 if at least, and 0 if equal",
    "trials": "number of trials in each row",
    "law": "distribution of each component",
    "membership": "posterior probability that each row belongs to each component",
    "row_number": "as the data's file counts its rows",
    "is_curve": "whether the component depends on a column",
    "nearest_curve": "posterior mean of the curve to which each row most probably belongs",
    "grid": "values of the observed column",
    "density": "posterior mean of the density, the probability of a count, or the rate of events",
    "density_quantiles": "posterior quantiles of density",
    "component_density": "each component's part of density",
    "survival": "posterior mean of the probability of exceeding each value",
    "survival_quantiles": "posterior quantiles of survival",
    "expected_rows": "number of rows, or the posterior mean of the number of events",
    "stratum": "place of each row's group",
    "at": "values of the columns at which the curve is predicted",
}


def described(variables: Mapping[str, tuple[Any, ...]], **coordinates: Any) -> xr.Dataset:
    """Return a dataset in which every variable has a `long_name`.

    Each variable is given as (dimensions, values), and takes its long name from LONG_NAMES or from
    a third item.
    """
    named = {
        name: (dimensions, values, {"long_name": long_name[0] if long_name else LONG_NAMES[name]})
        for name, (dimensions, values, *long_name) in variables.items()
    }
    return xr.Dataset(named, coordinates)
