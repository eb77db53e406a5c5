"""What every turn of a leader or a scorer uses."""

from collections.abc import Callable

from levbag.codecs.decoder import Decoder
from levbag.config.schema import Config
from levbag.kafka.reader import Record
from levbag.observability.input_drift import InputDrift
from levbag.observability.logs import Throttle

AsJson = Callable[[Record], tuple[bytes, bytes | None]]  # to a value and a key


class Desk:
    """The decoders, the topics' size limits and the input drift, which outlast a turn."""

    def __init__(
        self, config: Config, largest_record: Callable[[str], int], as_json: AsJson | None
    ) -> None:
        self.config = config
        self.as_json = as_json  # None where records are JSON already
        self.prediction_bytes = largest_record(config.predictions_topic)
        self.dead_letter_bytes = largest_record(config.dead_letter_topic)
        self.throttle = Throttle(10)
        self.drift = InputDrift()
        self.label_topics = frozenset(config.topics.labels)
        self.has_inline_labels = config.join is not None and config.join.inline
        self.decoders = dict.fromkeys(config.topics.events, Decoder(config.input).decode)
        self.decoders |= dict.fromkeys(self.label_topics, Decoder(config.label_input).decode_label)
