"""The expert `neighbors`: a vote of the nearest recent examples, for classes that come in runs."""
