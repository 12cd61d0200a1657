"""Unpacking a stranger's zip, within one folder and a bound, and checking its checksums."""

import hashlib
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from occamflow import limits
from occamflow.archive.contents import CHECKSUMS, check_name
from occamflow.errors import StudyError

# What file managers leave behind when a folder is zipped again.
_LITTER = {"__MACOSX", ".DS_Store", "Thumbs.db"}
_BLOCK = 2**20
_DAMAGED = "damaged"
_LONGEST_LINE = 500


def is_bomb(unpacked: int, packed: int) -> bool:
    """Return whether a zip of `packed` bytes unpacks to suspiciously many."""
    return unpacked > limits.ARCHIVE_FREE_BYTES + limits.ARCHIVE_RATIO * packed


def unpack(path: Path, folder: Path) -> dict[str, str]:
    """Unpack the zip into `folder`, and return the SHA-256 of each file by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive)
            size = sum(info.file_size for info in members.values())
            if is_bomb(size, path.stat().st_size):
                raise StudyError(f"it would unpack to {size:,} bytes, far more than its own size.")
            if size > shutil.disk_usage(folder).free / 2:
                raise StudyError(f"it needs {2 * size:,} bytes. Set TMPDIR to a folder with room.")
            return {name: _extract(archive, info, folder / name) for name, info in members.items()}
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        raise StudyError("this is not a whole zip file. Fetch it again.") from None
    except OSError as error:
        raise StudyError(f"cannot unpack it: {error.strerror}.") from None


def checksum_faults(digests: Mapping[str, str], folder: Path) -> Iterator[tuple[str, str]]:
    """Yield each file that does not match SHA256SUMS, with the reason."""
    if (folder / CHECKSUMS).stat().st_size > _LONGEST_LINE * limits.ARCHIVE_FILES:
        raise StudyError(f"{CHECKSUMS} is too long.")
    text = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace")
    listed = {name: digest for digest, name in re.findall(r"(?m)^(\w{64}) [ *](.+)$", text)}
    for name in sorted({*listed, *digests} - {CHECKSUMS}):
        if name not in digests:
            yield name, f"listed in {CHECKSUMS}, but missing"
        elif name not in listed:
            yield name, f"not listed in {CHECKSUMS}"
        elif listed[name] != digests[name]:
            yield name, "does not have its checksum: it changed after it was archived"


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the zip's files by name, refusing any that is unsafe to extract."""
    infos = [info for info in archive.infolist() if not info.filename.endswith("/")]
    if len(infos) > limits.ARCHIVE_FILES:
        raise StudyError(f"an archive may hold at most {limits.ARCHIVE_FILES:,} files.")
    infos = [info for info in infos if not _LITTER & set(info.filename.split("/"))]
    # It may have been zipped again inside a folder.
    sums = [info.filename for info in infos if PurePosixPath(info.filename).name == CHECKSUMS]
    if not sums:
        raise StudyError(f"it has no {CHECKSUMS}, so `occamflow archive` did not make it.")
    top = min(sums, key=len).removesuffix(CHECKSUMS)
    members: dict[str, zipfile.ZipInfo] = {}
    for info in infos:
        name = info.filename.removeprefix(top)
        check_name(info.filename)
        if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG):
            raise StudyError(f"{name} is a link or a device. An archive holds only plain files.")
        # zipfile bounds what it decompresses at a time only for these.
        if (
            info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            or info.flag_bits & 1
        ):
            raise StudyError(f"{name} is encrypted, or packed by another method than deflate.")
        if members.setdefault(name, info) is not info:
            raise StudyError(f"{name} is in it twice.")
    return members


def _extract(archive: zipfile.ZipFile, info: zipfile.ZipInfo, path: Path) -> str:
    """Write one file and return its SHA-256. zipfile reads no more than its declared size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with path.open("xb") as target:
        try:
            with archive.open(info) as source:
                while block := source.read(_BLOCK):
                    digest.update(block)
                    target.write(block)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            return _DAMAGED
    return digest.hexdigest()
