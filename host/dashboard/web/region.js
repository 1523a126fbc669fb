// Draws the rates that two applications can have together, and where they are now.

import { html, note, svg } from "./dom.js";
import { compact, rate, sentence } from "./format.js";

const width = 320, height = 220, left = 50, right = 12, top = 8, bottom = 34;

/** An axis from 0 to past the largest value, with round ticks. @param {number[]} values @param {number} from @param {number} to */
function axis(values, from, to) {
  const end = 1.1 * Math.max(1, ...values);
  const power = 10 ** Math.floor(Math.log10(end / 5));
  const step = [1, 2, 5].map((n) => n * power).find((n) => end / n <= 5) ?? 10 * power;
  return {
    ticks: Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step),
    /** @param {number} value */
    at: (value) => from + (value / end) * (to - from),
  };
}

/** The region is convex, so a point is inside if it is under every edge. @param {Pair[]} corners @param {Pair} point */
function contains(corners, [x, y]) {
  const under = corners.slice(1).every(([x2, y2], i) => {
    const [x1, y1] = corners[i];
    return (x2 - x1) * (y - y1) <= (y2 - y1) * (x - x1);
  });
  return under && corners.some((corner) => x <= corner[0]) && corners.some((corner) => y <= corner[1]);
}

/** @param {Region} region */
export function regionPlot({ x: xName, y: yName, corners, limits = {}, trail = [], note: why = "" }) {
  const alone = Object.entries(limits).map(([name, limit]) => html("p", { class: "muted" }, `Alone, ${name} could take ${rate(limit)}.`));
  if (!corners) return [note(sentence(`nothing to draw: ${why}`)), ...alone];
  const all = [...corners, ...trail];
  const x = axis(all.map((p) => p[0]), left, width - right);
  const y = axis(all.map((p) => p[1]), height - bottom, top);
  /** @param {Pair[]} pairs */
  const points = (pairs) => pairs.map((p) => `${x.at(p[0])},${y.at(p[1])}`).join(" ");
  const now = trail.at(-1);
  const fits = now && contains(corners, now);
  return [
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The rates of ${xName} and ${yName} that fit together` },
      ...x.ticks.flatMap((tick) => [
        svg("path", { class: "grid", d: `M${x.at(tick)} ${top}V${y.at(0)}` }),
        svg("text", { x: x.at(tick), y: y.at(0) + 14, "text-anchor": "middle" }, compact(tick)),
      ]),
      ...y.ticks.flatMap((tick) => [
        svg("path", { class: "grid", d: `M${left} ${y.at(tick)}H${width - right}` }),
        svg("text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, compact(tick)),
      ]),
      svg("text", { x: (left + width - right) / 2, y: height - 4, "text-anchor": "middle" }, xName),
      svg("text", { transform: `translate(10 ${(top + y.at(0)) / 2}) rotate(-90)`, "text-anchor": "middle" }, yName),
      svg("polygon", { points: points([[0, 0], ...corners]) }),
      svg("polyline", { points: points(trail) }),
      now && svg("circle", { class: fits ? "good" : "warn", cx: x.at(now[0]), cy: y.at(now[1]), r: 5 })),
    now && html("p", {}, html("span", { class: fits ? "state good" : "state warn" }, fits ? "inside" : "outside"),
      html("span", { class: "muted" }, ` at ${rate(now[0])} and ${rate(now[1])}`)),
    ...alone,
  ];
}
