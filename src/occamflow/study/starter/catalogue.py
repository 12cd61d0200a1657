"""Every template by name. The command's help reads this, so the templates are imported late."""

from typing import NamedTuple

from occamflow.errors import StudyError, listing, suggestion


class Template(NamedTuple):
    """The question that a template answers, and where its code is."""

    question: str
    maker: str  # a module in `templates`, and its function from a `Chooser` to an `Outline`


TEMPLATES = {
    "t-test": Template("do two groups differ?", "means.two_samples"),
    "paired-t-test": Template("does each subject's value change?", "means.paired"),
    "one-sample-t-test": Template("does the mean differ from a value?", "means.one_sample"),
    "anova": Template("do several groups differ?", "means.anova"),
    "correlation": Template("are two columns correlated?", "relations.correlation"),
    "regression": Template("which predictors matter?", "relations.regression"),
    "polynomial": Template("how many terms does a curve need?", "relations.polynomial"),
    "dose-response": Template("is there a response, and how steep?", "kinetics.dose_response"),
    "michaelis-menten": Template("which rate law holds?", "kinetics.michaelis_menten"),
    "decay": Template("how many exponentials, or a stretched one?", "kinetics.decay"),
    "peaks": Template("how many peaks are there?", "signals.peaks"),
    "period-search": Template("how many periods are there?", "signals.period_search"),
    "survival": Template("which law do the times to an event follow?", "samples.survival"),
    "outliers": Template("is the scatter normal?", "samples.outliers"),
    "rate-change": Template("did the rate of events change?", "samples.rate_change"),
}


def template_named(text: str) -> str:
    """Return a template's full name, given its start in any case and punctuation."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    matches = [name for name in TEMPLATES if letters(name).startswith(letters(text))]
    if len(matches) != 1:
        raise StudyError(
            f"--template: there is no template '{text}'.{suggestion(text, TEMPLATES)} "
            f"The templates are {listing(TEMPLATES, most=len(TEMPLATES))}."
        )
    return matches[0]
