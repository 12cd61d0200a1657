"""Running a `functions` file, and finding out which modules and files it uses.

The modules that lie beside it are loaded for this study alone, from their source. An ordinary
import would let two studies' `calib.py` take each other's place, and could reuse stale bytecode.
"""

import builtins
import hashlib
import os
import site
import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, resolve_name, source_from_cache
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

_OWNER = "__occamflow_code__"  # a global of each module that is loaded here
_SYSTEM_FOLDERS = (
    *("/dev", "/etc", "/lib", "/proc", "/run", "/sys"),
    *(f"{root}/{folder}" for root in ("/usr", sys.prefix) for folder in ("bin", "lib", "share")),
)
# Compiled libraries open these without Python's knowing, so they are found by their names.
_OPENED_UNSEEN = {".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".parquet", ".feather", ".arrow"}
_LOADING = threading.RLock()  # a file may change sys.path while it loads


class Uses(NamedTuple):
    """What a study's functions depend on, besides their own file."""

    files: Mapping[Path, str]  # the SHA-256 of each, as it was when it was first read
    imports: Sequence[str]  # the installed packages, by their top-level names


class UserCode:
    """A study's `functions` file, with the record of what it imports, reads and writes.

    Imports are seen through a private `__import__`, and opened files through an audit hook.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.normpath(path.absolute()))
        self._name = f"occamflow_functions_{hashlib.sha256(bytes(self.path)).hexdigest()[:16]}"
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._folders = [str(self.path.parent)]
        self._path_before: list[str] | None = None  # sys.path, while the file loads
        self._modules: dict[str, ModuleType] = {}
        self._imports: set[str] = set()
        self._read: dict[Path, str] = {}
        self._written: set[Path] = set()
        self.needs_working_folder = False  # whether it has read a file by a relative path

    def run(self, source: bytes) -> ModuleType:
        """Execute the file, and return it as a module.

        Folders that it adds to sys.path are searched for its imports alone.
        """
        _watch_for_opened_files()
        module = ModuleType(self._name)
        with _LOADING:
            self._path_before = list(sys.path)
            try:
                self._execute(module, self.path, source)
            finally:
                self._folders = self._search_folders()
                sys.path[:], self._path_before = self._path_before, None
        return module

    @property
    def files(self) -> dict[Path, str]:
        """The SHA-256 of each file read so far. One that the code also writes is no input."""
        left_out = {self.path, *self._written}
        return {path: digest for path, digest in sorted(self._read.items()) if path not in left_out}

    @cached_property
    def uses(self) -> Uses:
        """The files and packages used, frozen when first asked for.

        What a result records then cannot depend on the order of jobs.
        """
        return Uses(self.files, sorted(self._imports))

    def note(self, path: str | Path, is_written: bool = False) -> None:
        """Count a file among the inputs, unless it belongs to a library or to the system."""
        is_relative = not Path(path).is_absolute()
        path = Path(os.path.normpath(Path(path).absolute()))
        if is_written:
            self._written.add(path)
        elif path not in self._read:
            with suppress(OSError):  # the code itself is about to be told
                if self._is_the_users(path):
                    self._read[path] = file_digest(path)
                    self.needs_working_folder |= is_relative

    def _is_the_users(self, path: Path) -> bool:
        """Return whether the file is an input of the user's, and not a library's or system's."""
        folder = self.path.parent
        if any(map(path.is_relative_to, _library_folders())) or not path.is_file():
            return False
        if path.is_relative_to(folder):
            return True
        # Hidden files elsewhere are caches, settings and keys, which must stay out of archives.
        is_hidden = any(part.startswith(".") for part in set(path.parts) - set(folder.parts))
        return not is_hidden and not any(map(path.is_relative_to, _SYSTEM_FOLDERS))

    def _execute(self, module: ModuleType, path: Path, source: bytes) -> None:
        """Run the source in the module, and note the files that compiled libraries may open."""
        vars(module).update({"__file__": str(path), "__builtins__": self._builtins, _OWNER: self})
        sys.modules[module.__name__] = module  # dataclasses and pickle look for it there
        compiled = compile(source, path, "exec")
        exec(compiled, vars(module))
        for value in (*_constants(compiled), *vars(module).values()):
            if isinstance(value, str | Path) and Path(value).suffix.lower() in _OPENED_UNSEEN:
                self.note(path.parent / value)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Stand in for `__import__`: load the user's own modules here, and others as usual."""
        if level:
            name = resolve_name("." * level + name, (globals or {}).get("__package__"))
            name = name.removeprefix(f"{self._name}.")
        top = name.partition(".")[0]
        if top in self._imports or top in sys.builtin_module_names or not self._neighbour(top):
            self._imports.add(top)
            return builtins.__import__(name, None, None, fromlist or ())
        if not (module := self._neighbour(name)):
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        for item in fromlist or ():
            for inner in getattr(module, "__all__", ()) if item == "*" else [item]:
                if not hasattr(module, inner):
                    self._neighbour(f"{name}.{inner}")
        return module if fromlist else self._modules[top]

    def _neighbour(self, name: str) -> ModuleType | None:
        """Return the user's own module of this name, loading it if need be, or else None."""
        if name in self._modules:
            return self._modules[name]
        package, _, last = name.rpartition(".")
        parent = self._neighbour(package) if package else None
        folders = getattr(parent, "__path__", []) if package else self._search_folders()
        PathFinder.invalidate_caches()  # the file may be newer than the last look at its folder
        spec = PathFinder.find_spec(last, folders)
        if spec is None or spec.origin == str(self.path):
            return None
        # As in Python, a folder with no __init__.py does not hide an installed package.
        if spec.origin is None and not package and _is_installed(name):
            return None
        module = self._load(name, spec)
        if parent:
            setattr(parent, last, module)
        return module

    def _load(self, name: str, spec: ModuleSpec) -> ModuleType:
        """Load one of the user's modules or packages, under a name private to this study."""
        if spec.origin:
            self.note(spec.origin)
        if spec.origin and spec.loader and not spec.origin.endswith(".py"):  # compiled
            module = self._modules[name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
        module = self._modules[name] = ModuleType(f"{self._name}.{name}")
        module.__package__ = module.__name__.rpartition(".")[0]
        if spec.submodule_search_locations is not None:
            module.__path__ = list(spec.submodule_search_locations)
            module.__package__ = module.__name__
        if spec.origin:
            try:
                self._execute(module, Path(spec.origin), Path(spec.origin).read_bytes())
            except BaseException:
                del self._modules[name]
                raise
        return module

    def _search_folders(self) -> list[str]:
        """Return where the user's modules may lie: folders added to sys.path, then the file's."""
        added = Counter(sys.path) - Counter(self._path_before or sys.path)
        return list(
            dict.fromkeys([*(str(Path(folder).absolute()) for folder in added), *self._folders])
        )


def file_digest(path: Path) -> str:
    """Return the file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_installed(name: str) -> bool:
    spec = sys.modules[name].__spec__ if name in sys.modules else find_spec(name)
    return bool(spec and spec.origin)


def _constants(code: CodeType) -> list[object]:
    """Return the literals in compiled code, including those in its functions."""
    inner = (
        _constants(constant) if isinstance(constant, CodeType) else [constant]
        for constant in code.co_consts
    )
    return [value for values in inner for value in values]


@cache
def _library_folders() -> list[Path]:
    """Return the folders of the standard library, of occamflow and of installed packages."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return [Path(os.__file__).parent, Path(__file__).parents[1], *map(Path, folders)]


@cache
def _watch_for_opened_files() -> None:
    """Install the audit hook, once. Python cannot remove it, so it only ever observes."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Note a file that is being opened, if a study's own code is among the callers."""
    if event not in ("open", "sqlite3.connect", "ctypes.dlopen"):
        return
    if not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    path, is_importing = os.fsdecode(arguments[0]), False
    frame: FrameType | None = sys._getframe().f_back
    while frame and _OWNER not in frame.f_globals:
        if frame.f_globals is globals():  # a digest, or the import of a library
            return
        is_importing |= frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    if frame is None:
        return
    code: UserCode = frame.f_globals[_OWNER]
    if is_importing:  # by importlib's own functions, or by a library
        with suppress(ValueError):
            path = source_from_cache(path)
        if not Path(path).is_relative_to(code.path.parent):
            return
    flags = arguments[2] if event == "open" else 0
    is_written = bool(flags & (os.O_WRONLY | os.O_APPEND | os.O_CREAT))
    if not (is_importing and is_written):
        code.note(path, is_written)
