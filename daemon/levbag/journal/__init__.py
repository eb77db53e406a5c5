"""The journal: what each transaction changed, and the state that a replica builds from it."""
