"""Writing a zip whose bytes depend only on its contents."""

import hashlib
import io
import stat
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from occamflow.archive.contents import CHECKSUMS, Members, check_name
from occamflow.archive.crate import Fingerprint
from occamflow.archive.unpacking import is_bomb
from occamflow.errors import StudyError
from occamflow.study.files import reading

_MARK = b"occamflow archive"
_BLOCK = 2**20
_UNIX = 3  # the zip format's code for the system that the permissions belong to


def fingerprint_of(source: bytes | Path) -> Fingerprint:
    if isinstance(source, bytes):
        return Fingerprint(hashlib.sha256(source).hexdigest(), len(source))
    with reading(source), source.open("rb") as file:
        return Fingerprint(hashlib.file_digest(file, "sha256").hexdigest(), file.tell())


def refuse_to_overwrite(path: Path) -> None:
    """Raise StudyError if the path holds anything but an earlier archive."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as earlier:
        if earlier.comment == _MARK:
            return
    if path.exists():
        raise StudyError(f"{path} exists, and occamflow did not write it. Choose another --out.")


def write_zip(members: Members, fingerprints: Mapping[str, Fingerprint], path: Path) -> None:
    """Write the members and their SHA256SUMS. A file that has changed meanwhile stops it.

    A zip that compresses so well that `unpack` would refuse it is written uncompressed.
    """
    for name in members:
        check_name(name)
    sums = "".join(f"{fingerprints[name].sha256}  {name}\n" for name in sorted(members)).encode()
    members, fingerprints = (
        members | {CHECKSUMS: sums},
        {**fingerprints, CHECKSUMS: fingerprint_of(sums)},
    )
    _write(members, fingerprints, path, zipfile.ZIP_DEFLATED)
    if is_bomb(sum(fingerprint.size for fingerprint in fingerprints.values()), path.stat().st_size):
        _write(members, fingerprints, path, zipfile.ZIP_STORED)


def _write(
    members: Members, fingerprints: Mapping[str, Fingerprint], path: Path, method: int
) -> None:
    """Write the zip with fixed dates and permissions, checking each file's checksum."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = _MARK
        for name, source in sorted(members.items()):
            info = zipfile.ZipInfo(name)  # dated 1980, the first date that a zip can hold
            info.compress_type, info.file_size = method, fingerprints[name].size
            info.create_system, info.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            digest = hashlib.sha256()
            opened = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
            with opened, archive.open(info, "w") as target:
                while block := opened.read(_BLOCK):
                    digest.update(block)
                    target.write(block)
            if digest.hexdigest() != fingerprints[name].sha256:
                raise StudyError(f"{name} changed while it was being archived. Try again.")
