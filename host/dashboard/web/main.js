// Wires the page: asks the server, shows the answers and handles the controls.

import { logLines, rejections, stageTable, summary } from "./application.js";
import { charts } from "./charts.js";
import { byId, control, html, note, show } from "./dom.js";
import { findingRow, findings, unreachable } from "./findings.js";
import { byName, sentence } from "./format.js";
import { appRows, costTable, hostRows, hues, replanTable, totals } from "./overview.js";
import { poll } from "./poll.js";
import { regionPlot } from "./region.js";

const viewVersion = 1;

/** @type {View | undefined} */
let view;
/** Why the view is not the present. */
let failure = "";
let paused = false;

const drawCharts = charts(byId("charts"));
const idle = () => paused || document.hidden;

/** @param {string} path @param {Record<string, string>} query */
const api = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

/** @param {string} id @returns {(reason: string) => void} */
const excuse = (id) => (reason) => {
  // With the connection lost, the last answer is worth more than a second notice.
  if (!failure) show(byId(id), note(sentence(reason)));
};

function render() {
  const found = failure ? [unreachable(failure, view)] : view ? findings(view) : [];
  show(byId("findings"), ...found.map(findingRow));
  show(byId("announcement"), found.map((finding) => finding.what).join(". "));
  document.title = found.length > 0 ? `${found[0].what} · Weir` : "Weir";
  document.body.classList.toggle("stale", failure !== "");
  const [level, word] = failure ? ["bad", "offline"] : paused ? ["quiet", "paused"] : ["good", "live"];
  byId("connection").className = `state ${level}`;
  show(byId("connection"), word);
  if (!view) return;

  const { app } = view;
  show(byId("totals"), totals(view));
  show(byId("hosts"), ...hostRows(view.hosts));
  show(byId("apps"), ...appRows(view, control("filter").value));
  show(byId("replans"), replanTable(view.replans ?? []));
  show(byId("summary"), ...(app ? summary(app) : [note("An application's charts and stages appear here once it is deployed.")]));
  show(byId("stages"), app && stageTable(app, hues(view.hosts)));
  show(byId("rejected"), ...rejections(view));
  byId("charts").hidden = !app;
  drawCharts(view, Number(control("span").value));
}

const askView = poll({
  every: 500, idle,
  url: () => api("view", { app: new URLSearchParams(`app=${location.hash.slice(1)}`).get("app") ?? "" }),
  /** @param {View} next */
  answered(next) {
    if (next.version !== viewVersion) return location.reload();
    const switched = !view || next.app?.name !== view.app?.name;
    [view, failure] = [next, next.failure ?? ""];
    render();
    if (switched) {
      show(byId("log"), ...logLines([]));
      void askLog();
    }
  },
  failed(reason) {
    failure = reason;
    render();
  },
});

const askLog = poll({
  every: 2000, idle, failed: excuse("log"),
  url: () => view?.app && api("logs", { app: view.app.name }),
  /** @param {LogLine[] | null} lines */
  answered: (lines) => show(byId("log"), ...logLines(lines ?? [])),
});

const askCosts = poll({
  every: 5000, idle, failed: excuse("costs"),
  url: () => api("services"),
  /** @param {Service[]} services */
  answered: (services) => show(byId("costs"), costTable(services)),
});

const askRegion = poll({
  every: 1500, idle, failed: excuse("region"),
  url: () => api("region", { x: control("region-x").value, y: control("region-y").value }),
  /** @param {Region} region */
  answered(region) {
    byId("axes").hidden = region.names.length < 2;
    for (const [id, chosen] of [["region-x", region.x], ["region-y", region.y]]) {
      show(byId(id), ...region.names.toSorted(byName).map((name) => html("option", {}, name)));
      if (control(id).value !== chosen) control(id).value = chosen;
    }
    show(byId("region"), ...regionPlot(region));
  },
});

function askAll() {
  for (const ask of [askView, askLog, askCosts, askRegion]) void ask();
}

/** Keeps a control's value between visits, if the browser allows it. @param {string} id @param {(value: string) => void} apply */
function remember(id, apply) {
  try {
    control(id).value = localStorage.getItem(id) ?? control(id).value;
    byId(id).addEventListener("change", () => localStorage.setItem(id, control(id).value));
  } catch {
    // Storage is switched off.
  }
  byId(id).addEventListener("change", () => apply(control(id).value));
  apply(control(id).value);
}

/** @param {KeyboardEvent} event */
function moveInList(event) {
  const links = [...byId("apps").querySelectorAll("a")];
  const at = links.findIndex((link) => link === event.target);
  const next = links[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: links.length - 1 }[event.key] ?? -1];
  if (!next) return;
  event.preventDefault();
  next.focus();
  location.replace(next.hash);
}

remember("span", () => view && render());
remember("theme", (theme) => {
  document.documentElement.dataset.theme = theme;
  if (view) render();
});
byId("pause").addEventListener("click", () => {
  paused = !paused;
  show(byId("pause"), paused ? "Resume" : "Pause");
  render();
});
byId("filter").addEventListener("input", render);
byId("apps").addEventListener("keydown", moveInList);
byId("axes").addEventListener("change", askRegion);
addEventListener("hashchange", askView);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
askAll();
