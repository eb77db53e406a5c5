"""`levbag tune`: a search for settings on a stream's first part, judged on the rest."""
