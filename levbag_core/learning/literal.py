"""The learner of a `Classifier` that takes arrays: its categories, and its way to the service.

Such a learner is literal: two values are one category only if Python finds them equal.
"""

import json
from functools import lru_cache
from typing import Any

from msgspec import UNSET

from levbag_core.archive import State
from levbag_core.encoding.schema import Column, Schema
from levbag_core.encoding.values import as_number, as_text, category_key
from levbag_core.encoding.vocabulary import Categories, Vocabulary, vocabulary_key
from levbag_core.evaluation.quality import Quality
from levbag_core.learning import stored
from levbag_core.model import Model
from levbag_core.retuning import retuned
from levbag_core.settings import spelled

WINDOW = 1  # A Classifier keeps no scores, and the smallest window takes no room in its file.


@lru_cache(maxsize=4096)
def category_text(value: str | float) -> str:
    """Text that the encoder takes for one category exactly when Python finds two values equal.

    A string is quoted if the encoder would trim it, or take it for a number or for missing.
    """
    if not isinstance(value, str):
        return as_text(value if isinstance(value, float) else int(value))
    is_plain = value.isprintable() and not value.startswith('"') and as_number(value) is None
    return value if is_plain and category_key(value) == value else json.dumps(value)


def class_name(label: object) -> str:
    """A label as the settings spell it, in text that can be stored as UTF-8."""
    return spelled(label).encode(errors="backslashreplace").decode()


def for_events(state: State) -> State:
    """A learner that reads values as they are in events, and keeps its categories in its memory.

    One that isn't literal does both already. Raises `ModelFull` if the categories don't fit.
    """
    parts, settings = stored.Parts.of(state), stored.settings_of(state)
    if not (schema := parts.schema).is_literal:
        return state
    reserved = stored.vocabulary_bytes(settings)
    schema.is_literal, schema.vocabulary = UNSET, schema.vocabulary.within(reserved)
    for categories in filter(None, (column.categories for column in schema.columns)):
        codes = categories.codes
        for key in [key for key in codes if key.startswith('"')]:
            text = json.loads(key).encode(errors="replace").decode()
            if (unquoted := vocabulary_key(text)) not in codes:  # Else 1 and "1" both came.
                codes[unquoted] = codes.pop(key)
    return parts._replace(model=retuned(parts.model, settings, reserved)).whole()


def from_release_0_1(state: State) -> tuple[State, dict[str, Any], list[Any]]:
    """The learner, `input` section and labels of a `Classifier` that was saved or pickled then.

    It stored a bare model, with lists of its classes and of each column's values.
    """
    labels, values = state.meta["classifier"]["classes"], state.meta["classifier"]["categories"]
    bare, values = State(state.meta["model"], state.arrays), dict(values)
    model = Model.restore(bare)
    schema = Schema(Vocabulary(0), classes=list(map(class_name, labels)), is_literal=True)
    for column in range(model.n_features):
        categories = None
        if column in values:
            categories = Categories()
            for value in values[column]:
                schema.vocabulary.admit(categories, vocabulary_key(category_text(value)))
        schema.columns.append(Column(f"x{column}", categories))
    parts = stored.Parts(bare, Quality(WINDOW).export(), schema, stored.Tally(model.learned))
    return parts.whole(), {"types": {f"x{column}": "category" for column in values}}, labels
