"""S against the mixture of a study's own models: how well each could be told from the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from occamflow.arrays import Array, log_sum_exp, random_stream
from occamflow.entropy.information import EVIDENCE_ACCURACY, budget_for, simulated
from occamflow.entropy.result import SIMULATION, SUM, Weight
from occamflow.entropy.sums import outcomes, summed
from occamflow.evidence.batch import ManyEvidences
from occamflow.evidence.engine import Task
from occamflow.inference.budget import Progress
from occamflow.model.simulation import prior_values


def mixture_weight(
    index: int,
    tasks: Sequence[Task],
    shares: Array,
    accuracy: float,
    must_simulate: bool,
    progress: Progress,
) -> Weight:
    """Compute the weight of `tasks[index]` against the mixture of all tasks in these `shares`.

    It sums over all data sets if they can be listed, and otherwise averages over simulated ones.
    """
    model, log_shares = tasks[index].model, np.log(shares / shares.sum())[:, None]
    solvers = [ManyEvidences(task, progress) for task in tasks]
    if not must_simulate and (sets := outcomes(model, solvers)) is not None:
        logs, errors = map(np.array, zip(*(solve(sets) for solve in solvers), strict=True))
        if result := summed(logs[index], errors.max(0), log_sum_exp(logs + log_shares, 0)[None]):
            value, error = result
            return Weight(value, error + np.exp(logs[index]) @ errors.max(0), SUM)

    random = random_stream(tasks[index].seed, model.name, "mixture")
    solvers = [ManyEvidences(replace(task, accuracy=EVIDENCE_ACCURACY), progress) for task in tasks]
    budget = budget_for(accuracy)
    is_quick = all(solve.is_batched and 1024 * solve.cost < budget for solve in solvers)
    count, terms = 256 if is_quick else 8, np.zeros(0)
    while True:
        values = prior_values(model, count, random) | {"": np.zeros((count, 1))}
        for _, _, sets in simulated(model, values, random):
            logs = np.array([solve(sets)[0] for solve in solvers])
            ratios = log_sum_exp(logs + log_shares, 0) - logs[index]
            terms = np.append(terms, ratios[np.isfinite(ratios)])
        # Allowing for one set, of a kind too rare to have been seen, that another model wins.
        error = np.sqrt(terms.var(ddof=1) / len(terms) + (3 / len(terms)) ** 2)
        if (
            error <= (0.4 if is_quick else 0.9) * accuracy
            or sum(solve.spent for solve in solvers) > budget
        ):
            return Weight(np.array([terms.mean()]), np.array([error]), SIMULATION)
