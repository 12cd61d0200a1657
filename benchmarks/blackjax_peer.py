"""BlackJAX's nested slice sampler, in 64 bits, with the settings of its Sampling Book."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from benchmarks import problems

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

JAX = problems.array_library(jnp, jax.scipy.special)
LIVE, DELETED = 1000, 100
LAST_SHARE = -3  # the run ends when the live points hold e to this power of the evidence


def compile_run(name):
    """A run with nothing left to compile, or None if JAX lacks a function that the prior needs."""
    if name == "radiata":  # the quantiles of a gamma distribution
        return None
    transform, log_likelihood = problems.by_hand(name, JAX)
    sampler = blackjax.nss(
        logprior_fn=lambda cube: jnp.where(((cube > 0) & (cube < 1)).all(), 0.0, -jnp.inf),
        loglikelihood_fn=lambda cube: log_likelihood(transform(cube)),
        num_inner_steps=max(5, 2 * transform.size),
        num_delete=DELETED,
    )

    @jax.jit
    def start():
        key, own = jax.random.split(jax.random.key(0))
        return key, sampler.init(jax.random.uniform(own, (LIVE, transform.size)))

    @jax.jit
    def step(key, state):
        key, own = jax.random.split(key)
        state, dead = sampler.step(own, state)
        is_done = state.integrator.logZ_live - state.integrator.logZ < LAST_SHARE
        return key, state, dead.particles.loglikelihood, is_done

    def run():
        (key, state), history, is_done = start(), [], False
        while not is_done:
            key, state, dead, is_done = step(key, state)
            history.append(np.asarray(dead))
        log_evidence = np.logaddexp(float(state.integrator.logZ), float(state.integrator.logZ_live))
        return log_evidence, error_of(log_evidence, np.sort(np.concatenate(history)))

    # Two steps, in case the first changes the state's types and so needs compiling again.
    jax.block_until_ready(step(*step(*start())[:2]))
    return run


def error_of(log_evidence, log_likelihoods):
    """Skilling's error, from the information. BlackJAX's own would compile anew for each run."""
    live = -DELETED / np.log1p(-DELETED / LIVE)  # on average, as points die in batches
    weights = special.softmax(log_likelihoods - np.arange(len(log_likelihoods)) / live)
    information = weights[weights > 0] @ log_likelihoods[weights > 0] - log_evidence
    return np.sqrt(information / live)
