// Draws the rates that two applications can have together, and where they are now.

import { html, note, svg } from "./dom.js";
import { compact, headroom, percent, rate, sentence } from "./format.js";

const width = 320, height = 190, left = 38, right = 16, top = 8, bottom = 20;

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

/** The highest first rate that fits beside a second one, or 0 if that is too high by itself. @param {Pair[]} corners @param {number} other */
function reach(corners, other) {
  const crossings = corners.slice(1).map(([x2, y2], i) => {
    const [x1, y1] = corners[i];
    if (other > Math.max(y1, y2)) return 0;
    if (other <= Math.min(y1, y2)) return y1 === y2 ? Math.max(x1, x2) : y1 < y2 ? x1 : x2;
    return x1 + ((other - y1) / (y2 - y1)) * (x2 - x1);
  });
  return Math.max(0, ...crossings);
}

/** @param {string} name @param {number} now @param {number} limit @param {number} [alone] */
function room(name, now, limit, alone) {
  const left = now >= limit ? (limit > 0 ? `${percent(now / limit - 1)} over` : "no room") : `room to grow ${headroom(limit / now - 1)}`;
  return html("p", {}, html("b", {}, name), ` ${rate(now)}, limit ${rate(limit)}: ${left}`,
    alone !== undefined && alone > 1.01 * limit && html("span", { class: "muted" }, ` (${rate(alone)} alone)`));
}

/** The region knows only CPU and bandwidth, so rates that fit it prove nothing. @param {boolean} fits @param {string[]} flows @param {Outline[]} apps */
function verdict(fits, flows, apps) {
  const troubled = apps.find(({ name, health }) => ["shedding", "behind", "stalled"].includes(health) && flows.some((flow) => flow.split("#")[0] === name));
  const level = fits && !troubled ? "good" : "warn";
  return {
    level,
    line: html("p", {}, html("span", { class: `state ${level}` }, fits ? (troubled ? "not keeping up" : "inside") : "outside"),
      fits && troubled && html("span", { class: "muted" }, ` The measured costs would fit, yet ${troubled.name} is ${troubled.health}.`)),
  };
}

/** @param {Region} region @param {Outline[]} apps */
export function regionPlot({ x: xName, y: yName, corners, limits = {}, rates = {}, trail = [], note: why = "" }, apps) {
  if (!corners) {
    const known = Object.entries(limits).map(([name, limit]) => ({ name, limit, now: rates[name] ?? 0 }));
    const only = known.length === 1 && !yName ? known[0] : undefined;
    return [
      note(sentence(`nothing to draw: ${why}`)),
      ...(only ? [verdict(only.now <= only.limit, [only.name], apps).line, room(only.name, only.now, only.limit)]
        : known.map(({ name, limit, now }) => note(`${name} is offered ${rate(now)}, and alone could take ${rate(limit)}.`))),
    ];
  }
  /** @type {Pair} */
  const now = [rates[xName] ?? 0, rates[yName] ?? 0];
  const xLimit = reach(corners, now[1]), yLimit = reach(corners.map(([across, up]) => [up, across]), now[0]);
  const { level, line } = verdict(now[0] <= xLimit && now[1] <= yLimit, [xName, yName], apps);
  const all = [...corners, ...trail, now];
  const x = axis(all.map((p) => p[0]), left, width - right);
  const y = axis(all.map((p) => p[1]), height - bottom, top);
  /** @param {Pair[]} pairs */
  const points = (pairs) => pairs.map((p) => `${x.at(p[0])},${y.at(p[1])}`).join(" ");
  return [
    html("p", { class: "muted" }, `↑ ${yName}`),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `The rates of ${xName} and ${yName} that fit together` },
      ...x.ticks.flatMap((tick) => [
        svg("path", { class: "grid", d: `M${x.at(tick)} ${top}V${y.at(0)}` }),
        svg("text", { x: x.at(tick), y: y.at(0) + 14, "text-anchor": "middle" }, compact(tick)),
      ]),
      ...y.ticks.flatMap((tick) => [
        svg("path", { class: "grid", d: `M${left} ${y.at(tick)}H${width - right}` }),
        svg("text", { x: left - 6, y: y.at(tick) + 4, "text-anchor": "end" }, compact(tick)),
      ]),
      svg("polygon", { points: points([[0, 0], ...corners]) }),
      svg("polyline", { points: points([...trail, now]) }),
      svg("circle", { class: level, cx: x.at(now[0]), cy: y.at(now[1]), r: 5 })),
    html("p", { class: "muted across-label" }, `${xName} →`),
    line,
    room(xName, now[0], xLimit, limits[xName]),
    room(yName, now[1], yLimit, limits[yName]),
  ];
}
