// Draws an application from its sources to its sinks: across if there is room, and otherwise down.

import { html } from "./dom.js";
import { byName, count, digits, percent, plural, rate, seconds } from "./format.js";
import { healths } from "./health.js";

/** In pixels: the least and the most width of a box that is drawn across, and the room for the line to it. */
const narrowest = 128, widest = 250, edge = 22;
const namedHosts = 6;

/**
 * @typedef {object} Step
 * @property {string} kind
 * @property {string} name
 * @property {Activity} activity
 * @property {number} cost the CPU of a record
 * @property {Record<string, number>} counts
 * @property {Record<string, number>} shares
 * @property {Step[]} next
 */

/** @param {Keyed} keyed */
export function slotShares({ slots }) {
  const held = Object.entries(slots ?? {}), all = held.reduce((sum, [, n]) => sum + n, 0);
  return Object.fromEntries(held.map(([host, n]) => [host, n / all]));
}

/** The planned shares while an application runs, and afterwards what each host really took. @param {App} app @param {Stage} stage */
function shares(app, stage) {
  if (stage.keyed?.slots) return slotShares(stage.keyed);
  if (app.state === "running" && stage.shares) return stage.shares;
  return Object.fromEntries(Object.entries(stage.hosts ?? {}).map(([host, records]) => [host, records / Math.max(1, stage.in)]));
}

/** @param {Activity} activity */
const recentCost = ({ rate: records, load }) => (records > 0 ? load / records : 0);

/** @param {App} app @param {number} parent @returns {Step[]} */
const below = (app, parent) => [
  ...app.stages.flatMap((stage, i) => (stage.parent === parent ? {
    kind: `stage ${i + 1}${stage.keyed ? ", keyed" : stage.home ? ", stateful" : ""}`, name: stage.service, activity: stage,
    cost: recentCost(stage) || stage.cpu, shares: shares(app, stage), next: below(app, i),
    counts: { in: stage.in, out: stage.out, ...(stage.rejected > 0 && { rejected: stage.rejected }) },
  } : [])),
  ...(app.sinks ?? []).filter((sink) => sink.parent === parent).map((sink) => ({
    kind: "sink", name: sink.to, activity: sink, cost: recentCost(sink), counts: { written: sink.written }, shares: { [sink.host]: 1 }, next: [],
  })),
];

/** @param {App} app @returns {Step} */
function root(app) {
  const from = app.input.from ?? [];
  /** @type {Record<string, number>} */
  const hosts = {};
  for (const host of app.ingress) hosts[host] = (hosts[host] ?? 0) + 1 / app.ingress.length;
  return {
    kind: `${from.length > 1 ? "sources" : "source"}${app.ingress.length > 1 ? `, ${plural(app.ingress.length, "shard")}` : ""}`, name: from.join("\n"),
    activity: app.input, cost: recentCost(app.input), counts: { read: app.read }, shares: hosts, next: below(app, -1),
  };
}

/** The folder of a file is played down. @param {string} name */
function title(name) {
  const folder = name.startsWith("/") ? name.slice(0, name.lastIndexOf("/") + 1) : "";
  return html("b", {}, html("small", {}, folder), html("span", {}, name.slice(folder.length)));
}

/** @param {Step} step @returns {number} */
const depth = (step) => 1 + Math.max(0, ...step.next.map(depth));

/** @param {Record<string, number>} byHost @param {Map<string, number>} hues */
export function shareBar(byHost, hues) {
  const parts = Object.entries(byHost).filter(([host, share]) => host && share > 0).toSorted(([a], [b]) => byName(a, b));
  const least = parts.map(([, share]) => share).toSorted((a, b) => b - a)[namedHosts - 1] ?? 0;
  const named = parts.filter(([, share]) => share >= least).slice(0, namedHosts);
  return html("div", { class: "hosts" },
    html("div", { class: "shares" }, ...parts.map(([host, share]) => html("span", { title: `${host} ${percent(share)}`, "--share": share, "--hue": hues.get(host) }))),
    html("p", {},
      ...named.map(([host, share]) => html("span", {}, html("i", { class: "swatch", "--hue": hues.get(host) }), host, parts.length > 1 && `\u00a0${percent(share)}`)),
      parts.length > named.length && html("span", {}, `${parts.length - named.length} more`)));
}

/** @param {App} app @param {Map<string, number>} hues @param {number} room in pixels */
export function tree(app, hues, room) {
  const live = app.state === "running" && app.health !== "unknown";
  // Rejecting is not the bottleneck's doing.
  const level = ["stalled", "behind", "shedding"].includes(app.health) ? healths[app.health].level : "quiet";

  /** @param {Step} step */
  function box({ kind, name, activity, cost, counts, shares: byHost }) {
    return html("div", { class: activity.bottleneck ? `box bottleneck ${level}` : "box" },
      activity.bottleneck && html("b", { class: "flag" }, html("span", {}, "bottleneck")),
      html("div", { class: "title" }, html("small", {}, kind), ...name.split("\n").map(title)),
      html("div", { class: "figures" },
        html("p", {}, live && html("b", {}, rate(activity.rate)), cost > 0 && html("span", {}, `${seconds(cost)} each`),
          activity.load >= 0.01 && html("span", {}, `${digits(Number(activity.load.toFixed(2)))}\u00a0cores`)),
        html("p", { class: "muted" }, ...Object.entries(counts).map(([what, n]) => html("span", {}, html("span", { "data-step": what }, count(n)), `\u00a0${what}`)))),
      shareBar(byHost, hues));
  }

  /** A run of steps, and the branches in which it ends. @param {Step} first @returns {HTMLElement} */
  function branch(first) {
    const run = [first];
    while (run[run.length - 1].next.length === 1) run.push(run[run.length - 1].next[0]);
    const { next } = run[run.length - 1];
    return html("div", { class: "branch" }, ...run.map(box), next.length > 0 && html("div", { class: "fork" }, ...next.map(branch)));
  }

  const top = root(app), steps = depth(top);
  const width = Math.min(widest, Math.floor((room + edge) / steps) - edge);
  return html("div", { class: width >= narrowest ? "across" : "down", "--box": `${width}px`, "--edge": `${edge}px` }, branch(top));
}
