// Writes numbers and names for people.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const digits = (n) => threeDigits.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} n */
export const rate = (n) => `${n < 10 ? digits(Number(n.toFixed(1))) : count(n)}/s`;

/** @param {number} fraction */
export const percent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${count(100 * fraction)}%`);

/** @param {number} s */
export function seconds(s) {
  if (s === 0) return "0";
  if (s < 999.5e-9) return `${digits(s * 1e9)}\u00a0ns`;
  if (s < 999.5e-6) return `${digits(s * 1e6)}\u00a0µs`;
  return s < 999.5e-3 ? `${digits(s * 1e3)}\u00a0ms` : `${digits(s)}\u00a0s`;
}

/** A time of a second or more, roughly. @param {number} s */
export const duration = (s) => (s < 120 ? `${count(s)}\u00a0s` : s < 7200 ? `${count(s / 60)}\u00a0min` : `${count(s / 3600)}\u00a0h`);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${digits(bytes / 1024 ** power)}\u00a0${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** Beyond a hundredfold the figure says nothing: the rates are close to zero. @param {number} c */
export const headroom = (c) => (c > 100 ? "over 100-fold" : c >= 9 ? `${count(1 + c)}-fold` : percent(c));

/** @param {string} time in RFC 3339 */
export const unix = (time) => Date.parse(time) / 1e3;

/** @param {number} unixSeconds */
export const clock = (unixSeconds) => timeOfDay.format(unixSeconds * 1e3);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Names a few, with the verb that agrees. @param {{name: string}[]} things @param {string} one @param {string} many */
export function subject(things, one, many) {
  const names = things.slice(0, things.length > 4 ? 3 : 4).map((thing) => thing.name);
  if (things.length > names.length) names.push(`${things.length - names.length} more`);
  return `${new Intl.ListFormat("en-GB").format(names)} ${things.length === 1 ? one : many}`;
}

/** Orders h2 before h10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).trimEnd().replace(/[.?]?$/, (end) => end || ".");
