"""`levbag report`: what a model did on some rows, gathered in bounded memory, as one page."""
