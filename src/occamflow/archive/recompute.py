"""Running an unpacked archive's studies with our own workflow, where they reach nothing else."""

from collections.abc import Collection, Mapping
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
        """Only files among `names`, which lie in `folder`, may be named."""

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

        code = []
        for name in studies:
            question, place = Question.read(member(name)), Path(name).parent
            with located(name):
                for written, inside in portable_names(question.file_names).items():
                    if Path(written) != Path(inside):
                        raise StudyError(f"it names {written}, which is outside its folder.")
                for inside in question.files:
                    member((place / inside).as_posix())
            if question.settings.functions:
                code.append((place / question.settings.functions).as_posix())
        if code:
            ours = (f"{contents.PACKAGE}/", "workflow/")
            code += sorted(own for own in names if own.endswith(".py") and not own.startswith(ours))
        return cls(config | {"occamflow_directory": str(directory)}, list(dict.fromkeys(code)))

    def run(self, workdir: Path, cores: str) -> Plan:
        """`workdir` must be empty."""
        return launch.run_quietly(plan_workflow(self.config, workdir), workdir, ["--cores", cores])


def redraw(plan: Plan, workdir: Path, cores: str) -> None:
    """Make the missing figures and pages from the numbers as they now stand, as far as can be."""
    rules = {job.rule for job in plan.jobs if not all(map(Path.exists, job.outputs))}
    arguments = ["--cores", cores, "--keep-going", "--allowed-rules", "all", *sorted(rules)]
    with suppress(StudyError):
        launch.run_quietly(plan, workdir, arguments)
