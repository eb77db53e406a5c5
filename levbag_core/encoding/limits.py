"""How much one record, or one model, may hold. docs/reference/events.md states the same figures."""

RECORD_BYTES = 4 * 1024 * 1024
KEY_BYTES = 64 * 1024
NESTING = 16
FEATURES = 4096
CLASSES = 1024
CATEGORIES = 65_536  # per feature
NAME_LENGTH = 512  # of a feature, in characters; of a class, in bytes of JSON
ID_LENGTH = 1024
WEIGHT = 1e12
REASONS = 8  # in one prediction
