"""NumPyro's NUTS at its default settings, in 64 bits, followed by bridge sampling."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.infer.hmc import hmc
from numpyro.infer.util import initialize_model
from scipy import linalg, special

from benchmarks import numpyro_models

numpyro.enable_x64()
jax.config.update("jax_cpu_enable_async_dispatch", False)

CHAINS, WARMUP, DRAWS = 4, 1000, 5000


def compile_run(name, table):
    """A run with nothing left to compile, which gives ln Z and its error."""
    data = {column: table[column].to_numpy() for column in table}
    keys = jax.random.split(jax.random.key(0), CHAINS)
    starts, potential, *_ = initialize_model(
        keys, getattr(numpyro_models, name), model_args=(data,)
    )
    starts = [{site: value[chain] for site, value in starts.z.items()} for chain in range(CHAINS)]
    first, unravel = ravel_pytree(starts[0])

    # The kernel that MCMC(NUTS(model)) drives. That class would compile again on each run.
    def chain(key, start):
        initial, step = hmc(potential, algo="NUTS")

        def advance(state, _):
            state = step(state)
            return state, ravel_pytree(state.z)[0]

        state = initial(start, WARMUP, rng_key=key)
        return jax.lax.scan(advance, state, length=WARMUP + DRAWS)[1][WARMUP:]

    chain = jax.jit(chain).lower(keys[0], starts[0]).compile()
    log_posterior = jax.jit(jax.vmap(lambda point: -potential(unravel(point))))
    log_posterior = log_posterior.lower(jnp.zeros((CHAINS * DRAWS // 2, len(first)))).compile()

    def run():
        draws = np.array([chain(key, start) for key, start in zip(keys, starts, strict=True)])
        halves = (np.concatenate(half) for half in np.split(draws, 2, axis=1))
        return bridge(lambda points: np.asarray(log_posterior(points)), *halves)

    return run


def bridge(log_posterior, fitting, draws):
    """Meng and Wong's (1996) estimate, with a normal proposal fitted to other draws.

    The error takes the draws to be independent, and so is a little too small.
    """
    centre, root = fitting.mean(0), np.linalg.cholesky(np.cov(fitting.T))
    log_volume = np.log(np.diag(root)).sum() + len(centre) / 2 * np.log(2 * np.pi)

    def log_ratios(points):
        scores = linalg.solve_triangular(root, (points - centre).T, lower=True)
        return log_posterior(points) + 0.5 * (scores**2).sum(0) + log_volume

    proposed = centre + np.random.default_rng(0).standard_normal(draws.shape) @ root.T
    at_draws, at_proposed = log_ratios(draws), log_ratios(proposed)
    log_evidence, change = np.median(at_draws), np.inf
    while abs(change) > 1e-8:
        above = special.expit(at_proposed - log_evidence)
        below = special.expit(log_evidence - at_draws)
        change = np.log(above.mean() / below.mean())
        log_evidence += change
    variance = sum(part.var() / part.mean() ** 2 for part in (above, below)) / len(draws)
    return log_evidence, np.sqrt(variance)
