"""levbag beside its peers in one run. Each script's docstring gives its method."""
