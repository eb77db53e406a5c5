"""Builds the manual: the generated parts of its reference, and the hook that MkDocs runs."""
