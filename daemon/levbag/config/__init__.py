"""The config file: its models, which are the one source of the reference, and its loading."""
