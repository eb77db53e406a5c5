"""The part of the config that the journal and snapshots keep. It is a stored format."""

from typing import Any

import msgspec

from levbag.config.aggregates import DEFAULT_MEMORY, AggregateConfig, definitions
from levbag.config.input import InputConfig
from levbag.config.schema import CHAMPION, Config
from levbag.errors import BadUsage
from levbag_core.aggregates.aggregates import Aggregates
from levbag_core.aggregates.layout import Definition
from levbag_core.archive import State
from levbag_core.learning.learner import Learner
from levbag_core.presets import Recipe
from levbag_core.settings import Settings, parse_size, without_unset


class ModelSpec(msgspec.Struct):
    """The part of the config that decides what is learned. Never `kafka`, which holds secrets."""

    model: dict[str, Any]
    input: dict[str, Any]
    window: int
    challengers: dict[str, dict[str, Any]] = {}
    aggregates: dict[str, dict[str, Any]] = {}
    aggregates_memory: int | str = DEFAULT_MEMORY

    @classmethod
    def of(cls, config: Config) -> "ModelSpec":
        sections = config.model_dump(mode="json", include=set(cls.__struct_fields__))
        sections["model"] = without_unset(sections["model"])
        challengers = sections["challengers"].items()
        sections["challengers"] = {name: without_unset(one) for name, one in challengers}
        return cls(window=config.metrics.window, **sections)

    @property
    def settings(self) -> Settings:
        return Settings(**self.model)

    @property
    def challenger_settings(self) -> dict[str, Settings]:
        return {name: Settings(**section) for name, section in self.challengers.items()}

    @property
    def new_experts(self) -> dict[str, tuple[str, ...]]:
        """By `CHAMPION` or a challenger's name, what a new model has, unless it has only trees."""
        models = {CHAMPION: self.settings, **self.challenger_settings}
        return {name: experts for name, one in models.items() if (experts := one.recipe.experts)}

    @property
    def input_config(self) -> InputConfig:
        return InputConfig.model_validate(self.input)

    @property
    def definitions(self) -> tuple[Definition, ...]:
        return definitions({name: AggregateConfig(**one) for name, one in self.aggregates.items()})


def new_learner(
    settings: Settings,
    input: InputConfig,
    window: int | None = None,
    section: str = "model",
    recipe: Recipe | None = None,
) -> Learner:
    """Raises `BadUsage` if these settings, from that section of the config, can't be built."""
    try:
        return Learner(settings, input.declared, window, recipe=recipe)
    except ValueError as error:
        raise BadUsage(f"{section}.{error}") from error


def new_aggregates(
    definitions: tuple[Definition, ...], memory: int | str, state: State | None = None
) -> Aggregates | None:
    """None if there are no definitions. They start from what `state` has for them."""
    try:
        return Aggregates(definitions, parse_size(memory), state) if definitions else None
    except MemoryError:
        raise BadUsage(
            f"aggregates_memory: this machine can't reserve {memory}: lower it"
        ) from None
