// Errors, and why tuples failed.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, moment, percent } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { workerLogLink } from "../logs/links.js";
import { number, table, text } from "./table.js";
import { card, empty, meter } from "./widgets.js";

/** @import { Fault, Figures, Summary, Topology } from "../core/types.js" */

/** Enough of a message to tell its line in the log from others. */
const SOUGHT_CHARS = 200;
/** The first release took an error's time after it had logged it. */
const LOGGING_MS = 10;

/**
 * Each component's latest error. A bad record stands in only where there is no other.
 * @param {Fault[]} errors Oldest first.
 */
export function latestErrors(errors) {
  const ranked = errors.toSorted((a, b) => Number(b.isBadRecord) - Number(a.isBadRecord));
  return new Map(ranked.map(({ component, message }) => [component, message]));
}

/**
 * @param {Pick<Summary, "id" | "name">} topology
 * @param {Fault} error
 * @param {boolean} isRunning
 */
function errorItem(topology, { component, task, unixMs, message, inputSource, inputValues, worker }, isRunning) {
  const line = { at: unixMs - LOGGING_MS, text: [...message.split("\n")[0]].slice(0, SOUGHT_CHARS).join("") };
  const tap = { component: inputSource, tab: "tap", containing: inputValues.replace(/\.\.\.$/, "") };
  return h(
    "li",
    { key: `${task} ${unixMs} ${message}` },
    h(
      "p.facts",
      {},
      isRunning ? h("a", { href: topologyLink(topology.name, { component }) }, component) : h("span", {}, component),
      h("span", {}, `task ${task}`),
      h("time", {}, moment(unixMs)),
      session.isAdmin && [
        h("a", { href: workerLogLink(topology, worker, line) }, `Log of ${address(worker)}`),
        isRunning && inputSource && h("a", { href: topologyLink(topology.name, tap) }, "Tap this tuple"),
      ],
    ),
    h("pre", {}, message),
  );
}

/**
 * @param {Pick<Summary, "id" | "name">} topology
 * @param {Fault[]} errors Oldest first.
 */
export function errorCards(topology, errors, isRunning = true) {
  /** @param {boolean} isBadRecord */
  const list = (isBadRecord) => {
    const items = errors.filter((error) => error.isBadRecord === isBadRecord).reverse();
    return (
      items.length > 0 &&
      h(
        "ol.errors",
        {},
        items.map((error) => errorItem(topology, error, isRunning)),
      )
    );
  };
  const [faults, records] = [list(false), list(true)];
  const none = empty("No errors", "An error that a spout or bolt returns or reports appears here, as does a panic.");
  return [
    card("Errors", faults || none, faults && "Newest first"),
    records && card("Bad and late records", records, "A sample of those that were set aside, newest first"),
  ];
}

/**
 * Why tuples failed over the window.
 * @param {Topology} topology
 * @param {Figures} figures
 * @param {string} [spout] The one spout whose tuples matter.
 */
export function failuresCard({ summary: { name }, components }, { subject, components: measured, state }, spout) {
  const lost = state.checkpointed ? "Replayed after a rollback" : "Lost with a worker or connection";
  const reached = downstream(components, spout);
  const bolts = measured.filter(({ id, inputs }) => inputs.length > 0 && (!spout || reached.has(id)));
  const causes = [
    ...bolts.map(({ id, failed }) => ({ cause: "Failed by ", component: id, amount: failed })),
    { cause: "Timed out", component: "", amount: subject.timedOut },
    { cause: lost, component: "", amount: subject.lost },
  ].filter(({ component, amount }) => amount > 0 || !component);
  const total = causes.reduce((sum, { amount }) => sum + amount, 0);
  const content = table(
    "failures",
    causes,
    (row) => row.cause + row.component,
    [
      text(
        "Cause",
        (row) => row.cause + row.component,
        ({ cause, component }) => [cause, component && h("a", { href: topologyLink(name, { component }) }, component)],
      ),
      number("Tuples", (row) => row.amount),
      number(
        "Share",
        (row) => row.amount / total,
        (share) => meter(share, percent(share)),
      ),
    ],
    "Tuples",
  );
  return card(
    "Failures",
    total ? content : empty("No tuple failed in this window"),
    spout && total > 0 && "A bolt's count is of all that it reads",
  );
}

/**
 * @param {Topology["components"]} components
 * @param {string} [source]
 */
function downstream(components, source) {
  const reached = new Set([source]);
  for (const id of reached) {
    for (const reader of components)
      if (reader.inputs.some(({ component }) => component === id)) reached.add(reader.id);
  }
  return reached;
}
