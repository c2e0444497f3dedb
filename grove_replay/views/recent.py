"""Finds the sessions that were active last, without reading all the others."""

import os
import re
from contextlib import suppress

from grove_replay.transcripts.families import Family, head_of
from grove_replay.transcripts.harness import Transcript
from grove_replay.views.ledger import Ledger, Progress, by_session, name_of
from grove_replay.views.turns import Turn

# More than the last span of an archive takes, at the default text limit.
_TAIL = 2**16
_END_TIME = re.compile(rb'"endTimeUnixNano":\s*"?(\d{1,19})')


def latest_sessions(
    families: list[Family], count: int, ledger: Ledger, progress: Progress
) -> list[list[Turn]]:
    # A copied folder has lost its files' times, so the sessions that began last are read too.
    rankings = [sorted(families, key=guess, reverse=True) for guess in (_last_written, _last_begun)]
    taken, reach = set[str](), count
    while True:
        chosen = {family.key: family for ranking in rankings for family in ranking[:reach]}
        ledger.tally([family for key, family in chosen.items() if key not in taken], progress)
        taken |= chosen.keys()
        turns = ledger.turns()
        # Some files hold no turn. The first ranking must give enough sessions by itself.
        leading = {name_of(session) for family in rankings[0][:reach] for session in family.sessions}
        if reach >= len(families) or len(leading & {turn.session for turn in turns}) >= count:
            return by_session(turns)[:count]
        reach += max(reach // 2, 1)


def _last_written(family: Family) -> int:
    transcripts = [file.modified for session in family.sessions for file in session.files]
    return max(transcripts or map(_last_archived, family.files()))


def _last_begun(family: Family) -> int:
    return max(head_of(file).started for file in family.files())


def _last_archived(file: Transcript) -> int:
    """An archive's own time says only when the backfill ran."""
    with suppress(OSError), open(file.path, "rb") as lines:
        lines.seek(-min(file.size, _TAIL), os.SEEK_END)
        return max(map(int, _END_TIME.findall(lines.read())), default=file.modified)
    return file.modified
