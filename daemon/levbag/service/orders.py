"""The leader's side of the control topic: carrying commands out, once each."""

import copy
import json
import logging
from dataclasses import asdict

import msgspec

from levbag.errors import Failure
from levbag.kafka.topics import Topic
from levbag.kafka.writer import Outgoing
from levbag.service.context import Context
from levbag.service.control import Answer, Command
from levbag.service.facts import Fact, TopicCursor, Unread
from levbag.service.share import partitions_of
from levbag.service.state import Champion, has_lost_waiting
from levbag.service.swaps import Swaps
from levbag.service.term import Term
from levbag.service.unread_labels import end_offsets
from levbag.service.waiting_room import WaitingRoom

_log = logging.getLogger(__name__)


class Orders:
    """Turns an operator's command into facts for the journal, and an answer."""

    def __init__(self, context: Context, term: Term, swaps: Swaps, room: WaitingRoom) -> None:
        self._context = context
        self._room = room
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
        state, about_labels = self._state, ""
        if command.action in ("rollback", "rollback-and-drop-labels"):
            about_labels = self._roll_back(command, topics, facts)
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
        if command.action == "skip-lost-input":
            done += self._skip_lost(topics)
        elif command.action != "fresh-model" and state.champion is not None:
            done += _about_settings(state.champion)
        return " ".join([*done, about_labels]).strip()

    def _roll_back(self, command: Command, topics: dict[str, Topic], facts: list[Fact]) -> str:
        """Returns what there is to say of the labels that wait."""
        config, ends = self._context.config, None
        if command.action == "rollback-and-drop-labels":  # First, as it may be refused.
            partitions = partitions_of([*config.input_topics, config.handover_topic], topics)
            ends = end_offsets(self._context.topics, partitions)
        facts.append(self._swaps.roll_back(command.subject or ""))
        assert self._state.champion is not None
        pupil = self._state.champion.pupil
        if ends is None:
            changes, said = self._room.about_labels(pupil)
        else:
            changes, said = self._room.drop_labels(command.labels_since, ends, pupil)
        facts += changes
        return said

    def _skip_lost(self, topics: dict[str, Topic]) -> list[str]:
        cursor = self._state.cursor
        before = copy.deepcopy(cursor.inputs)
        skipped = self._inputs.skip_lost(topics)
        if cursor.unread is not None:
            _forget_rewritten(cursor.unread, before, cursor.inputs)
        done = [f"Skipped {'; '.join(skipped)}." if skipped else "No input was lost."]
        if has_lost_waiting(cursor, self._waiting):
            waited, cursor.waiting = cursor.waiting, self._waiting.census()
            cursor.waiting_from = None
            cursor.sweep.start_again()
            done.append(f"{waited.total - cursor.waiting.total} that waited are lost.")
        return done


def _forget_rewritten(
    unread: Unread, before: dict[str, TopicCursor], after: dict[str, TopicCursor]
) -> None:
    """Where a log was cut short or made anew, the same offsets will hold other labels."""
    for name in unread.ends.keys() & before.keys():
        for number, offset in before[name].offsets.items():
            if after[name].offsets.get(number, -1) < offset:
                unread.ends[name].pop(number, None)


def _about_settings(champion: Champion) -> list[str]:
    own, configured = asdict(champion.learner.settings), asdict(champion.blueprint.settings)
    differing = [f"{key}: {json.dumps(own[key])}" for key in own if own[key] != configured[key]]
    about = [f"It has learned {champion.learner.learned:,} labels."]
    if differing:
        about.append(f"It keeps settings that differ from `model`: {{{', '.join(differing)}}}.")
    return about
