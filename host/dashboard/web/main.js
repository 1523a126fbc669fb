// Wires the page: asks the server, shows the answers and handles the controls.

import { keyedState, summary } from "./application.js";
import { charts } from "./charts.js";
import { byId, control, html, note, show } from "./dom.js";
import { findingRows, findings, unreachable } from "./findings.js";
import { byName, sentence, unix } from "./format.js";
import { appRows, costTable, hostRows, hues, replanTable, totals } from "./overview.js";
import { poll } from "./poll.js";
import { logLines, rejections, sampleLines, samplePoints } from "./records.js";
import { regionPlot } from "./region.js";
import { tree } from "./tree.js";

const viewVersion = 2;
const shownRecords = 20;

/** @type {View | undefined} */
let view;
/** Why the view is not the present. */
let failure = "";
/** The time of the view at which the page was paused. @type {number | undefined} */
let pausedAt;
/** Whether the chosen application is to be scrolled to once it is shown. */
let sought = location.hash !== "";
/** Whether the region's axes are the user's choice. Until then the one across is the chosen application. */
let axesChosen = false;
/** @type {Sampled[]} */
let sampled = [];

const reader = crypto.getRandomValues(new Uint32Array(4)).join("-");
const drawCharts = charts(byId("charts"));
const idle = () => pausedAt !== undefined || document.hidden;
const linked = () => new URLSearchParams(`app=${location.hash.slice(1)}`).get("app") ?? "";

/** @param {string} path @param {Record<string, string>} query */
const api = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;

/** @param {string} id @returns {(reason: string) => void} */
const excuse = (id) => (reason) => {
  // With the connection lost, the last answer is worth more than a second notice.
  if (!failure) show(byId(id), note(sentence(reason)));
};

function render() {
  const found = failure ? [unreachable(failure, view)] : view ? findings(view) : [];
  show(byId("findings"), ...findingRows(found));
  show(byId("announcement"), found.map((finding) => finding.what).join(". "));
  document.title = found.length > 0 ? `${found[0].what} · Weir` : "Weir";
  document.body.classList.toggle("stale", failure !== "");
  const [level, word] = failure ? ["bad", "offline"] : pausedAt === undefined ? ["good", "live"] : ["quiet", "paused"];
  byId("connection").className = `state ${level}`;
  show(byId("connection"), word);
  if (!view) return;

  show(byId("totals"), totals(view));
  show(byId("hosts"), ...hostRows(view.hosts));
  show(byId("replans"), replanTable(view.replans ?? []));
  renderList(view);
  renderApp(view);
}

/** Rows change places as their health does, and the focus goes with its application. @param {View} shown */
function renderList(shown) {
  const links = () => [...byId("apps").querySelectorAll("a")];
  const focused = links().find((link) => link === document.activeElement)?.hash;
  show(byId("apps"), ...appRows(shown, control("filter").value));
  if (focused) links().find((link) => link.hash === focused)?.focus({ preventScroll: true });
}

/** @param {View} shown */
function renderApp(shown) {
  const { app } = shown, hue = hues(shown.hosts);
  const counted = app && "read" in app && app.input.from ? app : undefined;
  const keyed = keyedState(app?.stages ?? [], hue);
  byId("tree").hidden = !counted;
  byId("charts").hidden = !counted;
  byId("records").hidden = !app;
  byId("state").hidden = keyed.length === 0;
  show(byId("summary"), ...summary(shown));
  show(byId("tree"), counted && tree(counted, hue, byId("tree").clientWidth));
  show(byId("keyed"), ...keyed);
  show(byId("rejected"), ...rejections(shown));
  show(byId("sampled"), ...samplePoints(app?.stages ?? []));
  drawCharts(shown, Number(control("span").value));
}

/** Scrolls to the chosen application, unless its heading is well in view. */
function reveal() {
  const { top } = byId("chosen").getBoundingClientRect();
  if (top < 0 || top > 0.6 * innerHeight) byId("chosen").scrollIntoView();
}

const askView = poll({
  every: 500, idle,
  // With no link the server chooses the worst, which then stays.
  url: () => api("view", { app: linked(), shown: view?.app?.name ?? "", at: String(pausedAt ?? "") }),
  /** @param {View} next */
  answered(next) {
    if (next.version !== viewVersion) return location.reload();
    const switched = !view || next.app?.name !== view.app?.name;
    view = next;
    failure = next.failure ?? "";
    render();
    if (sought) reveal();
    sought = false;
    if (!switched) return;
    control("sampled").value = "0";
    show(byId("log"), ...logLines([]));
    startSample();
    void askLog();
    if (!idle()) void askRegion();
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
  answered: (lines) => show(byId("log"), ...logLines((lines ?? []).filter((line) => unix(line.time) <= (pausedAt ?? Infinity)))),
});

const askSample = poll({
  every: 1000, idle, failed: excuse("sample"),
  url: () => (view?.app?.state === "running" && !idle() ? api("tail", { app: view.app.name, stage: control("sampled").value, reader }) : undefined),
  /** @param {Sampled[]} records */
  answered(records) {
    sampled = [...records.toReversed(), ...sampled].slice(0, shownRecords);
    show(byId("sample"), ...sampleLines(sampled));
  },
});

function startSample() {
  sampled = [];
  show(byId("sample"), ...(pausedAt === undefined ? sampleLines([]) : [note("The page is paused.")]));
  void askSample();
}

const askCosts = poll({
  every: 5000, idle, failed: excuse("costs"),
  url: () => api("services"),
  /** @param {Service[]} services */
  answered: (services) => show(byId("costs"), costTable(services)),
});

const askRegion = poll({
  every: 1500, idle, failed: excuse("region"),
  url: () => view && api("region", { x: axesChosen ? control("region-x").value : view.app?.name ?? "", y: control("region-y").value }),
  /** @param {Region} region */
  answered(region) {
    byId("axes").hidden = region.names.length < 2;
    for (const [id, chosen] of [["region-x", region.x], ["region-y", region.y]]) {
      show(byId(id), ...region.names.toSorted(byName).map((name) => html("option", {}, name)));
      if (control(id).value !== chosen) control(id).value = chosen;
    }
    show(byId("region"), ...regionPlot(region, view?.apps ?? []));
  },
});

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

/** A click on an application brings it into view. The arrow keys leave the list where it is. @param {MouseEvent} event */
function seek({ target }) {
  const link = target instanceof Element && target.closest("a");
  if (!link) return;
  if (link.hash === location.hash) reveal();
  else sought = true;
}

remember("span", () => view && render());
remember("theme", (theme) => {
  document.documentElement.dataset.theme = theme;
  if (view) render();
});
byId("pause").addEventListener("click", () => {
  pausedAt = pausedAt === undefined ? view?.time : undefined;
  show(byId("pause"), pausedAt === undefined ? "Pause" : "Resume");
  render();
  void askView(); // On a pause this has the server keep that moment, for the other applications.
});
byId("filter").addEventListener("input", render);
byId("apps").addEventListener("keydown", moveInList);
byId("apps").addEventListener("click", seek);
byId("findings").addEventListener("click", seek);
byId("sampled").addEventListener("change", startSample);
byId("axes").addEventListener("change", () => {
  axesChosen = true;
  void askRegion();
});
addEventListener("hashchange", askView);
addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
void askView();
void askCosts();
