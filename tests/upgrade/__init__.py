"""The upgrade from the released commit, and the list of public names. See docs/upgrading.md."""
