"""The service with the traps installed."""

from tests.support.forked import ForkedService


class TrappedService(ForkedService):
    def __init__(self, config, folder, traps):
        super().__init__(config, folder)
        self.prepare = traps.install
        self.state_dir = self.folder / "state"

    def phase(self):
        """None while the process doesn't answer."""
        try:
            return self.status()["state"]
        except OSError:
            return None
