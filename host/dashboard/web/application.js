// The chosen application's summary and its keyed state.

import { html, note, table } from "./dom.js";
import { clock, count, duration, percent, plural, seconds, sentence, size, unix } from "./format.js";
import { condition, healthLabel } from "./health.js";
import { shareBar, slotShares } from "./tree.js";

/** @param {View} view */
export function summary({ app, missing }) {
  if (missing !== undefined) return [html("h2", {}, "No such application"), note(`The cluster has none named ${missing}. It may have been removed.`)];
  if (!app) return [note("An application's stages and charts appear here once it is deployed.")];
  const why = app.error ?? app.cause ?? (app.waiting && `waiting for ${app.waiting}`);
  return [
    html("div", {}, html("h2", {}, app.name, healthLabel(app)), note(custody(app))),
    "read" in app && figures(app),
    why !== undefined && html("p", { class: `cause ${condition(app).level}` }, html("bdi", {}, app.error ?? sentence(why))),
    ...app.stages.map((stage, i) => stage.window && html("p", { class: "cause quiet" }, awaited(stage, stage.window, i + 1))),
  ];
}

/** Says whose an application is, and what it would outlive. @param {App | Uncounted} app */
function custody(app) {
  const hosts = [...new Set(app.ingress)].join(", ");
  const { copies, stays, standbys, heard } = "read" in app ? app : {};
  const alone = copies === 1 && app.state === "running";
  return [
    app.owner && `owned by ${app.owner}`,
    alone ? `only one copy, on ${hosts}${stays ? ` (${stays})` : ""}` : `enters at ${hosts}`,
    standbys && `copies on ${standbys.join(", ")}`,
    heard && `figures of ${clock(unix(heard))}`,
  ].filter(Boolean).join(" · ");
}

/** @param {App} app */
function figures(app) {
  const late = app.stages.reduce((sum, stage) => sum + stage.late, 0);
  const rare = {
    shed: app.shed, "shed at splits": app.shed_at_splits, rejected: app.rejected, late, missed: app.missed,
    "lost upstream": app.lost, "at the sources": app.backlog, recoveries: app.recoveries,
  };
  const counts = [...Object.entries({ read: app.read, written: app.written, held: app.held }), ...Object.entries(rare).filter(([, n]) => n > 0)];
  /** @param {string} name @param {string} value */
  const figure = (name, value) => html("div", {}, html("dt", {}, name), html("dd", { "data-count": name }, value));
  return html("dl", {},
    ...counts.map(([name, n]) => figure(name, count(n))),
    app.latency.count > 0 && figure("mean latency since the start", seconds(app.latency.mean)));
}

/** @param {Stage} stage @param {EventWindow} window @param {number} number */
function awaited({ service }, { due, reached, input, silent }, number) {
  return `Stage ${number}, ${service}, closes its next window at the event time ${due}${reached ? `, and is at ${reached}` : ""}.` +
    (input && silent >= 1 ? ` No record has come from ${input} for ${duration(silent)}.` : "");
}

/** @param {Stage[]} stages @param {Map<string, number>} hues */
export const keyedState = (stages, hues) => stages.flatMap(({ service, keyed }, i) => {
  if (!keyed) return [];
  const facts = [plural(keyed.keys, "key"), size(keyed.bytes), plural(keyed.moves, "move"), keyed.moving > 0 && `${plural(keyed.moving, "slot")} on the way`];
  const moves = (keyed.recent_moves ?? []).toReversed().map((move) => [clock(unix(move.time)), move.from, move.to, count(move.slots), size(move.bytes)]);
  return html("div", { class: "pair" },
    html("div", {},
      html("p", {}, html("b", {}, `${i + 1} ${service}`), " ", html("span", { class: "muted" }, facts.filter(Boolean).join(" · "))),
      shareBar(slotShares(keyed), hues),
      keyed.hot_share !== undefined && html("p", { class: "cause warn" },
        html("bdi", {}, keyed.hot_key ?? "One key"), ` has ${percent(keyed.hot_share)} of the records, which no plan can spread.`)),
    moves.length > 0 ? html("div", { class: "scroll" }, table(["Moved at", "From", "To", "#Slots", "#State"], moves)) : note("No state has moved."));
});
