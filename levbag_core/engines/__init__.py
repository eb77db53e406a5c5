"""The engines: the kinds of learner that a `Model` can run, each in a package of its own.

`hoeffding` and `gradient` are the engines. The modules beside them are common to all engines:
`preprocess` encodes rows, `postprocess` turns votes into answers, and `shared` holds their state.

An engine takes a batch in runs of a few dozen rows. A run ends at or before a sync point, which
comes after every 32nd example trained on. Only there may the state that all trees read change.

To add a learner, write a package here with a class that implements `protocol.Engine`, choose it in
`factory`, and give it a name in `levbag_core.presets` and its memory in `levbag_core.budget`.
"""
