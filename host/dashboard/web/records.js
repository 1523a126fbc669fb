// The chosen application's records and log, always as text.

import { html, note } from "./dom.js";
import { clock, count, size, unix } from "./format.js";

/** @param {string} text @param {number | undefined} whole the record's size, if this is only its start @param {boolean} mended */
const recordBox = (text, whole, mended) => html("pre", { class: "record" }, text,
  whole !== undefined && html("small", { class: "tag" }, `cut, of ${size(whole)}`),
  mended && html("small", { class: "tag" }, "\ufffd marks what is not UTF-8"));

/** @param {View} view */
export function rejections({ app, trusted }) {
  if (!app || !("read" in app)) return [note("Nothing is known of them.")];
  if (!trusted && app.rejected) return [note("To see them, open the link that Weir printed when it started, or sign in as the application's owner.")];
  if (!app.recent_rejected) return [note(app.rejected_file ? `They are in ${app.rejected_file}` : "None.")];
  return [
    ...app.recent_rejected.toReversed().map((r) => html("div", { class: "rejection" },
      html("p", {}, html("b", {}, r.stage), " ", html("small", {}, [r.source, r.unit, r.position].filter(Boolean).join(" ")), " ", html("bdi", {}, r.reason)),
      recordBox(r.record, r.size, r.record_base64 !== undefined))),
    app.rejected_file !== undefined && note(`All ${count(app.rejected)} are in ${app.rejected_file}`),
  ];
}

/** @param {Stage[]} stages */
export const samplePoints = (stages) => [
  html("option", { value: 0 }, "at the sinks"),
  ...stages.map((stage, i) => html("option", { value: i + 1 }, `after ${i + 1} ${stage.service}`)),
];

/** @param {Sampled[]} records newest first */
export function sampleLines(records) {
  if (records.length === 0) return [note("No record has passed here since you began to look.")];
  return records.map(({ text, size: whole, binary }) => recordBox(text, whole, binary ?? false));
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
