// The parts of the page that are about the whole cluster.

import { html, note, table } from "./dom.js";
import { byName, clock, digits, duration, headroom, plural, rate, seconds, unix } from "./format.js";
import { condition, healthLabel, worstFirst } from "./health.js";

/** A host that gets less than this part of what it lends is starved, and one that uses this part of what it gets is full. */
const starvedBelow = 0.7, fullAbove = 0.85;
const shownReplans = 50;

/** @param {string} name */
export const appLink = (name) => `#${encodeURIComponent(name)}`;

/** @param {Host} host */
export const starved = (host) => host.alive && host.available < starvedBelow * host.cpu;

/** Gives each host a hue far from its neighbours'. @param {Host[]} hosts */
export function hues(hosts) {
  const names = hosts.map((host) => host.name).toSorted(byName);
  return new Map(names.map((name, i) => [name, (250 + 137.5 * i) % 360]));
}

/** @param {View} view */
export function totals({ hosts, apps }) {
  const up = hosts.filter((host) => host.alive);
  /** @param {"load" | "cpu"} key */
  const cores = (key) => up.reduce((sum, host) => sum + host[key], 0);
  const lent = digits(cores("cpu"));
  return `${up.length} of ${plural(hosts.length, "host")} up · ${plural(apps.length, "application")} · ` +
    `${cores("load").toFixed(2)} of ${lent} core${lent === "1" ? "" : "s"} in use`;
}

/** Hosts that are down come first. @param {Host[]} hosts */
export function hostRows(hosts) {
  const hue = hues(hosts);
  return hosts.toSorted((a, b) => Number(a.alive) - Number(b.alive) || byName(a.name, b.name)).map((host) => {
    const role = [host.leader && "leader", host.draining && "draining", starved(host) && `gets ${host.available.toFixed(2)}`];
    return html("li", { "data-host": host.name, title: `${host.name} at ${host.addr}` },
      html("span", { class: "name" }, html("i", { class: "swatch", "--hue": hue.get(host.name) }), host.name, " ",
        html("small", {}, role.filter(Boolean).join(", "))),
      loadBar(host),
      host.alive
        ? html("span", { class: "number" }, `${host.load.toFixed(2)} / ${digits(host.cpu)}`)
        : html("span", { class: "number state bad" }, "down"));
  });
}

/** The hatched end is what the host lends but does not get. @param {Host} host */
function loadBar({ name, alive, load, available, cpu }) {
  const used = alive ? Math.min(1, load / cpu) : 0;
  return html("span", {
    class: alive && load > fullAbove * available ? "bar full" : "bar",
    role: "meter", "aria-label": `Load of ${name}`, "aria-valuenow": Math.round(100 * used),
    "--used": used, "--lost": alive ? Math.max(0, 1 - available / cpu) : 1,
  });
}

/** What a record takes: its wait if it is held up, and else the mean of those last delivered. @param {Outline} app */
function latency({ health, lag, latency: mean }) {
  if (lag >= 1 && (health === "behind" || health === "stalled")) return duration(lag);
  return mean > 0 ? seconds(mean) : "–";
}

/** Only one row is a stop for the Tab key; the arrow keys reach the others. @param {View} view @param {string} filter */
export function appRows({ apps, app: chosen }, filter) {
  const rows = worstFirst(apps.filter((app) => `${app.name} ${condition(app).word} ${app.owner ?? ""}`.toLowerCase().includes(filter.trim().toLowerCase())));
  if (rows.length === 0) return [html("li", { class: "muted" }, apps.length > 0 ? "None matches." : "None is deployed.")];
  const stop = rows.find((app) => app.name === chosen?.name) ?? rows[0];
  return [
    html("li", { class: "heads muted", "aria-hidden": "true" },
      html("span", {}, "Worst first"), html("span", { class: "number" }, "Rate"), html("span", { class: "number" }, "Latency"), html("span", {}, "Health")),
    ...rows.map((app) => html("li", {},
      html("a", { href: appLink(app.name), title: app.cause, tabindex: app === stop ? 0 : -1, "aria-current": String(app.name === chosen?.name) },
        html("span", { class: "name" }, app.name, app.owner !== undefined && html("small", {}, ` ${app.owner}`)),
        html("span", { class: "number muted" }, app.state === "running" && app.health !== "unknown" ? rate(app.rate) : "–"),
        html("span", { class: "number muted" }, latency(app)),
        healthLabel(app)))),
  ];
}

/** A run of re-plans for one cause is one row, with the figures of the last. @param {Replan[]} replans */
export function replanTable(replans) {
  if (replans.length === 0) return note("No plan has been made.");
  const ends = replans.flatMap((replan, i) => (replans[i + 1]?.cause === replan.cause ? [] : [i]));
  const rows = ends.map((end, i) => {
    const replan = replans[end], times = end - (ends[i - 1] ?? -1);
    return [clock(unix(replan.time)), html("span", {}, replan.cause, times > 1 && html("small", {}, `\u00a0×${times}`)),
      replan.method, replan.reaction > 0 ? seconds(replan.reaction) : "–", headroom(replan.headroom)];
  });
  return table(["Time", "Cause", "By", "#Took", "#Headroom"], rows.slice(-shownReplans).toReversed());
}

/** @param {Service[]} services */
export function costTable(services) {
  const measured = services.filter((service) => service.records > 0);
  if (measured.length === 0) return note("No service has run yet.");
  return table(["Service", "Used by", "#CPU/record", "Slowest on", "#Selectivity"], measured.map(({ name, apps, cpu, hosts, selectivity }) => {
    const [slowest] = Object.entries(hosts ?? {}).toSorted(([, a], [, b]) => b.cpu - a.cpu);
    return [name, apps.length > 1 ? plural(apps.length, "application") : apps[0], seconds(cpu), slowest && `${slowest[0]},\u00a0${seconds(slowest[1].cpu)}`, digits(selectivity)];
  }));
}
