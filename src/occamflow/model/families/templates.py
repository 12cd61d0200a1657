"""Building one distribution's formulas out of those of others."""

from occamflow.model.expression import Expression, Name, substitute
from occamflow.model.families.base import Family, Template
from occamflow.model.parser import parse


def filled(template: Template, /, **meanings: Expression) -> Expression:
    """Return the template as a tree, with these names replaced."""
    return substitute(parse(template) if isinstance(template, str) else template, meanings)


class InnerFamily:
    """A distribution inside another. A suffix tells its arguments from those of other parts."""

    def __init__(self, family: Family, suffix: str) -> None:
        self.family = family
        self.arguments = tuple(name + suffix for name in family.arguments)
        self.open_ends = tuple(name + suffix for name in family.open_ends)
        self.names = tuple(map(Name, self.arguments))

    def formula(self, template: Template) -> Expression:
        """Return one of the family's formulas, with the suffix on its arguments."""
        return filled(template, **dict(zip(self.family.arguments, self.names, strict=True)))

    @property
    def requirements(self) -> list[tuple[Template, str]]:
        return [(self.formula(test), words) for test, words in self.family.requirements]

    @property
    def domain(self) -> Template:
        """The family's domain, left as text where it names no argument so that a message can quote
        it.
        """
        template = self.family.domain
        return template if isinstance(template, str) else self.formula(template)
