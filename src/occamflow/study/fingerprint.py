"""One short text that changes whenever a study's results could."""

import hashlib
from functools import cache
from pathlib import Path

from occamflow.study.files import reading
from occamflow.study.study import Question

_PACKAGE = Path(__file__).parents[1]


def fingerprint_of(question: Question, seed: int) -> str:
    digest = hashlib.sha256(
        f"{_code_digest()} {question.name} {seed} {question.settings!r}".encode()
    )
    # A missing file is reported when it is read, along with its key.
    for path in filter(Path.is_file, question.files):
        with question.blamed(), reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


@cache
def _code_digest() -> str:
    files = sorted(
        path for suffix in ("py", "md", "html") for path in _PACKAGE.rglob(f"*.{suffix}")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
