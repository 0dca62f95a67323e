// Storm's tables of figures, and Gale's additions to them.

import { h } from "../core/dom.js";
import { age, count, decimal, latency, percent, rate } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { latestErrors } from "./errors.js";
import { number, table, text } from "./table.js";
import { card, choice, chosen, meter, tiles } from "./widgets.js";

/** @import { Figures, Measured, State, Stats, Topology } from "../core/types.js" */
/** @typedef {"topology" | "spout" | "bolt"} Kind */

/** @type {[string, string][]} */
const WINDOWS = [
  ["600", "10 minutes"],
  ["10800", "3 hours"],
  ["86400", "1 day"],
  ["0", "All time"],
];
const SKEWED = 1.5;

export const chosenWindow = () => chosen("window", WINDOWS);

/** @param {Figures} figures */
export const windowPicker = ({ spanSecs }) =>
  h(
    "div.section",
    {},
    h("h2", {}, "Figures ", h("small", {}, `over the last ${age(spanSecs)}`)),
    choice("window", WINDOWS),
  );

/** @param {number} failed */
export const failures = (failed) => h("span", { class: failed > 0 && "alarming" }, count(failed));

/** @param {number} skew */
const skewText = (skew) =>
  h("span", { class: skew >= SKEWED && "notable" }, skew ? `${skew.toFixed(1)}×` : count(null));

/**
 * Whether acks and latency mean anything. A checkpointed topology tracks no trees, so its spouts have neither.
 * @param {Kind} kind
 * @param {State} state
 */
export const isTimed = (kind, state) => kind === "bolt" || !state.checkpointed;

/**
 * A topology's failures are its spouts', who hear of none if they rewind to a checkpoint.
 * @param {Kind} kind
 * @param {State} state
 */
export const countsFailures = (kind, state) => kind !== "topology" || !state.checkpointed;

/**
 * @template {Stats} Row
 * @param {Kind} kind
 * @param {State} state
 * @returns {(import("./table.js").Column<Row> | false)[]}
 */
export function statColumns(kind, state) {
  const isBolt = kind === "bolt";
  return [
    isBolt && number("Executed", (row) => row.executed),
    number("Emitted", (row) => row.emitted, count, "Calls to emit"),
    number("Transferred", (row) => row.transferred, count, "The copies that those calls sent"),
    isTimed(kind, state) && number("Acked", (row) => row.acked),
    countsFailures(kind, state) && number("Failed", (row) => row.failed, failures),
    isBolt && number("Execute latency", (row) => row.execute, latency, "Mean time inside execute"),
    isBolt &&
      number("Process latency", (row) => row.process, latency, "Mean time from the start of execute to the ack"),
    !isBolt &&
      isTimed(kind, state) &&
      number("Complete latency", (row) => row.complete, latency, "Mean time from an emit to the ack of its whole tree"),
  ];
}

/**
 * @param {Figures} figures
 * @param {Kind} kind
 * @param {Measured} [component]
 */
export function headline({ subject, spanSecs, state }, kind, component) {
  const isBolt = kind === "bolt";
  const { p50, p90, p99 } = subject.latency;
  /** @type {(label: string, amount: number, note?: string) => [string, string, string]} */
  const counted = (label, amount, note = "") => [label, count(amount), rate(amount / spanSecs) + note];
  const spread =
    p50 !== null &&
    Object.entries({ p50, p90, p99 }).map(([name, seconds]) => h("span", {}, `${name} ${latency(seconds)}`));
  return tiles([
    isBolt
      ? counted("Executed", subject.executed)
      : counted("Emitted", subject.emitted, kind === "topology" ? ", by all components" : ""),
    isTimed(kind, state) && counted("Acked", subject.acked),
    countsFailures(kind, state) && ["Failed", failures(subject.failed), rate(subject.failed / spanSecs)],
    isBolt
      ? ["Execute latency", latency(subject.execute), spread]
      : isTimed(kind, state) && ["Complete latency", latency(subject.complete), spread],
    !!component && ["Capacity", percent(component.capacity), "of its busiest executor"],
    !!component && ["Skew", skewText(component.skew), "heaviest load ÷ mean"],
  ]);
}

/**
 * @param {Figures} figures
 * @param {Kind} kind
 */
export const windowsCard = ({ windows, state }, kind) =>
  card(
    "All windows",
    table("windows", windows, (row) => row.window, [
      {
        title: "Window",
        value: (row) => row.window || Infinity,
        show: (row) => new Map(WINDOWS).get(String(row.window)),
      },
      ...statColumns(kind, state),
    ]),
  );

/**
 * @param {Topology} topology
 * @param {Figures} figures
 * @param {"spout" | "bolt"} kind
 */
export function componentsCard({ summary: { name }, components, errors }, figures, kind) {
  const ids = new Set(components.filter((component) => component.kind === kind).map(({ id }) => id));
  const latest = latestErrors(errors);
  const rows = figures.components.filter(({ id }) => ids.has(id));
  return (
    rows.length > 0 &&
    card(
      kind === "bolt" ? "Bolts" : "Spouts",
      table(
        kind,
        rows,
        (row) => row.id,
        [
          text(
            "Id",
            (row) => row.id,
            ({ id }) => h("a", { href: topologyLink(name, { component: id }) }, id),
          ),
          number("Executors", (row) => row.executors),
          number("Tasks", (row) => row.tasks),
          // Rounded, so that rows which look alike do not change places.
          kind === "bolt" &&
            number(
              "Capacity",
              (row) => Math.round(row.capacity * 100) / 100,
              (share) => meter(share, percent(share)),
              "The busy share of its busiest executor",
            ),
          ...statColumns(kind, figures.state),
          isTimed(kind, figures.state) &&
            number("p99", (row) => row.latency.p99, latency, "The latency that one tuple in a hundred exceeds"),
          number("Skew", (row) => row.skew, skewText, "The load of its most loaded executor, against the mean"),
          text(
            "Last error",
            (row) => latest.get(row.id) ?? "",
            ({ id }) =>
              latest.has(id) &&
              h("a.excerpt", { href: topologyLink(name, { component: id, tab: "errors" }) }, latest.get(id)),
          ),
        ],
        "Capacity",
      ),
    )
  );
}

/**
 * The metrics that components keep themselves.
 * @param {Pick<Measured, "id" | "own">[]} components
 */
export function ownMetricsCard(components) {
  const rows = components.flatMap(({ id, own }) => own.map((metric) => ({ ...metric, id })));
  const hasSpread = rows.some(({ kind }) => kind === "histogram");
  return (
    rows.length > 0 &&
    card(
      "Own metrics",
      table("own", rows, (row) => JSON.stringify([row.id, row.kind, row.name]), [
        text("Name", (row) => row.name),
        components.length > 1 && text("Component", (row) => row.id),
        text("Kind", (row) => row.kind),
        number(
          "Value",
          (row) => row.value,
          (value, row) => (row.kind === "gauge" ? decimal(value) : count(value)),
          "For a histogram, how many values it has",
        ),
        .../** @type {const} */ (["mean", "p50", "p90", "p99"]).map(
          (field) =>
            hasSpread &&
            number(
              field.replace("mean", "Mean"),
              (/** @type {(typeof rows)[number]} */ row) => row[field] ?? null,
              (value) => decimal(Number(value.toPrecision(3))),
            ),
        ),
      ]),
    )
  );
}
