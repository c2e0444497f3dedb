// The opening view over several sessions: totals, cost per day, and tables.

const DAY = 86400000;
const LISTED_SESSIONS = 100;
const LISTED_GROUPS = 8;
const SESSION_COLUMNS = [
  { name: "Last active", text: (s) => moment(s.end), rank: (s) => s.end, spec: "td.when" },
  { name: "Project", text: (s) => s.project, spec: "td.project" },
  { name: "First prompt", text: (s) => having(el("a", marked(s.prompt || s.shortId)), { href: address(s) }), spec: "td.prompt" },
  { name: "Turns", text: (s) => whole(s.total.turns), rank: (s) => s.total.turns },
  { name: "Failed calls", text: (s) => whole(s.total.tool_failures), rank: (s) => s.total.tool_failures },
  { name: "Tokens", text: (s) => compact(tokensOf(s.total)), rank: (s) => tokensOf(s.total) },
  { name: "Cost", text: (s) => costOf(s.total), rank: (s) => s.total.cost ?? 0 },
];
const listing = { day: "", order: SESSION_COLUMNS[0], all: false };

function drawOverview() {
  const { total } = overview;
  const tiles = [
    ["Cost at list prices", costOf(total)],
    ["Sessions", whole(sessions.length)],
    ["Turns", whole(total.turns)],
    ["Tokens", compact(tokensOf(total))],
    ["Cache hit rate", percent(total.cache_hit_rate)],
    ["Sub-agents' tokens", percent(total.sub_agent_token_share)],
    ["Failed tool calls", `${whole(total.tool_failures)} of ${whole(total.tool_calls)}`],
  ];
  fill(
    byId("overview"),
    el("div.tiles", tiles.map(([name, value]) => el("div", el("b", value), el("span.quiet", name)))),
    total.unpriced_tokens > 0 &&
      el("p.warning", `No price is known for ${total.unpriced_models.join(", ")}: ${compact(total.unpriced_tokens)} tokens are unpriced.`),
    el("h2", "Cost per day", el("span.legend", el("i.main"), "main thread", el("i.delegated"), "sub-agents")),
    overview.days.length > 0 && chart(overview.days),
    el("div.shares", shares("By project", overview.projects), shares("By model", overview.models)),
    sessionTable(),
  );
}

function relist(change) {
  Object.assign(listing, change);
  drawOverview();
}

/** The least of 1, 2, 5, 10, … times a power of ten that is no less than this. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function chart(days) {
  const first = Date.parse(days[0].key);
  const slotOf = (row) => (Date.parse(row.key) - first) / DAY;
  const slots = Math.max(slotOf(days.at(-1)) + 1, 7);
  const highest = Math.max(0.04, ...days.map((row) => row.cost ?? 0));
  const step = roundStep(highest / 4);
  const steps = Math.ceil(highest / step);
  const levels = Array.from({ length: steps + 1 }, (_, at) =>
    styled(el("div.level", el("span", dollars(at * step, false, step < 1 ? 2 : 0))), { bottom: along(at / steps) }),
  );
  const every = Math.ceil(slots / 8);
  const dates = Array.from({ length: Math.ceil(slots / every) }, (_, at) =>
    styled(el("span.date", new Date(first + at * every * DAY).toISOString().slice(0, 10)), { left: along((at * every + 0.5) / slots) }),
  );
  const columns = days.map((row) => {
    const share = row.cost ? (row.sub_agent_cost ?? 0) / row.cost : 0;
    const stack = el(`span.stack${row.unpriced_tokens ? ".unpriced" : ""}`, styled(el("span.delegated"), { height: along(share) }));
    const words = `${row.key}: ${costOf(row)}, ${counted(row.turns, "turn")}`;
    const column = button(
      "button.day",
      () => relist({ day: listing.day === row.key ? "" : row.key }),
      styled(stack, { height: along((row.cost ?? 0) / (steps * step)) }),
      el(`span.tip${slotOf(row) > slots / 2 ? ".leftward" : ""}`, words),
    );
    having(column, { ariaLabel: words, ariaPressed: String(listing.day === row.key) });
    return styled(column, { left: along(slotOf(row) / slots), width: along(1 / slots) });
  });
  return el("div.chart", levels, dates, columns);
}

function shares(title, rows) {
  const most = rows[0]?.cost || 1;
  const lines = rows.slice(0, LISTED_GROUPS).map((row) =>
    el("div.share", el("span.clip", row.key), el("span", styled(el("i"), { width: along((row.cost ?? 0) / most) })), el("span.figure", costOf(row))),
  );
  return el("div", el("h2", title), lines, rows.length > LISTED_GROUPS && el("div.quiet", `and ${rows.length - LISTED_GROUPS} more`));
}

function sessionTable() {
  const onDay = (session) => !listing.day || (day(session.start) <= listing.day && listing.day <= day(session.end));
  const chosen = sessions.filter((session) => passes(session) && onDay(session));
  chosen.sort((one, other) => listing.order.rank(other) - listing.order.rank(one));
  const headings = SESSION_COLUMNS.map((column) => {
    const name = column.rank ? button("button.plain", () => relist({ order: column }), column.name) : column.name;
    const cell = el((column.spec ?? "td.figure").replace("td", "th"), name);
    return having(cell, { ariaSort: column === listing.order ? "descending" : null });
  });
  const shown = listing.all ? chosen : chosen.slice(0, LISTED_SESSIONS);
  const rows = shown.map((session) => el("tr", SESSION_COLUMNS.map((column) => el(column.spec ?? "td.figure", column.text(session)))));
  return [
    el("h2", listing.day ? `Sessions on ${listing.day}` : "Sessions", listing.day && button("button", () => relist({ day: "" }), "All days")),
    el("table", el("thead", el("tr", headings)), el("tbody", rows)),
    shown.length < chosen.length && el("p", button("button", () => relist({ all: true }), `Show all ${whole(chosen.length)}`)),
  ];
}
