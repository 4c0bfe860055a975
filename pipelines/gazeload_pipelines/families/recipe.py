"""A recipe is a family with one trial's choices."""

from collections.abc import Sequence
from dataclasses import dataclass

from gazeload_pipelines.families.family import Choices, Family, Params


@dataclass(frozen=True)
class Recipe:
    family: Family
    choices: Choices

    @classmethod
    def default(cls, family: Family) -> "Recipe":
        return cls(family, family.default_choices())

    @classmethod
    def from_description(cls, description: Params, families: Sequence[Family]) -> "Recipe":
        family = next(family for family in families if family.name == description["model"])
        return cls(family, Choices(*(description[name] for name in Choices._fields)))

    def describe(self) -> Params:
        return {"model": self.family.name, **self.choices._asdict()}
