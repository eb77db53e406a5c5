"""The leader's side of the control topic: carrying commands out, once each."""

import json
import logging
from dataclasses import asdict

import msgspec

from levbag.errors import Failure
from levbag.kafka.topics import Topic
from levbag.kafka.writer import Outgoing
from levbag.service.control import Answer, Command
from levbag.service.facts import Fact
from levbag.service.state import Champion, has_lost_waiting
from levbag.service.swaps import Swaps
from levbag.service.term import Term

_log = logging.getLogger(__name__)


class Orders:
    def __init__(self, term: Term, swaps: Swaps) -> None:
        self._state = term.state
        self._inputs = term.inputs
        self._waiting = term.waiting
        self._swaps = swaps

    def obey(self, command: Command, topics: dict[str, Topic]) -> tuple[list[Fact], Outgoing]:
        """The facts and the answer, to be committed together."""
        facts: list[Fact] = []
        try:
            answer = Answer(command.id, True, self._carry_out(command, topics, facts))
        except Failure as error:
            if facts:
                raise  # The model is swapped in memory: only a recovery can undo that.
            answer = Answer(command.id, False, str(error))
        _log.info("Answered a command", extra={"action": command.action, "answer": answer.message})
        return facts, (None, msgspec.json.encode(answer))

    def _carry_out(self, command: Command, topics: dict[str, Topic], facts: list[Fact]) -> str:
        state = self._state
        if command.action == "rollback":
            facts.append(self._swaps.roll_back(command.subject or ""))
        elif command.action == "import":
            facts.append(self._swaps.import_model(command.subject or ""))
        elif command.action == "promote":
            facts.append(self._swaps.promote(command.subject or ""))
        elif command.action == "fresh-model":
            facts.append(self._swaps.fresh_model("reset"))
        elif state.champion is None:
            facts.append(self._swaps.salvage())
        if state.cursor.sequence == 0:
            self._inputs.resume_from_group(topics)
        done = [f"Generation {state.cursor.generation} of the model is serving."] if facts else []
        if command.action in ("import", "promote", "rollback") and state.champion is not None:
            done += _about_settings(state.champion)
        if command.action == "skip-lost-input":
            skipped = self._inputs.skip_lost(topics)
            done.append(f"Skipped {'; '.join(skipped)}." if skipped else "No input was lost.")
            if has_lost_waiting(state.cursor, self._waiting):
                before, state.cursor.waiting = state.cursor.waiting, self._waiting.census()
                state.cursor.waiting_from = None
                done.append(f"{before.total - state.cursor.waiting.total} that waited are lost.")
        return " ".join(done)


def _about_settings(champion: Champion) -> list[str]:
    own, configured = asdict(champion.learner.settings), asdict(champion.blueprint.settings)
    differing = [f"{key}: {json.dumps(own[key])}" for key in own if own[key] != configured[key]]
    about = [f"It has learned {champion.learner.learned:,} labels."]
    if differing:
        about.append(f"It keeps settings that differ from `model`: {{{', '.join(differing)}}}.")
    return about
