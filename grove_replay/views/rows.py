"""A trace's spans as the tree and the page list them: in order, labelled and added up."""

from collections.abc import Callable

from msgspec import Struct

from grove_replay.model import Trace, Value
from grove_replay.views.labels import Label, label_of
from grove_replay.views.outline import Node, outline, with_ancestors
from grove_replay.views.turns import Charge, charge_of

Price = Callable[[Charge], float | None]


class Spent(Struct, gc=False):
    read: int = 0
    written: int = 0
    cost: float = 0.0
    unpriced: bool = False


class Row(Struct, gc=False):
    node: Node
    facts: dict[str, Value]
    label: Label
    charge: Charge | None
    spent: Spent  # a reply's own; for an agent or a turn, that of everything under it


def rows_of(trace: Trace, price: Price | None = None, *, counts: bool = True) -> list[Row]:
    rows = []
    for node in outline(trace.spans):
        facts = node.span.attributes
        spent, charge = Spent(), charge_of(node.span, facts)
        if charge:
            cost = price(charge) if price else 0.0
            spent = Spent(charge.read, charge.output, cost or 0.0, cost is None)
        rows.append(Row(node, facts, label_of(node, facts), charge, spent))
    if not trace.ready:
        rows[0].label.notes = ["open"]
    if not counts:
        rows[0].label.notes.append("(not counted)")
    totals = [Spent() for _ in rows]
    for row, total in zip(reversed(rows), reversed(totals), strict=True):
        _add(total, row.spent)
        if row.node.parent >= 0:
            _add(totals[row.node.parent], total)
        if row.label.kind in ("turn", "agent"):
            row.spent = total
    return rows


def narrowed(rows: list[Row], depth: int | None, only_errors: bool) -> list[Row]:
    """The rows down to a depth, and only those on the way to a failure if that is asked for."""
    wanted = (not only_errors or bool(row.label.failure) for row in rows)
    kept = with_ancestors([row.node for row in rows], wanted)
    return [
        row
        for row, keep in zip(rows, kept, strict=True)
        if keep and (depth is None or row.node.depth <= depth)
    ]


def _add(total: Spent, part: Spent) -> None:
    total.read += part.read
    total.written += part.written
    total.cost += part.cost
    total.unpriced |= part.unpriced
