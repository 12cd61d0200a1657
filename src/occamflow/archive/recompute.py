"""Running an unpacked archive's studies with our own workflow, on the archive's files alone."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occamflow import launch
from occamflow.archive import contents
from occamflow.archive.contents import Manifest, check_name
from occamflow.errors import StudyError, located
from occamflow.pipeline.plan import Plan, plan_workflow
from occamflow.pipeline.settings import WorkflowSettings
from occamflow.study.files import portable_names
from occamflow.study.question import Question
from occamflow.study.schema import validated
from occamflow.study.yaml_file import read_yaml


@dataclass(frozen=True)
class Recipe:
    """What an archive asks for. Nothing of its Snakefile, profiles or source is ever used."""

    config: Mapping[str, Any]
    code: list[str]  # the `functions` files, and the modules that they may import

    @classmethod
    def read(cls, folder: Path, names: Collection[str]) -> "Recipe":
        """Read what the archive in `folder` asks for.

        Its studies may name only files in `names`.
        """

        def member(name: str) -> Path:
            if name not in names:
                raise StudyError(f"{name} is not in the archive.")
            return folder / name

        def settings(name: str) -> dict[str, Any]:
            path = member(name)
            with located(name):
                if not isinstance(raw := read_yaml(path), dict):
                    raise StudyError("this must be a set of keys.")
            return raw

        raw = settings(contents.MANIFEST)
        if raw.get("format_version") != contents.FORMAT_VERSION:
            raise StudyError("a newer occamflow made it. Upgrade to verify it.")
        manifest = validated(raw, Manifest)
        if manifest.study:
            studies = [manifest.study]
            directory = member(manifest.study).parent
            if manifest.directory:
                check_name(manifest.directory)
                directory = folder / manifest.directory
            if not directory.is_dir():
                raise StudyError(f"{manifest.directory} is not in the archive.")
            config = manifest.defaults | {"occamflow_study": str(member(manifest.study))}
        else:
            workflow = validated(settings(contents.CONFIG), WorkflowSettings)
            studies, directory = workflow.studies, folder
            config = workflow.model_dump(
                include={"seed", "reference", "figures"}, exclude_defaults=True
            )
            config["studies"] = [str(member(name)) for name in studies]

        code = [file for name in studies if (file := _check_study(name, member))]
        if code:
            ours = (f"{contents.PACKAGE}/", "workflow/")
            code += sorted(
                file for file in names if file.endswith(".py") and not file.startswith(ours)
            )
        return cls(config | {"occamflow_directory": str(directory)}, list(dict.fromkeys(code)))

    def run(self, workdir: Path, cores: str) -> Plan:
        """Run the studies in `workdir`, which must be empty, and return the finished plan."""
        return launch.run_quietly(plan_workflow(self.config, workdir), workdir, ["--cores", cores])


def _check_study(name: str, member: Callable[[str], Path]) -> str | None:
    """Refuse a study that names a file outside the archive, and return its `functions` file.

    `member` gives the path of a name in the archive, and raises StudyError for any other.
    """
    question, place = Question.read(member(name)), Path(name).parent
    with located(name):
        for written, inside in portable_names(question.file_names).items():
            if Path(written) != Path(inside):
                raise StudyError(f"it names {written}, which is outside its folder.")
        for inside in question.files:
            member((place / inside).as_posix())
    functions = question.settings.functions
    return (place / functions).as_posix() if functions else None


def redraw(plan: Plan, workdir: Path, cores: str) -> None:
    """Make the missing figures and pages from the numbers now on file, as far as possible."""
    rules = {job.rule for job in plan.jobs if not all(map(Path.exists, job.outputs))}
    arguments = ["--cores", cores, "--keep-going", "--allowed-rules", "all", *sorted(rules)]
    with suppress(StudyError):
        launch.run_quietly(plan, workdir, arguments)
