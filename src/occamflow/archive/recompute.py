"""Running an unpacked archive's studies with our own workflow, where they reach nothing else."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from occamflow import launch
from occamflow.archive import contents
from occamflow.archive.contents import Manifest
from occamflow.errors import StudyError, located
from occamflow.pipeline.plan import Plan, WorkflowSettings, plan_workflow
from occamflow.store.files import write_text
from occamflow.study.files import portable_names
from occamflow.study.question import Question
from occamflow.study.schema import validated
from occamflow.study.yaml_file import read_yaml


@dataclass(frozen=True)
class Recipe:
    """What an archive asks for. Nothing of its Snakefile, profiles or source is ever used."""

    config: Mapping[str, Any]
    code: list[str]  # the `functions` files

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
            config = manifest.defaults | {"study": str(member(manifest.study))}
        else:
            workflow = validated(settings(contents.CONFIG), WorkflowSettings)
            studies = workflow.studies
            config = workflow.model_dump(exclude={"study", "results"}, exclude_defaults=True)
            config["studies"] = [str(member(name)) for name in studies]

        code = []
        for name in studies:
            question, place = Question.read(member(name)), Path(name).parent
            with located(name):
                for written, inside in portable_names(question.file_names).items():
                    if Path(written) != Path(inside):
                        raise StudyError(f"it names {written}, which is outside its folder.")
                    member((place / inside).as_posix())
            if question.settings.functions:
                code.append((place / question.settings.functions).as_posix())
        return cls(config, list(dict.fromkeys(code)))

    def run(self, cores: str) -> Plan:
        """In the working folder, which must be empty, since Snakemake looks for profiles there."""
        here = Path.cwd()
        plan = plan_workflow({**self.config, "results": str(here / contents.RESULTS)}, here)
        for job in plan.jobs.values():
            paths = (path.resolve() for path in (*job.products, job.log))
            if not all(path.is_relative_to(plan.folder) for path in paths):
                raise StudyError(f"the step '{job.name}' would write outside the results.")
        write_text(json.dumps(self.config), here / contents.CONFIG)
        if launch.run_workflow(here, cores):
            raise StudyError("the workflow failed.")
        return plan
