"""How a fault that is on sees the traffic."""

from workbench.scenario.event import Event


class Watcher:
    """The probes call these while the watcher is in their list, which is empty for most of a run."""

    would_block_replay = False

    def offered(self, event: Event, is_repeat: bool) -> None:
        """A send is about to begin."""

    def failed(self, event: Event) -> None:
        """A send ended without a confirmation."""

    def arrived(self, event: Event) -> None:
        """The transport delivered an event."""

    def emptied(self) -> None:
        """The monitor let go of the last event that it had kept."""

    def blocks_replay(self) -> bool:
        return False
