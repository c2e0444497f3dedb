"""Adds turns up: in all, or by day, project, model, session, agent or tool."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from functools import lru_cache
from math import ceil, fsum
from operator import attrgetter
from typing import Any

from msgspec import Struct

from grove_replay.model import SECOND
from grove_replay.views.turns import Charge, Turn, Work

Name = Callable[[str], str]
UNKNOWN = "(unknown)"
# Every time zone's midnight falls on a quarter of an hour.
_QUARTER = 900


class Tokens(Struct):
    input: int
    output: int
    cache_read: int
    cache_creation: int

    def all(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_creation


class Figures(Struct, kw_only=True):
    """A ratio or a duration is None where there is nothing to take it of."""

    key: str
    turns: int
    open_turns: int
    replies: int
    tokens: Tokens
    cache_hit_rate: float | None
    cost: float | None  # of the models that have a price; None if none has
    unpriced_tokens: int
    unpriced_models: list[str]
    sub_agent_token_share: float | None
    sub_agent_cost: float | None
    tool_calls: int
    tool_failures: int
    tool_seconds: float
    tool_seconds_median: float | None
    tool_seconds_p95: float | None


class _Pile(Struct):
    turns: dict[str, bool] = {}  # whether each is open
    works: list[Work] = []


def total(turns: Iterable[Turn], name: Name) -> Figures:
    """`name` masks a name. A turn that does not count is left out."""
    counting = [turn for turn in turns if turn.counts]
    works = [work for turn in counting for work in turn.works]
    return _figures("total", _Pile({turn.trace_id: turn.is_open for turn in counting}, works), name)


def grouped(turns: Iterable[Turn], by: str, name: Name) -> list[Figures]:
    """Days are in order, and other rows start with the largest."""
    piles: defaultdict[str, _Pile] = defaultdict(_Pile)
    for turn in filter(attrgetter("counts"), turns):
        own = {"day": _day(turn.start), "project": turn.project, "session": turn.session}.get(by)
        parts = [part for work in turn.works for part in _parts(by, turn, own, work)]
        for key, work in parts:
            piles[key].works.append(work)
        # A turn is on the day that it began, but in the row of every model, agent and tool that it used.
        for key in [key for key, _ in parts] if own is None else [own]:
            piles[key].turns[turn.trace_id] = turn.is_open
    shown = str if by in ("day", "session") else name
    rows = [_figures(shown(key) if key else UNKNOWN, pile, name) for key, pile in piles.items()]
    rows.sort(key=lambda row: row.key)
    if by != "day":
        rows.sort(key=lambda row: (row.cost or 0, row.tokens.all(), row.tool_calls), reverse=True)
    return rows


def _parts(by: str, turn: Turn, own: str | None, work: Work) -> Iterable[tuple[str, Work]]:
    """The work split among its rows. No tokens are a tool's."""
    if by == "agent":
        return [(work.agent, work)] if work.charges or work.calls else []
    if own is not None and (by != "day" or own == _day(turn.end)):
        return [(own, work)]
    key: Callable[[Any], str] = (lambda item: _day(item.time)) if by == "day" else attrgetter(by)
    parts: defaultdict[str, Work] = defaultdict(lambda: Work(work.agent, work.is_sub_agent))
    for charge, cost in zip(work.charges, work.costs, strict=True) if by != "tool" else ():
        part = parts[key(charge)]
        part.charges.append(charge)
        part.costs.append(cost)
    for call in work.calls:
        parts[key(call)].calls.append(call)
    return parts.items()


def _day(time: int) -> str:
    return _day_of_quarter(time // (_QUARTER * SECOND))


@lru_cache(maxsize=256)
def _day_of_quarter(quarter: int) -> str:
    return date.fromtimestamp(quarter * _QUARTER).isoformat()


def _figures(key: str, pile: _Pile, name: Name) -> Figures:
    whole, delegated = _joined(pile.works), _joined([work for work in pile.works if work.is_sub_agent])
    tokens = _tokens(whole.charges)
    unpriced = [charge for charge, cost in zip(whole.charges, whole.costs, strict=True) if cost is None]
    durations = sorted([call.duration for call in whole.calls if call.duration is not None])
    return Figures(
        key=key,
        turns=len(pile.turns),
        open_turns=sum(pile.turns.values()),
        replies=len(whole.charges),
        tokens=tokens,
        cache_hit_rate=_ratio(tokens.cache_read, tokens.all() - tokens.output),
        cost=_sum(whole.costs),
        unpriced_tokens=_tokens(unpriced).all(),
        unpriced_models=sorted({name(charge.model) or UNKNOWN for charge in unpriced}),
        sub_agent_token_share=_ratio(_tokens(delegated.charges).all(), tokens.all()),
        sub_agent_cost=_sum(delegated.costs),
        tool_calls=len(whole.calls),
        tool_failures=sum([call.failed for call in whole.calls]),
        tool_seconds=round(sum(durations) / SECOND, 3),
        tool_seconds_median=_percentile(durations, 0.5),
        tool_seconds_p95=_percentile(durations, 0.95),
    )


def _joined(works: list[Work]) -> Work:
    joined = Work("", False)
    for work in works:
        joined.charges += work.charges
        joined.costs += work.costs
        joined.calls += work.calls
    return joined


def _tokens(charges: list[Charge]) -> Tokens:
    return Tokens(
        sum([charge.input for charge in charges]),
        sum([charge.output for charge in charges]),
        sum([charge.cache_read for charge in charges]),
        sum([charge.cache_write for charge in charges]),
    )


def _sum(costs: list[float | None]) -> float | None:
    known = fsum(filter(None, costs))
    return None if not known and None in costs else round(known, 9)


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None


def _percentile(ordered: list[int], fraction: float) -> float | None:
    """By nearest rank, so it is a duration that some call really had."""
    return round(ordered[ceil(fraction * len(ordered)) - 1] / SECOND, 3) if ordered else None
