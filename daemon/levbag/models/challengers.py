"""Which challengers there are after a change of config, and what each has learned."""

import logging
from collections.abc import Mapping

from levbag.config.schema import FORMER
from levbag.models.challenger import learner_of, new_challenger
from levbag.models.spec import ModelSpec, new_learner
from levbag_core.archive import State
from levbag_core.learning import stored
from levbag_core.model import ModelFull
from levbag_core.presets import Recipe
from levbag_core.retuning import fixed_changes
from levbag_core.settings import Settings

_log = logging.getLogger(__name__)


def empty_challengers(
    spec: ModelSpec, since: int, recipes: Mapping[str, Recipe] = {}
) -> dict[str, State]:
    """All of its challengers, empty. Raises `BadUsage` for one that can't be built."""
    learners = {name: _empty(name, spec, recipes.get(name)) for name in spec.challengers}
    return {name: new_challenger(learner, since) for name, learner in learners.items()}


def reconciled(
    present: Mapping[str, State], applied: ModelSpec, wanted: ModelSpec, since: int
) -> dict[str, State]:
    """An entry that hasn't changed is left as it is, so a promoted challenger doesn't return."""
    before, after = applied.challenger_settings, wanted.challenger_settings
    challengers_after = {}
    for name, settings in after.items():
        if before.get(name) != settings:
            learned = _carried_over(name, present[name], settings) if name in present else None
            challengers_after[name] = new_challenger(learned or _empty(name, wanted), since)
        elif name in present:
            challengers_after[name] = present[name]
    # It lives on the budget of a promoted challenger, which any such change may have taken away.
    if FORMER in present and (applied.settings, before) == (wanted.settings, after):
        challengers_after[FORMER] = present[FORMER]
    return challengers_after


def _carried_over(name: str, challenger: State, settings: Settings) -> State | None:
    learned = learner_of(challenger)
    if fixed := fixed_changes(stored.settings_of(learned), settings):
        cause = f"{', '.join(fixed)} changed"
    else:
        try:
            return stored.with_settings(learned, settings)
        except ModelFull as error:
            cause = str(error)
    _log.warning("A challenger starts again, empty", extra={"challenger": name, "cause": cause})
    return None


def _empty(name: str, spec: ModelSpec, recipe: Recipe | None = None) -> State:
    settings, section = spec.challenger_settings[name], f"challengers.{name}"
    return new_learner(settings, spec.input_config, spec.window, section, recipe).export()
