"""Other packages' nested samplers, at their default settings. Each gives ln Z and its error.

An entry of `PEERS` takes a problem's name and prepares a run, which alone is timed.
"""

import logging
from functools import partial

import dynesty
import nautilus
import numpy as np
import ultranest

from benchmarks import problems


def run_dynesty(transform, log_likelihood, **options):
    random = np.random.default_rng(0)
    sampler = dynesty.NestedSampler(
        log_likelihood, transform, transform.size, rstate=random, **options
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1], sampler.results.logzerr[-1]


def run_ultranest(transform, log_likelihood, vectorized=True):
    np.random.seed(0)  # noqa: NPY002 (UltraNest draws from NumPy's global generator)
    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    names = [f"p{index}" for index in range(transform.size)]
    sampler = ultranest.ReactiveNestedSampler(
        names, log_likelihood, transform, vectorized=vectorized
    )
    result = sampler.run(show_status=False, viz_callback=False)
    return result["logz"], result["logzerr"]


def run_nautilus(transform, log_likelihood, n_eff=10_000, **options):
    sampler = nautilus.Sampler(
        transform, log_likelihood, transform.size, vectorized=True, seed=0, **options
    )
    sampler.run(n_eff=n_eff)
    return sampler.log_z, sampler.n_eff**-0.5


def in_numpy(run):
    return lambda name: partial(run, *problems.by_hand(name))


def in_jax(name):
    # Imported late, so that JAX starts its threads only after the process has chosen its core.
    from benchmarks.blackjax_peer import compile_run

    return compile_run(name)


IN_NUMPY = {
    "dynesty": run_dynesty,
    "dynesty-rwalk": partial(run_dynesty, sample="rwalk"),
    "UltraNest": run_ultranest,
    "nautilus-no-networks": partial(run_nautilus, n_networks=0),
    "nautilus": run_nautilus,
}
PEERS = {label: in_numpy(run) for label, run in IN_NUMPY.items()} | {"BlackJAX": in_jax}
