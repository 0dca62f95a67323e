// Executors: the call that each is in, and how evenly they share the load.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age, percent, tasks } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { workerLogLink } from "../logs/links.js";
import { statColumns } from "./figures.js";
import { keptColumns } from "./state.js";
import { number, table, text } from "./table.js";
import { card, empty, meter, pill } from "./widgets.js";

/** @import { Executor, Topology } from "../core/types.js" */
/** @import { Kind } from "./figures.js" */

const LONG_CALL_MS = 5000;

/**
 * What an executor is doing at this moment, and for how long.
 * @param {Executor} executor
 */
export function presentCall({ state, call, stateMs }) {
  if (state === "DOWN") return pill("bad", "not reporting");
  const words =
    state === "IDLE" ? "idle" : state === "BUSY" ? `in ${call || "a call"}` : `blocked${call && ` in ${call}`}`;
  const tone = state === "IDLE" ? "plain" : state === "BLOCKED" ? "warn" : stateMs >= LONG_CALL_MS ? "bad" : "info";
  return pill(tone, `${words} for ${stateMs < 1000 ? `${stateMs || "<1"} ms` : age(stateMs / 1000)}`);
}

/**
 * @param {Topology} topology
 * @param {Executor[]} executors
 * @param {Kind} kind
 */
export function executorsCard({ summary, present: { state } }, executors, kind) {
  if (!executors.length) return card("Executors", empty("None is running", "The topology is waiting for slots."));
  const isMixed = kind === "topology";
  /** @param {Executor} row */
  const load = (row) => (kind === "bolt" ? row.executed : row.emitted);
  const total = executors.reduce((sum, row) => sum + load(row), 0);
  return card(
    "Executors",
    table("executors", executors, (row) => row.firstTask, [
      text(
        "Id",
        (row) => tasks(row),
        (row) =>
          h("a", { href: topologyLink(summary.name, { component: row.component, task: row.firstTask }) }, tasks(row)),
      ),
      isMixed &&
        text(
          "Component",
          (row) => row.component,
          (row) => h("div.name", {}, row.component),
        ),
      {
        title: "Now",
        value: (row) => (row.state === "IDLE" ? 0 : row.stateMs),
        show: (row) => h("span.now", {}, presentCall(row)),
      },
      {
        title: "Worker",
        value: (row) => row.worker,
        show: (row) => {
          const worker = summary.workers[row.worker];
          return (
            worker && [
              address(worker),
              session.isAdmin && [" ", h("a", { href: workerLogLink(summary, worker) }, "log")],
            ]
          );
        },
      },
      number("Uptime", (row) => row.uptimeSecs, age),
      number(
        "Capacity",
        (row) => row.busy,
        (busy) => meter(busy, percent(busy)),
        "The share of its time spent busy",
      ),
      number("Blocked", (row) => row.blocked, percent, "The share of its time spent waiting for others"),
      !isMixed &&
        number("Load", (row) => (total ? load(row) / total : null), percent, "Its share of the component's tuples"),
      ...keptColumns(isMixed ? [] : executors, true),
      ...(isMixed ? statColumns("bolt", state).slice(0, state.checkpointed ? 3 : 5) : statColumns(kind, state)),
    ]),
  );
}
