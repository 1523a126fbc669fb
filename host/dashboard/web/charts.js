// The chosen application's rate, latency and shed share over time, with re-plans marked.

import { html, show } from "./dom.js";
import { clock, compact, percent, rate, seconds, unix } from "./format.js";

/**
 * @typedef {{label: string, color: string, of: (p: Point) => number | null, dashed?: boolean, filled?: boolean}} Line
 * @typedef {{title: string, lines: Line[], when?: (sheds: boolean) => boolean, value: (n: number) => string, tick: (n: number) => string, top: (max: number) => number}} Kind
 */

const height = 150;
const font = `11px ${getComputedStyle(document.body).fontFamily}`;

/** @type {Kind[]} */
const kinds = [
  {
    title: "Rate", value: rate, tick: compact, top: (max) => 1.15 * max || 1,
    lines: [
      { label: "kept", color: "--accent", of: (p) => p.rate * (1 - p.shed), filled: true },
      { label: "read", color: "--text", of: (p) => p.rate },
    ],
  },
  {
    title: "Latency", value: seconds, tick: seconds, top: (max) => 1.2 * max || 0.01,
    lines: [
      { label: "mean of a second", color: "--accent", of: (p) => p.latency || null },
      { label: "target", color: "--bad", of: (p) => p.target || null, dashed: true },
    ],
  },
  {
    title: "Shed", value: percent, tick: percent, top: () => 1, when: (sheds) => sheds,
    lines: [{ label: "of those read", color: "--warn", of: (p) => p.shed, filled: true }],
  },
  {
    title: "Lag", value: seconds, tick: seconds, top: (max) => Math.max(1, 1.2 * max), when: (sheds) => !sheds,
    lines: [{ label: "longest wait", color: "--warn", of: (p) => p.lag, filled: true }],
  },
];

/** Returns the points that no line reaches, which would otherwise not be drawn. @param {uPlot} plot @param {number} series */
function lonePoints(plot, series) {
  const values = Array.from(plot.data[series], (value) => typeof value === "number");
  return values.flatMap((present, i) => (present && !values[i - 1] && !values[i + 1] ? [i] : []));
}

/** A canvas cannot use CSS variables, so this finds what one comes to in the present theme. @param {Element} within @param {string} name */
function paint(within, name) {
  const probe = within.appendChild(html("i", { class: "probe", "--color": `var(${name})` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

class Chart {
  /** @type {Point[]} */
  points = [];
  /** @type {number[]} */
  marks = [];

  /** @param {HTMLElement} parent @param {Kind} kind */
  constructor(parent, kind) {
    this.kind = kind;
    this.caption = html("figcaption", {});
    this.frame = html("div", { class: "frame", role: "img", "aria-label": `${kind.title} over time` });
    this.figure = parent.appendChild(html("figure", {}, this.caption, this.frame));
    this.plot = new uPlot(this.options(), [[], ...kind.lines.map(() => [])], this.frame);
    new ResizeObserver(() => this.plot.setSize({ width: this.frame.clientWidth, height })).observe(this.frame);
  }

  /** @returns {uPlot.Options} */
  options() {
    /** @param {string} name */
    const color = (name) => () => paint(this.caption, name);
    const axis = { font, stroke: color("--muted"), ticks: { show: false }, grid: { stroke: color("--line"), width: 1 } };
    return {
      width: this.frame.clientWidth, height, padding: [10, 26, 0, 0], legend: { show: false },
      cursor: { y: false, sync: { key: "time" }, drag: { x: false }, points: { show: false } },
      scales: { y: { range: (_plot, _min, max) => [0, this.kind.top(max ?? 0)] } },
      axes: [
        { ...axis, size: 24, space: 70, grid: { show: false }, values: (_plot, times) => times.map(clock) },
        { ...axis, size: 52, space: 26, values: (_plot, ticks) => ticks.map(this.kind.tick) },
      ],
      series: [{}, ...this.kind.lines.map((line) => ({
        stroke: color(line.color), width: 1.5, dash: line.dashed ? [5, 4] : undefined,
        points: { show: false, filter: lonePoints, size: 5, fill: color(line.color) },
        fill: line.filled ? () => color(line.color)().replace(")", ", 0.16)") : undefined,
      }))],
      hooks: { drawAxes: [(plot) => this.drawMarks(plot)], setCursor: [(plot) => this.describe(plot.cursor.idx)] },
    };
  }

  /** @param {uPlot} plot */
  drawMarks(plot) {
    const { ctx, bbox } = plot;
    const size = 3.5 * devicePixelRatio;
    ctx.save();
    ctx.fillStyle = paint(this.caption, "--mark");
    // Re-plans that come close together share a mark.
    let free = bbox.left;
    for (const x of this.marks.map((time) => Math.round(plot.valToPos(time, "x", true)))) {
      if (x < free || x > bbox.left + bbox.width) continue;
      free = x + 4 * size;
      ctx.globalAlpha = 0.18;
      ctx.fillRect(x, bbox.top, 1, bbox.height);
      ctx.globalAlpha = 1;
      ctx.fill(new Path2D(`M${x + 0.5} ${bbox.top} l${-size} ${-1.6 * size} h${2 * size} z`));
    }
    ctx.restore();
  }

  /** Writes the values under the pointer, or else the latest. @param {number | null | undefined} index */
  describe(index) {
    show(this.caption, html("b", {}, this.kind.title), ...this.kind.lines.map((line) => {
      const point = typeof index === "number" ? this.points[index] : this.points.findLast((p) => line.of(p) !== null);
      const value = point ? line.of(point) : null;
      return value !== null && html("span", { class: "key", "--color": `var(${line.color})` }, `${this.kind.value(value)} `, html("small", {}, line.label));
    }));
  }

  /** @param {Point[]} points @param {number[]} marks @param {{min: number, max: number}} times */
  update(points, marks, times) {
    this.points = points;
    this.marks = marks;
    this.plot.batch(() => {
      this.plot.setData([points.map((p) => p.time), ...this.kind.lines.map((line) => points.map(line.of))], false);
      this.plot.setScale("x", times);
    });
    this.describe(this.plot.cursor.idx);
  }
}

/** Makes the charts, and returns the function that updates them. @param {HTMLElement} parent */
export function charts(parent) {
  const all = kinds.map((kind) => new Chart(parent, kind));
  /** @param {View} view @param {number} span in seconds */
  return ({ time, app, points = [], replans = [] }, span) => {
    const max = app?.state === "running" ? time : (points.at(-1)?.time ?? time);
    const shown = points.filter((_, i) => (points[i + 1] ?? points[i]).time >= max - span);
    // A young application fills the width, rather than huddling at the right.
    const min = Math.min(max - span / 6, Math.max(max - span, shown[0]?.time ?? 0));
    for (const chart of all) {
      chart.figure.hidden = chart.kind.when?.(app !== undefined && "target" in app) === false;
      chart.update(shown, replans.map((replan) => unix(replan.time)), { min, max });
    }
  };
}
