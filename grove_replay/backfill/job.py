"""What one run is asked to do, and which turns that selects."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from grove_replay.model import FOREVER


class Job(Struct, kw_only=True):
    now: int
    session: str | None = None  # a path, an id or the start of an id
    paths: Sequence[Path] = ()
    since: int = 0
    until: int = FOREVER
    projects: Sequence[str] = ()
    include_open: bool = False
    retry_refused: bool = False
    dry_run: bool = False
    jobs: int | None = None
    repairs: dict[str, str] | None = None  # send only these traces, each less the span ids given

    @property
    def is_unrestricted(self) -> bool:
        """Whether it covers everything from its start on, which later runs then keep complete."""
        narrowed = self.session is not None or self.paths or self.projects or self.repairs is not None
        return not narrowed and self.until == FOREVER

    @property
    def waits_its_turn(self) -> bool:
        """A plain backfill can leave the work to the next one. These may have no next one."""
        return self.session is not None or self.include_open or self.repairs is not None


class Window(Struct, frozen=True):
    since: int
    until: int
    floor: int  # unsent turns are owed from here on, which is before `since` if runs were missed

    def shows(self, start: int, end: int) -> bool:
        return end >= self.since and start <= self.until

    def owes(self, start: int, end: int) -> bool:
        return end >= self.floor and start <= self.until
