"""The sampler that bilby finds through its entry point: `run_sampler(..., sampler="occamflow")`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from bilby.core.sampler.base_sampler import NestedSampler
from bilby.core.utils import logger

from occamflow.calling.forms import by_transform
from occamflow.calling.integration import evidence_of
from occamflow.errors import StudyError
from occamflow.store.variables import DRAWS


class Occamflow(NestedSampler):  # type: ignore[misc]
    """The evidence and posterior by occamflow. Another sampler's settings are ignored.

    accuracy: the standard error to reach in ln Z.
    seed: for the sampling, by default 0.
    resume: whether to go on from the calls of a run that was killed.
    pool: anything with a `map`, in place of bilby's `npool` processes.
    """

    sampler_name = "occamflow"
    sampling_seed_key = "seed"
    default_kwargs: ClassVar = {"accuracy": 0.05, "seed": 0, "resume": True, "pool": None}

    def _translate_kwargs(self, kwargs: dict[str, Any]) -> Mapping[str, Any]:
        """Accept the other names that bilby's samplers have for `npool`."""
        for key in kwargs.keys() & self.npool_equiv_kwargs:
            self._npool = kwargs.pop(key)
        return super()._translate_kwargs(kwargs)

    def _time_likelihood(self, n_evaluations: int = 100) -> float:
        return np.nan  # those calls would serve only a line of the log

    @classmethod
    def get_expected_outputs(cls, outdir: str, label: str) -> tuple[list[str], list[str]]:
        """Return the files and the folders that a run writes: just its checkpoint."""
        return [str(Path(outdir, f"{label}_occamflow.calls"))], []

    def run_sampler(self) -> Any:
        """Integrate, resuming from any checkpoint, and fill in bilby's result."""
        checkpoint = Path(self.get_expected_outputs(self.outdir, self.label)[0][0])
        if not self.kwargs["resume"]:
            checkpoint.unlink(missing_ok=True)
        names = self.search_parameter_keys
        form = by_transform(self.log_likelihood, self.prior_transform, self.ndim, names, False)
        # bilby saves the settings with the result, and a pool cannot be saved.
        pool, self.kwargs["pool"] = self.kwargs["pool"] or self.npool, None
        evidence, calls = evidence_of(
            form, self.kwargs["accuracy"], self.kwargs["seed"], pool, checkpoint
        )
        checkpoint.unlink()
        for warning in evidence.warnings:
            logger.warning(warning)
        if evidence.draw is None:
            raise StudyError("the likelihood was zero at every point tried.")
        values, log_likelihood = evidence.draw(DRAWS)
        result = self.result
        result.samples = np.hstack([values[name] for name in names])
        result.log_likelihood_evaluations = log_likelihood
        result.log_evidence, result.log_evidence_err = evidence.log_evidence, evidence.error
        result.information_gain = max(log_likelihood.mean() - evidence.log_evidence, 0.0)
        result.num_likelihood_evaluations = calls
        result.meta_data["occamflow"] = {
            "is_reliable": evidence.diagnostics.is_reliable,
            "effective_sample_size": evidence.diagnostics.effective_sample_size,
            "warnings": list(evidence.warnings),
        }
        return result
