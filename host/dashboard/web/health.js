// How each health that the host decides is shown.

import { html } from "./dom.js";
import { byName, percent } from "./format.js";

/**
 * The worst come first. The verbs follow one name and several, and doing is Weir's response.
 * @type {Record<Health, {level: Level, one: string, many: string, doing: string}>}
 */
export const healths = {
  failed: { level: "bad", one: "has failed", many: "have failed", doing: "Other applications carry on. Mend the cause and deploy again." },
  unknown: { level: "bad", one: "cannot be seen", many: "cannot be seen", doing: "Any figures shown are the last that were heard." },
  stalled: { level: "bad", one: "is stalled", many: "are stalled", doing: "Weir keeps trying, and carries on from where it stopped." },
  rejecting: { level: "warn", one: "is rejecting records", many: "are rejecting records", doing: "They are set aside, each with its reason." },
  behind: { level: "warn", one: "is behind", many: "are behind", doing: "Queueing, and pushing back on the sources that can wait." },
  shedding: { level: "warn", one: "is shedding", many: "are shedding", doing: "Dropping records to hold the latency target." },
  paused: { level: "quiet", one: "is paused", many: "are paused", doing: "Waiting for weir resume." },
  ok: { level: "good", one: "keeps up", many: "keep up", doing: "" },
};

const order = Object.keys(healths);

/** Among equals, those that run come before those that are done. @template {Condition} T @param {T[]} apps */
export const worstFirst = (apps) => apps.toSorted((a, b) =>
  order.indexOf(a.health) - order.indexOf(b.health) || Number(a.state === "done") - Number(b.state === "done") || byName(a.name, b.name));

/** @param {Condition} app @returns {{level: Level, word: string}} */
export function condition({ health, state, starting, waiting, progress = 0 }) {
  if (health !== "ok") return { level: healths[health].level, word: health };
  if (state === "done") return { level: "quiet", word: "done" };
  if (waiting || starting) return { level: "quiet", word: waiting ? "waiting" : "starting" };
  return { level: "good", word: progress > 0 && progress < 1 ? `ok, ${percent(progress)}` : "ok" };
}

/** @param {Condition} app */
export function healthLabel(app) {
  const { level, word } = condition(app);
  return html("span", { class: `state ${level}` }, word);
}
