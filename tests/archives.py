"""Making archives, and changing them as a user or an accident might."""

import hashlib
import io
import zipfile
from contextlib import redirect_stderr, redirect_stdout

from occamflow.cli import main


def command(*arguments):
    """The exit status, and all that was printed."""
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        return main(list(map(str, arguments))), printed.getvalue()


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def with_checksums(members):
    members = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in members.items()
        if name != "SHA256SUMS"
    }
    sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in members.items())
    return members | {"SHA256SUMS": "".join(sums)}
