"""How the calls of a study's own log likelihoods are made in a job of the workflow."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from occamflow.calling.checkpoint import checkpointed
from occamflow.calling.pool import pooled
from occamflow.evidence.user_likelihood import arrangement
from occamflow.inference.caller import Caller
from occamflow.store.layout import file_stems
from occamflow.study.user_code import UserCode


@contextmanager
def calls_in_job(cores: int, folder: Path, digest: str, code: UserCode | None) -> Iterator[None]:
    """Within this context, share a study's calls among `cores` and checkpoint them in `folder`.

    The folder is removed once the job has finished. Calls that were kept under another `digest`
    belong to an earlier version of the job, and are dropped.
    """

    @contextmanager
    def arranged(model: str, caller: Caller) -> Iterator[None]:
        path = folder / f"{digest[:16]}_{file_stems([model, model.swapcase()])[model]}"
        for kept in folder.glob("*"):
            if not kept.name.startswith(digest[:16]):
                kept.unlink()
        # Only a forked process can have a study's functions, which are loaded and not imported.
        count = cores if sys.platform == "linux" else 1
        with ExitStack() as stack:
            stack.enter_context(pooled(caller, count, code))
            stack.enter_context(checkpointed(caller, path, may_discard=True))
            yield

    token = arrangement.set(arranged)
    try:
        yield
    finally:
        arrangement.reset(token)
    shutil.rmtree(folder, ignore_errors=True)
