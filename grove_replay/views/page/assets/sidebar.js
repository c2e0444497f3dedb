// The sessions, with the turns of the one that is open.

let sidebarEntries = new Map();

function drawSidebar() {
  sidebarEntries = new Map([[undefined, entry("a.home", "#overview", el("b", "Overview"))]]);
  for (const session of sessions) {
    if (session !== place.session && !passes(session)) continue;
    sidebarEntries.set(session, sessionEntry(session));
    for (const turn of session === place.session ? turnsOf(session).filter(passes) : []) {
      sidebarEntries.set(turn, turnEntry(turn));
    }
  }
  fill(byId("sidebar"), [...sidebarEntries.values()]);
  markSidebar();
}

function markSidebar() {
  byId("sidebar").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const current = sidebarEntries.get(place.span?.turn) ?? sidebarEntries.get(place.session);
  having(current, { ariaCurrent: "true" }).scrollIntoView({ block: "nearest" });
}

function entry(spec, href, ...lines) {
  return having(el(spec, ...lines), { href });
}

function matchCount(holder) {
  return filter.counts.has(holder) && el("span.badge.count", whole(filter.counts.get(holder)));
}

function sessionEntry(session) {
  return entry(
    `a.session${session.hasSpans ? "" : ".bare"}`,
    address(session),
    el("div.line", el("b.clip", session.project || session.harness), matchCount(session), el("span.quiet", costOf(session.total))),
    el("div.clip", session.prompt || session.shortId),
    el("div.quiet.clip", `${moment(session.end)} · ${session.harness} · ${counted(session.total.turns, "turn")}`),
  );
}

function turnEntry(turn) {
  const [top] = turn.spans;
  const facts = [clock(turn.start), duration(turn.length), top.read > 0 && dollars(top.cost, top.unpriced)];
  return entry(
    "a.turn",
    address(turn.session, firstOf(turn)),
    el("div.line", el("span.number", turn.number ? String(turn.number) : "·"), el("span.clip", top.text || top.title), matchCount(turn)),
    el(
      "div.line.under",
      el("span.quiet.clip", facts.filter(Boolean).join(" · ")),
      top.notes?.includes("open") && el("span.badge", "open"),
      turn.agents.length > 0 && el("span.quiet", counted(turn.agents.length, "agent")),
      turn.failures > 0 && el("span.bad", `✗ ${turn.failures}`),
    ),
  );
}
