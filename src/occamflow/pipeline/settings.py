"""The keys of config/config.yaml. Any others are left to the user's own rules."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from occamflow.errors import StudyError, located
from occamflow.study.schema import ReferenceSettings, Seed, SettingsSection, validated

_SHORT_KEY = 6  # letters; a longer key is still recognised after two slips


class FigureSettings(SettingsSection):
    """One entry under the config's `figures`."""

    study: str
    kind: str
    caption: str = ""
    curves: list[str] = Field(default=[], max_length=3)
    residuals: list[str] = Field(default=[], max_length=3)

    @property
    def options(self) -> dict[str, list[str]]:
        """The keyword arguments for the function that draws it."""
        return self.model_dump(include={"curves", "residuals"}, exclude_defaults=True)


class WorkflowSettings(SettingsSection):
    """The keys of the config that occamflow reads."""

    seed: Seed = 0
    reference: ReferenceSettings | None = None
    studies: list[str] = Field(default=[])
    figures: dict[str, FigureSettings] = Field(default={})
    results: str = "results"
    replace_results: bool = False  # of another study, where a folder holds them
    # The `occamflow` command sets these.
    occamflow_study: str | None = None  # one study, straight into Snakemake's working folder
    occamflow_directory: str = "."  # from there, the folder in which the studies are read


def settings_in(config: Mapping[str, Any]) -> WorkflowSettings:
    """Validate our keys of the config, and refuse any other that looks like one misspelt."""
    ours = WorkflowSettings.model_fields
    with located("config"):
        for key in (str(key) for key in config if key not in ours):
            if meant := next(
                (known for known in ours if _is_misspelling(key.lower(), known)), None
            ):
                raise StudyError(
                    f"{key}: unknown key. Did you mean '{meant}'? "
                    "If it is a key of your own, give it a name that is less like that."
                )
        return validated({key: config[key] for key in config if key in ours}, WorkflowSettings)


def _is_misspelling(word: str, key: str) -> bool:
    """Return whether `word` is probably a slip for `key`, and not a word of its own."""
    if word in (f"{key}s", key.replace("ies", "y")):
        return True
    if len(key) > _SHORT_KEY:
        return _slips(word, key) <= (2 if word[:2] == key[:2] else 1) and not word.endswith(key, 1)
    # A new letter, or another first one, makes another word of a short key: speed, feed.
    is_other_word = word[:1] != key[0] or (len(word) > len(key) and not set(word) <= set(key))
    return sorted(word) == sorted(key) or (_slips(word, key) <= 1 and not is_other_word)


def _slips(word: str, key: str) -> int:
    """Return Levenshtein's distance: how many letters must be added, dropped or changed."""
    row = list(range(len(key) + 1))
    for count, letter in enumerate(word, start=1):
        above, row = row, [count]
        for place, key_letter in enumerate(key):
            row.append(
                min(above[place] + (letter != key_letter), above[place + 1] + 1, row[-1] + 1)
            )
    return row[-1]
