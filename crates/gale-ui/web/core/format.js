// Figures as people read them.

const NOTHING = "–";
const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** @param {number | null} value */
export const count = (value) => (value === null ? NOTHING : whole.format(value));

/** @param {number | null} value */
export const decimal = (value) => (value === null ? NOTHING : precise.format(value));

/** @param {number} perSecond */
export const rate = (perSecond) => `${short.format(perSecond)}/s`;

/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @param {number} unixMs */
export const clock = (unixMs) => timeOfDay.format(unixMs);

/** @param {number} unixMs */
export const moment = (unixMs) => dayAndTime.format(unixMs);

/**
 * A past moment and its age. Today's date is left out.
 * @param {number} unixMs
 */
export function since(unixMs) {
  const isToday = new Date(unixMs).toDateString() === new Date().toDateString();
  return `${isToday ? clock(unixMs) : moment(unixMs)} (${age(Math.max(0, Date.now() - unixMs) / 1000)} ago)`;
}

/** @param {string} words */
export const capitalised = (words) => words.charAt(0).toUpperCase() + words.slice(1);

/**
 * @param {number} amount
 * @param {string} noun
 */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {Record<string, number>} units From the largest to the smallest.
 */
function inHandiestUnit(value, units) {
  const all = Object.entries(units);
  const [unit, size] = all.find(([, size]) => value >= size) ?? all[all.length - 1];
  return `${whole.format(Number((value / size).toPrecision(3)))} ${unit}`;
}

/** @param {number | null} seconds */
export function latency(seconds) {
  if (seconds === null) return NOTHING;
  return seconds === 0 ? "0" : inHandiestUnit(seconds, { s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 });
}

/** @param {number} amount */
export const bytes = (amount) => inHandiestUnit(amount, { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, KiB: 1024, B: 1 });

/**
 * A span in its two largest units, such as `3h 12m`.
 * @param {number} seconds
 */
export function age(seconds) {
  const parts = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = parts.findIndex((part) => part > 0);
  const named = parts.map((part, index) => part + "dhms"[index]);
  return first < 0 ? "0s" : named.slice(first, first + 2).join(" ");
}

/** @param {{host: string, port: number}} place */
export const address = ({ host, port }) => `${host.includes(":") ? `[${host}]` : host}:${port}`;

/**
 * An executor's name, as Storm writes it.
 * @param {{firstTask: number, lastTask: number}} executor
 */
export const tasks = ({ firstTask, lastTask }) => `[${firstTask}-${lastTask}]`;
