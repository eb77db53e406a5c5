"""Which of an event's fields a model learns from, as the config's `input` section says."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Self

from levbag_core.encoding.values import FeatureType


def feature_name(path: str) -> str:
    """A field inside a record's `features` object has the same name as one beside it."""
    return path.removeprefix("features.")


def with_parents(names: Iterable[str]) -> set[str]:
    """These dotted names, and those of the objects that they are in."""
    paths = [name.split(".") for name in names]
    return {".".join(path[: length + 1]) for path in paths for length in range(len(path))}


class InputRules:
    """What follows from the section's settings. The config and a model file both hold them."""

    if TYPE_CHECKING:  # Pydantic would take these for the first fields of a subclass.
        time: str | None
        day_first: bool | None
        features: dict[str, FeatureType] | None
        types: dict[str, FeatureType]
        ignore: list[str]
        wrong_type: Literal["dead-letter", "missing"]

    @property
    def declared(self) -> dict[str, FeatureType]:
        """Types by name, with and without the `features.` of a path from the record's root."""
        types = self.features or self.types
        return {feature_name(name): kind for name, kind in types.items()} | types

    @property
    def tags(self) -> set[str]:
        """The fields whose lists and maps are one value, and not nested features."""
        return {name for name, kind in self.declared.items() if kind == "tags"}

    @property
    def ignored(self) -> set[str]:
        return {*self.ignore, *map(feature_name, self.ignore)}

    def is_feature(self, name: str) -> bool:
        """Whether `features` and `ignore` let the model learn from the field with this name."""
        is_listed = not self.features or name in self.declared
        return is_listed and self.ignored.isdisjoint(with_parents([name]))


@dataclass
class StoredInput(InputRules):
    """A model file's `input` section, for a reader that has no config."""

    id: str | None = None
    label: str | None = None
    weight: str | None = None
    time: str | None = None
    day_first: bool | None = None
    features: dict[str, FeatureType] | None = None
    types: dict[str, FeatureType] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    wrong_type: Literal["dead-letter", "missing"] = "dead-letter"

    @classmethod
    def of(cls, section: Mapping[str, Any]) -> Self:
        return cls(**{one.name: section[one.name] for one in fields(cls) if one.name in section})

    def is_feature(self, name: str) -> bool:
        has_role = name in (self.id, self.label, self.weight) and name not in self.declared
        return not has_role and super().is_feature(name)
