// The sessions, with the turns of the one that is open. Only the entries in sight exist.

const ENTRY_HEIGHTS = { home: 33, session: 71, turn: 46 };
const SPARE_PIXELS = 300;
// So much of what follows a session that has just been opened comes into sight with it.
const LOOK_AHEAD = 500;

const sidebar = { entries: [], drawn: new Map() };

function drawSidebar() {
  const entries = [];
  let bottom = 0;
  const add = (item, kind, make) => entries.push({ item, make, top: bottom, bottom: (bottom += ENTRY_HEIGHTS[kind]) });
  add(undefined, "home", () => entry("a.home", address(), el("b", "Overview")));
  for (const session of sessions.filter((each) => each === place.session || passes(each))) {
    add(session, "session", sessionEntry);
    if (session === place.session) for (const turn of turnsOf(session).filter(passes)) add(turn, "turn", turnEntry);
  }
  sidebar.entries = entries;
  sidebar.drawn.clear();
  styled(fill(byId("entries")), { height: `${bottom}px` });
  const { top } = entryOf(place.session);
  scrollSidebar(top, top + Math.min(LOOK_AHEAD, ENTRY_HEIGHTS.session + ENTRY_HEIGHTS.turn * (place.session?.turns.length ?? 0)));
  markSidebar();
}

function entryOf(item) {
  return sidebar.entries.find((each) => each.item === item);
}

function scrollSidebar(top, bottom) {
  const pane = byId("sidebar");
  pane.scrollTop = Math.min(Math.max(pane.scrollTop, bottom - pane.clientHeight), top);
}

function markSidebar() {
  sidebar.current = (place.span && entryOf(place.span.turn)) ?? entryOf(place.session);
  scrollSidebar(sidebar.current.top, sidebar.current.bottom);
  drawEntries();
}

function drawEntries() {
  const { scrollTop, clientHeight } = byId("sidebar");
  const { entries, drawn } = sidebar;
  const first = entries.findIndex(({ bottom }) => bottom > scrollTop - SPARE_PIXELS);
  const last = entries.findLastIndex(({ top }) => top < scrollTop + clientHeight + SPARE_PIXELS);
  drawWindow(byId("entries"), drawn, first, last + 1, (at) => {
    const { item, make, top, bottom } = entries[at];
    return styled(make(item), { top: `${top}px`, height: `${bottom - top}px` });
  });
  for (const [at, element] of drawn) element.ariaCurrent = entries[at] === sidebar.current ? "true" : null;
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
    el("div.quiet.clip", `${moment(session.end)} · ${counted(session.total.turns, "turn")}`),
  );
}

function turnEntry(turn) {
  const [top] = turn.spans;
  const facts = [top.read > 0 && dollars(top.cost, top.unpriced), duration(turn.length)];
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
