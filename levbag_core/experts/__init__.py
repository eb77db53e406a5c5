"""The experts that learn beside the trees in `levbag`, and the stacking that combines them all.

Each expert takes a whole batch by itself. Stacking then weighs their answers, and learns from those
that they gave when an event was served.

To add one, implement `protocol.Expert`, list it in `stack`, and give it a name and a share of the
memory in `levbag_core.presets`.
"""
