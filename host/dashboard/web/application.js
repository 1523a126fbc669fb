// The parts of the page that are about the chosen application.

import { html, note, table } from "./dom.js";
import { byName, clock, count, percent, seconds, unix } from "./format.js";
import { stateLabel } from "./overview.js";

/** A share smaller than this has no room for its label. */
const labelledAbove = 0.06;

/** @param {App} app */
export function summary(app) {
  const late = app.stages.reduce((sum, stage) => sum + stage.late, 0);
  const always = { read: app.read, written: app.written, shed: app.shed, rejected: app.rejected, held: app.held };
  const rare = Object.entries({ "shed at splits": app.shed_at_splits, missed: app.missed, "lost upstream": app.lost, late, recoveries: app.recoveries });
  return [
    html("h2", {}, app.name, stateLabel(app), html("small", {}, `enters at ${[...new Set(app.ingress)].join(", ")}`)),
    html("dl", {}, ...[...Object.entries(always), ...rare.filter(([, n]) => n > 0)].map(([name, n]) =>
      html("div", {}, html("dt", {}, name), html("dd", { "data-count": name }, count(n))))),
    app.error !== undefined && html("pre", { class: "bad" }, app.error),
    app.waiting !== undefined && html("pre", { class: "warn" }, `Waiting for ${app.waiting}`),
  ];
}

/** Lists stages and sinks depth first. What follows a split is indented. @param {App} app @param {Map<string, number>} hues */
export function stageTable(app, hues) {
  /** @param {number} parent @param {number} depth @returns {Child[][]} */
  function below(parent, depth) {
    const stages = app.stages.flatMap((stage, index) => (stage.parent === parent ? [{ stage, index }] : []));
    const sinks = (app.sinks ?? []).filter((sink) => sink.parent === parent);
    const splits = stages.length + sinks.length > 1;
    const indent = depth + Number(splits);
    /** @param {Child[]} children */
    const name = (...children) => html("span", { class: splits ? "step branch" : "step", "--depth": indent }, ...children);
    return [
      ...stages.flatMap(({ stage, index }) => [
        [name(stage.service, stage.home !== undefined && html("small", {}, " stateful")), count(stage.in), count(stage.out),
          seconds(stage.cpu), shareBar(shares(app, stage), hues)],
        ...below(index, indent),
      ]),
      ...sinks.map((sink) => [name(html("small", {}, "to "), sink.to), count(sink.written), "", "", shareBar({ [sink.host]: 1 }, hues)]),
    ];
  }
  return table(["Stage", "#In", "#Out", "#CPU/record", "Share of each host"], below(-1, 0));
}

/** The planned shares while an application runs, and afterwards what each host really took. @param {App} app @param {Stage} stage */
function shares(app, stage) {
  if (app.state === "running" && stage.shares) return stage.shares;
  return Object.fromEntries(Object.entries(stage.hosts ?? {}).map(([host, records]) => [host, records / Math.max(1, stage.in)]));
}

/** @param {Record<string, number>} byHost @param {Map<string, number>} hues */
function shareBar(byHost, hues) {
  const parts = Object.entries(byHost).filter(([host, share]) => host && share > 0).toSorted(([a], [b]) => byName(a, b))
    .map(([host, share]) => ({ host, share, label: `${host} ${percent(share)}` }));
  return html("div", { class: "shares", role: "img", "aria-label": parts.map((part) => part.label).join(", ") },
    ...parts.map(({ host, share, label }) => html("span", { title: label, "--share": share, "--hue": hues.get(host) }, share > labelledAbove && label)));
}

/** @param {View} view */
export function rejections({ app, trusted }) {
  if (!trusted && app?.rejected) return [note("To see them, open the link that Weir printed when it started.")];
  if (!app?.recent_rejected) return [note(app?.rejected_file ? `They are in ${app.rejected_file}` : "None.")];
  return [
    ...app.recent_rejected.toReversed().map((r) => html("div", { class: "rejection" },
      html("p", {}, html("b", {}, r.stage), " ", html("small", {}, [r.source, r.unit, r.position].filter(Boolean).join(" ")), " ", html("bdi", {}, r.reason)),
      html("pre", {}, r.record_base64 ? `base64: ${r.record_base64}` : r.record),
      r.stack !== undefined && html("pre", { class: "muted" }, r.stack))),
    app.rejected_file !== undefined && note(`All ${count(app.rejected)} are in ${app.rejected_file}`),
  ];
}

/** @param {LogLine[]} lines */
export function logLines(lines) {
  if (lines.length === 0) return [note("Nothing has been logged.")];
  /** @type {Record<string, Level>} */
  const levels = { warn: "warn", error: "bad" };
  return lines.toReversed().map((line) => html("p", { class: "line" },
    html("time", { class: "muted" }, clock(unix(line.time))),
    html("span", { class: levels[line.level] ?? "muted" }, line.level),
    html("bdi", {}, line.text)));
}
