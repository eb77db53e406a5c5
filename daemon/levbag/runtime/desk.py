"""What every turn of a leader or a scorer uses."""

from collections.abc import Callable

from levbag.codecs.decoder import Decoder
from levbag.kafka.election import Election
from levbag.kafka.reader import Record
from levbag.observability.input_drift import InputDrift
from levbag.observability.logs import Throttle
from levbag.runtime.context import Context
from levbag.runtime.topics import largest_record

AsJson = Callable[[Record], tuple[bytes, bytes | None]]  # to a value and a key


class Desk:
    """The decoders, the topics' size limits and the input drift, which outlast a turn."""

    def __init__(self, context: Context, election: Election | None = None) -> None:
        self.config = config = context.config
        self.as_json = _as_json(context, election)  # None where records are JSON already
        self.prediction_bytes = largest_record(context, config.predictions_topic)
        self.dead_letter_bytes = largest_record(context, config.dead_letter_topic)
        self.throttle = Throttle(10)
        self.drift = InputDrift()
        self.label_topics = frozenset(config.topics.labels)
        self.has_inline_labels = config.join is not None and config.join.inline
        self.decoders = dict.fromkeys(config.topics.events, Decoder(config.input).decode)
        self.decoders |= dict.fromkeys(self.label_topics, Decoder(config.label_input).decode_label)


def _as_json(context: Context, election: Election | None) -> AsJson | None:
    if context.registry is None:
        return None
    from levbag.runtime.registry_input import RegistryInput, RegistryWait

    patiently = RegistryWait(context, election)
    return RegistryInput(context.config, context.registry, patiently).as_json
