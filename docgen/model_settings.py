"""The table of the model's settings, from `Settings`."""

from dataclasses import Field, fields
from enum import Enum
from typing import Any

from docgen.markdown import code, one_of, prose, table
from levbag_core.presets import EXPERTS, PRESETS
from levbag_core.settings import CHOICES, RANGES, Settings, is_used

_TYPE_NAMES: dict[object, str] = {bool | None: "boolean", str | None: "string", int | str: "size"}


def parts() -> dict[str, str]:
    rows = [
        (code(setting.name), _type_name(setting), _default(setting), _description(setting))
        for setting in fields(Settings)
    ]
    return {"settings": table(("Key", "Type", "Default", "Description"), rows)}


def _type_name(setting: Field[Any]) -> str:
    match name := setting.name:
        case "learner":
            return "[a learner's name](../explanation/learners.md)"
        case "experts":
            return f"`all`, or a list of {one_of(EXPERTS)}"
        case "class_weights":
            return f"map of class to {_number(name)}"
    if name in CHOICES:
        return one_of(CHOICES[name])
    return _number(name) if name in RANGES else _TYPE_NAMES[setting.type]


def _number(name: str) -> str:
    low, high = RANGES[name]
    if isinstance(low, int):
        return f"integer, {low:,} to {high:,}"
    return f"number, {low:g} to {high:g}"


def _default(setting: Field[Any]) -> str:
    """The default learner's value, or a booster's for the settings that only boosters take."""
    learner = "levbag" if is_used(setting.name, "levbag") else "regularized-boosting"
    value = getattr(Settings(learner=learner).recipe, setting.name, setting.default)
    if value is None:
        return ""
    return code(value.name.lower() if isinstance(value, Enum) else value)


def _description(setting: Field[Any]) -> str:
    text = prose(setting.metadata["description"])
    users = [learner for learner in PRESETS if is_used(setting.name, learner)]
    others = [learner for learner in PRESETS if learner not in users]
    if not others:
        return text
    if len(users) < len(others):
        return f"{text} Only for {one_of(users)}."
    return f"{text} Not for {one_of(others)}."
