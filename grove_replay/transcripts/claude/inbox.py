"""Follows Claude Code's message queue, whose records often do not say which message left it."""

from collections import deque

# Far more than ever wait at once. What a killed process left in the queue ages out.
_KEPT = 1000


class Inbox:
    """`taken` has what a running turn took in and no other record shows, as in 2.1.76 and before."""

    def __init__(self) -> None:
        self.taken: list[tuple[int, str]] = []
        self._count = 0
        self._last_dequeued = ""
        # A person's words overtake reports and commands.
        self._urgent: deque[tuple[int, str]] = deque(maxlen=_KEPT)
        self._patient: deque[tuple[int, str]] = deque(maxlen=_KEPT)

    def enqueue(self, text: str) -> None:
        self._count += 1
        waits = text.startswith(("<task-notification>", "/"))
        (self._patient if waits else self._urgent).append((self._count, text))

    def dequeue(self) -> None:
        """A message leaves to open a turn, so a `user` record will show it."""
        if queue := self._urgent or self._patient:
            self._last_dequeued = queue.popleft()[1]

    def remove(self, text: str, *, into_run: bool) -> None:
        """A turn takes all that is urgent at once, so the newest is surely among it and no leftover."""
        queue = self._urgent or self._patient
        if text:
            entry = self._discard(text) or (self._count, text)
        elif queue:
            entry = queue.pop()
        else:
            return
        if into_run:
            self.taken.append(entry)

    def clear(self) -> None:
        self._urgent.clear()
        self._patient.clear()

    def shown(self, text: str) -> None:
        """A `user` record has this text. Some versions write one without a `dequeue`."""
        if text != self._last_dequeued:
            self._discard(text)
        self._last_dequeued = ""

    def drain(self) -> list[str]:
        taken, self.taken = self.taken, []
        return [text for _, text in sorted(taken)]

    def _discard(self, text: str) -> tuple[int, str] | None:
        for queue in (self._urgent, self._patient):
            for entry in queue:
                if entry[1] == text:
                    queue.remove(entry)
                    return entry
        return None
