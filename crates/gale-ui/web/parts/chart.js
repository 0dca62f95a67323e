// Line charts over time. Pointing at one, or pressing the arrow keys in it, reads the same moment in all.

import { h } from "../core/dom.js";
import { clock, latency, percent, rate } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { countsFailures, isTimed } from "./figures.js";
import { card, empty, swatch } from "./widgets.js";

/** @import { Figures, Point } from "../core/types.js" */
/** @typedef {[field: keyof Point, colour: string]} Series */

/** @type {number | null} */
let pointedMs = null;

/** @param {number | null} unixMs */
function pointAt(unixMs) {
  pointedMs = unixMs;
  redraw();
}

/**
 * @param {Figures} figures
 * @param {"topology" | "spout" | "bolt"} subject
 */
export function charts({ points, state }, subject) {
  const isBolt = subject === "bolt";
  /** @type {Series[]} */
  const flow = [[isBolt ? "executed" : "emitted", "busy"]];
  if (isTimed(subject, state)) flow.push(["acked", "good"]);
  return h(
    "div.charts",
    {},
    chart(subject === "topology" ? "Spout throughput" : "Throughput", points, flow, rate),
    isTimed(subject, state) &&
      chart(
        isBolt ? "Execute latency" : "Complete latency",
        points,
        [
          ["p50", "busy"],
          ["p99", "tail"],
        ],
        latency,
      ),
    countsFailures(subject, state) && chart("Failure rate", points, [["failed", "bad"]], rate),
    subject !== "topology" &&
      chart(
        "Share of time",
        points,
        [
          ["busy", "busy"],
          ["blocked", "blocked"],
        ],
        percent,
        1,
      ),
  );
}

/**
 * The least round number that is no smaller, and whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10);
}

/**
 * @param {string} title
 * @param {Point[]} points
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @param {number} [ceiling]
 */
function chart(title, points, series, format, ceiling) {
  if (points.length < 2) return card(title, empty("No history yet", "It starts ten seconds after the workers do."));
  const values = points.flatMap((point) => series.map(([field]) => point[field])).filter((value) => value !== null);
  if (!values.length) return card(title, empty("Nothing was timed", "No tuple was completed in this window."));
  const top = ceiling ?? roundUp(Math.max(...values) || 1);
  const [first, last] = [points[0], points[points.length - 1]];
  /** @param {Point} point */
  const across = (point) => (100 * (point.unixMs - first.unixMs)) / (last.unixMs - first.unixMs || 1);
  /** @param {number} unixMs */
  const nearest = (unixMs) =>
    points.reduce((a, b) => (Math.abs(a.unixMs - unixMs) <= Math.abs(b.unixMs - unixMs) ? a : b));
  const read = pointedMs === null ? last : nearest(pointedMs);

  const lines = series.map(([field, colour]) => {
    const steps = points.map((point, index) => {
      const value = point[field];
      if (value === null) return "";
      const place = `${across(point).toFixed(2)} ${(100 - (100 * value) / top).toFixed(2)}`;
      // The step of no length makes a dot of a point that has no neighbours.
      return (points[index - 1]?.[field] ?? null) === null ? `M${place}h0` : `L${place}`;
    });
    return h("path", { class: colour, d: steps.join("") });
  });
  const legend = series.map(([field, colour]) => {
    const value = read[field];
    return h("span.key", {}, swatch(colour), `${field} `, h("b", {}, value === null ? "–" : format(value)));
  });
  const plot = h(
    "svg",
    {
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      tabindex: 0,
      "aria-label": `${title} over time. The arrow keys read earlier values.`,
      onpointermove: (/** @type {PointerEvent & {currentTarget: Element}} */ event) => {
        const { left, width } = event.currentTarget.getBoundingClientRect();
        pointAt(first.unixMs + ((event.clientX - left) / width) * (last.unixMs - first.unixMs));
      },
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (step) pointAt((points[points.indexOf(read) + step] ?? read).unixMs);
      },
      onpointerleave: () => pointAt(null),
      onblur: () => pointAt(null),
    },
    h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
    lines,
    pointedMs !== null && h("path.cursor", { d: `M${across(read)} 0V100` }),
  );
  const times = pointedMs === null ? [first, last] : [read];
  return card(
    title,
    h(
      "div.chart",
      {},
      h("div.legend", {}, legend),
      h(
        "div.scale",
        {},
        [top, top / 2, 0].map((value) => h("span", {}, format(value))),
      ),
      plot,
      h(
        "div.times",
        {},
        times.map(({ unixMs }) => h("span", {}, clock(unixMs))),
      ),
    ),
  );
}
