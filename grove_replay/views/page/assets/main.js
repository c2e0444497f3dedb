// Where the reader is, and all that moves them: the address, the keys and the controls.

const TYPING_PAUSE = 120;
// Browsers stop a page that rewrites its address as fast as a held key repeats.
const ADDRESS_PAUSE = 150;

const place = { session: undefined, span: undefined };
const timers = {};

function after(name, pause, action) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(action, pause);
}

function address(session, span) {
  return session ? `#${new URLSearchParams({ session: session.id, ...(span && { span: span.id }) })}` : "#overview";
}

function firstOf(turn) {
  return turn && (turn.spans.find((span) => filter.matched.has(span)) ?? turn.spans[0]);
}

function openingOf(session) {
  return firstOf(turnsOf(session).find(passes) ?? turnsOf(session)[0]);
}

function followAddress() {
  clearTimeout(timers.address);
  const named = new URLSearchParams(location.hash.slice(1));
  const alone = sessions.length === 1 && !named.has("overview") ? sessions[0] : undefined;
  const session = sessions.find((each) => each.id === named.get("session")) ?? alone;
  const spans = session ? turnsOf(session).flatMap((turn) => turn.spans) : [];
  show(session, session && (spans.find((span) => span.id === named.get("span")) ?? openingOf(session)));
}

function go(span) {
  if (span) visit(span.turn.session, span);
}

/** Another session is a step in the browser's history; another span is not. */
function visit(session, span) {
  clearTimeout(timers.address);
  if (session === place.session) after("address", ADDRESS_PAUSE, () => history.replaceState(null, "", address(session, span)));
  else history.pushState(null, "", address(session, span));
  show(session, span);
}

function show(session, span, afresh = false) {
  const isNew = afresh || session !== place.session || !sidebar.entries.length;
  Object.assign(place, { session, span });
  byId("overview").hidden = Boolean(session);
  byId("absent").hidden = !session || Boolean(span);
  byId("turn").hidden = byId("detail").hidden = !span;
  document.title = `${session ? session.prompt || session.shortId : counted(sessions.length, "session")} · grove-replay`;
  if (span) {
    if (span.turn !== waterfall.turn || isNew) openTurn(span.turn);
    reveal(span);
    drawDetail(span);
  } else if (session) drawAbsent(session);
  else drawOverview();
  if (isNew) drawSidebar();
  else markSidebar();
  drawMatchCount();
}

function drawAbsent(session) {
  fill(
    byId("absent"),
    el("h1", session.prompt || session.shortId),
    el("p", `${counted(session.total.turns, "turn")}, ${costOf(session.total)}. To keep this page small, it has spans only for later sessions. This opens them:`),
    el("pre.code", `grove-replay view ${/^[\w-]+$/.test(session.id) ? session.id : "SESSION"}`),
  );
}

function drawMatchCount() {
  const { active, matches } = filter;
  const position = matches.indexOf(place.span) + 1;
  const searched = sessions.filter((session) => session.hasSpans).length;
  const scope = searched < sessions.length ? ` in the latest ${counted(searched, "session")}` : "";
  const count = matches.length ? counted(matches.length, "match", "matches") : "No match";
  byId("found").textContent = active ? `${position ? `${whole(position)} of ` : ""}${count}${scope}` : "";
  byId("stepping").hidden = !matches.length;
}

async function refilter() {
  clearTimeout(timers.typing);
  timers.typing = null;
  const query = byId("search").value.trim();
  if (query) byId("found").textContent = "Searching…";
  if (!(await applyFilter(query, byId("errors").ariaPressed === "true"))) return;
  const { session, span } = place;
  show(session, span, true);
  if (span && filter.active && !filter.matched.has(span)) {
    go(passes(span.turn) ? firstOf(span.turn) : passes(session) ? openingOf(session) : filter.matches[0]);
    listRows();
  }
}

function toggleErrors() {
  byId("errors").ariaPressed = String(byId("errors").ariaPressed !== "true");
  refilter();
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

function clearAll() {
  byId("search").value = "";
  byId("errors").ariaPressed = "false";
  byId("spans").focus();
  refilter();
}

/** The nearest item before or after one that the filter lets through. */
function neighbour(items, index, direction) {
  return direction > 0 ? items.slice(index + 1).find(passes) : items.slice(0, Math.max(index, 0)).findLast(passes);
}

function stepSession(direction) {
  const session = neighbour(sessions, place.session?.index ?? -1, direction);
  if (session) visit(session, openingOf(session));
}

function stepTurn(direction) {
  go(firstOf(neighbour(place.session.turns, place.span.turn.index, direction)));
}

/** Past the end of a turn, the next one begins. */
function stepRow(count) {
  const { rows } = waterfall;
  const at = rows.indexOf(place.span);
  const target = rows[Math.min(Math.max(at + count, 0), rows.length - 1)];
  if (target !== place.span || Math.abs(count) > 1) return go(target);
  const turn = neighbour(place.session.turns, place.span.turn.index, count);
  go(firstOf(turn));
  if (turn && count < 0) go(waterfall.rows.at(-1));
}

function foldOrLeave() {
  const { span } = place;
  if (span.hasChildren && !span.folded && !filter.active) fold(span, true);
  else go(span.above);
}

function unfoldOrEnter() {
  if (place.span.folded && !filter.active) fold(place.span, false);
  else if (place.span.hasChildren) stepRow(1);
}

const pageOfRows = () => Math.max(Math.floor(byId("spans").clientHeight / ROW_HEIGHT) - 4, 2);
const KEYS = {
  "/": () => byId("search").select(),
  "?": () => byId("keys").showModal(),
  "}": () => stepSession(1),
  "{": () => stepSession(-1),
  e: toggleErrors,
  n: () => go(matchFrom(place.span, 1)),
  N: () => go(matchFrom(place.span, -1)),
  o: () => visit(),
  t: toggleTheme,
  Escape: clearAll,
};
const KEYS_IN_A_TURN = {
  ArrowDown: () => stepRow(1),
  ArrowUp: () => stepRow(-1),
  ArrowLeft: foldOrLeave,
  ArrowRight: unfoldOrEnter,
  PageDown: () => stepRow(pageOfRows()),
  PageUp: () => stepRow(-pageOfRows()),
  Home: () => stepRow(-Infinity),
  End: () => stepRow(Infinity),
  "]": () => stepTurn(1),
  "[": () => stepTurn(-1),
  a: foldAgents,
  w: toggleWidth,
  z: () => (waterfall.zoomed ? zoom() : zoomTo(place.span)),
};
const ALIASES = { j: "ArrowDown", k: "ArrowUp", h: "ArrowLeft", l: "ArrowRight" };

/** The first Enter applies what was typed, which selects a match if a turn is open. */
async function enterSearch(direction) {
  const before = place.span;
  if (timers.typing) await refilter();
  if (place.span === before) go(matchFrom(place.span, direction));
  byId("spans").focus();
}

function onKey(event) {
  // Many layouts need AltGr or Option for brackets, so only the browser's own shortcuts are left alone.
  const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && event.key.length > 1);
  if (isShortcut || event.isComposing || byId("keys").open) return;
  let action = KEYS[event.key] ?? (place.span && KEYS_IN_A_TURN[ALIASES[event.key] ?? event.key]);
  if (event.target === byId("search")) {
    action = { Enter: () => enterSearch(event.shiftKey ? -1 : 1), Escape: clearAll }[event.key];
  }
  if (action) {
    event.preventDefault();
    action();
  }
}

addEventListener("keydown", onKey);
addEventListener("popstate", followAddress);
addEventListener("resize", () => {
  drawEntries();
  if (!place.span) return;
  drawRuler();
  drawRows();
});
byId("sidebar").addEventListener("scroll", drawEntries, { passive: true });
byId("spans").addEventListener("scroll", drawRows, { passive: true });
byId("search").oninput = () => after("typing", TYPING_PAUSE, refilter);
byId("errors").onclick = toggleErrors;
byId("next-match").onclick = KEYS.n;
byId("previous-match").onclick = KEYS.N;
byId("theme").onclick = toggleTheme;
byId("show-keys").onclick = KEYS["?"];
followAddress();
