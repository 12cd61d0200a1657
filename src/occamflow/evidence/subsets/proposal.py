"""The independence proposal: a distribution fitted to posterior states, with a known density."""

import numpy as np

from occamflow.arrays import Array, Random, log_sum_exp
from occamflow.evidence.subsets.space import States, SubsetSpace
from occamflow.inference.problem import log_standard_normal

_PRIOR_SHARE = 0.02  # of the draws, so that no region is lost for good
_BOLD_SHARE = 0.18  # of the draws stray further, and reach terms that help only together
# About how many terms in a draw may go against all the states, in a usual and in a bold draw.
_STRAYS, _BOLD_STRAYS = 0.2, 3.0
_SIZE_RATIO = 4.0  # subsets whose sizes differ by more than this are described apart
_LEAST_SHARE = 0.01  # of the states, for a class of sizes to be described at all
_LEAST_CORRELATION = (0.08, 0.25)  # of a link between terms, where the chains are good and poor
_MOST_PARENTS = 12
_RIDGE = 0.01  # beside the variance of a term's being in, so that rare terms get no wild slopes


class Conditionals:
    """A distribution over subsets, as each term's probability given the terms before it.

    That probability is linear in how many of them are in, and in the few that go with it most. This
    form is exact for terms that exclude each other, and for the beta-binomial prior.
    """

    def __init__(self, subsets: Array, strays: float = _STRAYS) -> None:
        """Fit the probabilities by ridge regression. Margins keep each away from 0 and 1."""
        count, terms = subsets.shape
        means = subsets.mean(0)
        centred = (subsets - means).astype(np.float32)
        covariance = (centred.T @ centred).astype(float) / count
        ridge = 10 / count  # so that it takes ten states to make a rule
        links = _links(covariance, ridge)
        self._margins = np.maximum(strays / (terms + 20), 0.1 * means * (1 - means))
        self._rules = []
        for term in range(terms):
            parents = np.argsort(-links[term, :term])[:_MOST_PARENTS]
            parents = parents[links[term, parents] > 0]
            features = np.vstack([np.ones(term), parents[:, None] == np.arange(term)])
            products = features @ covariance[:term, :term] @ features.T
            products += ridge * np.eye(len(features))
            slopes = np.linalg.solve(products, features @ covariance[:term, term])
            self._rules.append((means[term] - slopes @ features @ means[:term], parents, slopes))

    def draw(self, count: int, random: Random) -> Array:
        by_term = np.empty((len(self._rules), count), dtype=bool)
        size = np.zeros(count)
        for term, is_in in enumerate(by_term):
            np.less(random.random(count), self._probability(term, by_term, size), out=is_in)
            size += is_in
        return by_term.T

    def log_density(self, subsets: Array) -> Array:
        by_term = np.ascontiguousarray(subsets.T)
        size, logs = np.zeros((2, len(subsets)))
        for term, is_in in enumerate(by_term):
            logs += np.log(np.abs(self._probability(term, by_term, size) - ~is_in))
            size += is_in
        return logs

    def _probability(self, term: int, by_term: Array, size: Array) -> Array:
        """Return the probability that `term` is in, given the `size` of the subset before it."""
        constant, parents, slopes = self._rules[term]
        probability = constant + slopes[0] * size
        if len(parents):
            probability += slopes[1:] @ by_term[parents]
        margin = self._margins[term]
        return probability.clip(margin, 1 - margin, out=probability)


def _links(covariance: Array, ridge: float) -> Array:
    """Return the terms' partial correlations given the size, or zero where they may be noise."""
    with_size = covariance.sum(0)
    partial = covariance - np.outer(with_size, with_size) / (with_size.sum() + ridge)
    sds = np.sqrt(np.abs(np.diagonal(partial)) + ridge)
    links = np.abs(partial) / sds / sds[:, None]
    # Most pairs have no link, so the median measures the noise. Four sds are six medians.
    least = np.clip(6 * np.median(links), *_LEAST_CORRELATION)
    return np.where(links > least, links, 0)


class SubsetProposal:
    """A defensive mixture over subsets, and a Gaussian whose centre moves with the subset."""

    def __init__(self, space: SubsetSpace, states: States) -> None:
        self.space = space
        subsets = states.subsets
        classes = np.log1p(subsets.sum(1)) // np.log(_SIZE_RATIO)
        names, counts = np.unique(classes, return_counts=True)
        is_described = counts > _LEAST_SHARE * len(subsets)
        self._parts = [Conditionals(subsets[classes == name]) for name in names[is_described]]
        self._parts.append(Conditionals(subsets, _BOLD_STRAYS))
        shares = counts[is_described] / counts[is_described].sum()
        self._shares = np.append(
            (1 - _BOLD_SHARE - _PRIOR_SHARE) * shares, [_BOLD_SHARE, _PRIOR_SHARE]
        )
        self.inclusion = subsets.mean(0)

        learnt = states.points[:, : space.learnt]
        centred, self._mean = subsets - self.inclusion, learnt.mean(0)
        products = centred.T @ centred + _RIDGE * len(subsets) * np.eye(space.terms)
        self._slopes = np.linalg.solve(products, centred.T @ learnt)
        rest = learnt - self._centres(subsets)
        covariance = rest.T @ rest / len(rest)
        # Many axes have more correlations than the states can tell, so they are shrunk.
        doubt = space.learnt / (space.learnt + len(rest) / 50)
        covariance += doubt * (np.diag(np.diagonal(covariance)) - covariance)
        self._root = np.linalg.cholesky(covariance + 1e-24 * np.eye(space.learnt), upper=True)
        self._inverse = np.linalg.inv(self._root)

    def draw(self, count: int, random: Random) -> tuple[Array, Array]:
        """Draw `count` independent subsets, and a point for each."""
        space, (*counts, from_prior) = self.space, random.multinomial(count, self._shares)
        drawn = [
            part.draw(number, random) for part, number in zip(self._parts, counts, strict=True)
        ]
        sizes = random.choice(space.terms + 1, from_prior, p=space.size_probability)
        drawn.append(subsets_of_sizes(sizes, space.terms, random))
        subsets = np.concatenate(drawn)[random.permutation(count)]
        return subsets, self.points(subsets, random.standard_normal((count, space.dimensions)))

    def log_density(self, subsets: Array, points: Array) -> Array:
        logs = [part.log_density(subsets) for part in self._parts]
        logs.append(self.space.log_prior[np.count_nonzero(subsets, axis=1)])
        total = log_sum_exp(np.array(logs) + np.log(self._shares)[:, None], axis=0)
        total += log_standard_normal(self.deviates(subsets, points))
        return total - np.log(np.diagonal(self._root)).sum()

    def deviates(self, subsets: Array, points: Array) -> Array:
        """Return the points in coordinates where this distribution is a standard normal."""
        deviates, learnt = points.copy(), self.space.learnt
        if learnt:
            deviates[:, :learnt] = (points[:, :learnt] - self._centres(subsets)) @ self._inverse
        return deviates

    def points(self, subsets: Array, deviates: Array) -> Array:
        """Return the points that have these deviates: the inverse of `deviates`."""
        points, learnt = deviates.copy(), self.space.learnt
        if learnt:
            points[:, :learnt] = self._centres(subsets) + deviates[:, :learnt] @ self._root
        return points

    def _centres(self, subsets: Array) -> Array:
        return self._mean + (subsets - self.inclusion) @ self._slopes


def subsets_of_sizes(sizes: Array, terms: int, random: Random) -> Array:
    """Draw one subset of each of these sizes, with all terms equally likely."""
    return random.permuted(np.arange(terms) < sizes[:, None], axis=1)
