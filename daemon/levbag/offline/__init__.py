"""Work on files and generators, with no broker."""
