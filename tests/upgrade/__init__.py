"""The upgrade from the release, and the list of public names. See docs/how-to/upgrading.md."""
