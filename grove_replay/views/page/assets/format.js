// Numbers and times in words, as the terminal has them.

function whole(number) {
  return number.toLocaleString("en-US");
}

function counted(number, noun, plural = `${noun}s`) {
  return `${whole(number)} ${number === 1 ? noun : plural}`;
}

function compact(number) {
  for (const [unit, size] of [["B", 1e9], ["M", 1e6], ["k", 1e3]]) {
    if (number >= size * 0.9995) return (number / size).toFixed(number / size < 99.95 ? 1 : 0) + unit;
  }
  return String(number);
}

function twoDigits(number) {
  return String(number).padStart(2, "0");
}

function duration(milliseconds) {
  if (milliseconds < 999.5) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < 59950) return `${(milliseconds / 1000).toFixed(1)}s`;
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m${twoDigits(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h${twoDigits(minutes % 60)}m`;
}

/** A mark on the time axis. Unlike a duration, it is never rounded. */
function offset(milliseconds) {
  if (milliseconds < 1000) return milliseconds ? `${milliseconds}ms` : "0";
  const parts = [
    [Math.floor(milliseconds / 3600000), "h"],
    [Math.floor(milliseconds / 60000) % 60, "m"],
    [(milliseconds % 60000) / 1000, "s"],
  ];
  return parts.map(([count, unit]) => (count ? count + unit : "")).join("");
}

/** Tokens without a price must not look free. */
function dollars(amount, unpriced, digits = 2) {
  if (unpriced && !amount) return "unpriced";
  const least = 10 ** -digits;
  const fixed = (value) => value.toFixed(digits).replace(/\B(?=(\d{3})+\.)/g, ",");
  return (amount > 0 && amount < least / 2 ? `<$${fixed(least)}` : `$${fixed(amount ?? 0)}`) + (unpriced ? "+" : "");
}

function costOf(figures) {
  return tokensOf(figures) ? dollars(figures.cost, figures.unpriced_tokens) : "–";
}

function tokensOf({ tokens }) {
  return tokens.input + tokens.output + tokens.cache_read + tokens.cache_creation;
}

function percent(ratio) {
  return ratio === null ? "–" : `${Math.round(ratio * 100)}%`;
}

function day(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}`;
}

function clock(time, withSeconds = false) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), ...(withSeconds ? [date.getSeconds()] : [])].map(twoDigits).join(":");
}

function moment(time, withSeconds = false) {
  return `${day(time)} ${clock(time, withSeconds)}`;
}
