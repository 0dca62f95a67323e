// What a component reads and emits, stream by stream.

import { h } from "../core/dom.js";
import { latency } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { failures } from "./figures.js";
import { number, table, text } from "./table.js";
import { card } from "./widgets.js";

/** @import { Component, Detail, Input, State } from "../core/types.js" */

/** @param {Input} input */
export const groupingOf = ({ grouping }) =>
  (typeof grouping === "string" ? [[grouping]] : Object.entries(grouping))
    .map(([kind, fields]) => kind.replaceAll("_", " ") + (Array.isArray(fields) ? ` (${fields.join(", ")})` : ""))
    .join();

/**
 * @param {string} name The topology's.
 * @param {Component} component
 * @param {Detail} detail
 * @param {State} state
 */
export function streamCards(name, component, { inputs, outputs }, { checkpointed }) {
  /** @param {{component: string, stream: string}} row */
  const grouping = (row) =>
    component.inputs
      .filter((input) => input.component === row.component && input.stream === row.stream)
      .map(groupingOf)
      .join();
  /** @type {(source: string, stream: string) => import("../core/dom.js").Child} */
  const tap = (source, stream) =>
    h("a", { href: topologyLink(name, { component: source, tab: "tap", stream }) }, "Tap");
  const isSpout = component.kind === "spout";
  return [
    inputs.length > 0 &&
      card(
        "Inputs",
        table("inputs", inputs, (row) => JSON.stringify([row.component, row.stream]), [
          text(
            "Component",
            (row) => row.component,
            (row) => h("a", { href: topologyLink(name, { component: row.component }) }, row.component),
          ),
          text("Stream", (row) => row.stream),
          text("Grouping", grouping),
          number("Executed", (row) => row.executed),
          number("Acked", (row) => row.acked),
          number("Failed", (row) => row.failed, failures),
          number("Execute latency", (row) => row.execute, latency),
          number("Process latency", (row) => row.process, latency),
          number(
            "",
            () => 0,
            (_, row) => tap(row.component, row.stream),
          ),
        ]),
      ),
    outputs.length > 0 &&
      card(
        "Outputs",
        table("outputs", outputs, (row) => row.stream, [
          text("Stream", (row) => row.stream),
          text("Fields", (row) => component.streams.find(({ id }) => id === row.stream)?.fields.join(", ") ?? ""),
          number("Emitted", (row) => row.emitted),
          number("Transferred", (row) => row.transferred),
          isSpout && !checkpointed && number("Acked", (row) => row.acked),
          isSpout && number("Failed", (row) => row.failed, failures),
          isSpout && !checkpointed && number("Complete latency", (row) => row.complete, latency),
          number(
            "",
            () => 0,
            (_, row) => tap(component.id, row.stream),
          ),
        ]),
      ),
  ];
}
