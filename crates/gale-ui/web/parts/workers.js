// Worker processes, of one topology or on one supervisor.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age, bytes } from "../core/format.js";
import { link, topologyLink } from "../core/route.js";
import { restartButton } from "./actions.js";
import { workerLogLink } from "../logs/links.js";
import { number, table, text } from "./table.js";
import { card, empty, linkButton, status } from "./widgets.js";

/** @import { Summary } from "../core/types.js" */

/** @param {number} amount */
export const megabytes = (amount) => bytes(amount * 2 ** 20);

/** @param {number} cpuPercent */
export const cores = (cpuPercent) => `${cpuPercent / 100} ${cpuPercent === 100 ? "core" : "cores"}`;

/**
 * @param {Summary[]} topologies
 * @param {string} [supervisor] The id of the one whose workers to show.
 */
export function workersCard(topologies, supervisor) {
  const rows = topologies
    .flatMap((summary) => summary.workers.map((worker) => ({ ...worker, summary })))
    .filter(({ supervisorId }) => supervisorId === (supervisor ?? supervisorId));
  const content = table("workers", rows, (row) => `${row.summary.id} ${address(row)}`, [
    text(
      "Worker",
      (row) => address(row),
      (row) =>
        supervisor ? address(row) : h("a", { href: link("supervisor", { id: row.supervisorId }) }, address(row)),
    ),
    !!supervisor &&
      text(
        "Topology",
        (row) => row.summary.name,
        ({ summary: { name } }) => h("a", { href: topologyLink(name) }, name),
      ),
    text(
      "Phase",
      (row) => row.phase,
      (row) => status(row.phase),
    ),
    number("Uptime", (row) => row.uptimeSecs, age),
    number("Pid", (row) => row.pid || null, String),
    number("Executors", (row) => row.executors),
    number("Restarts", (row) => row.restarts),
    number("CPU asked", (row) => row.cpuPercent, cores),
    number("Memory asked", (row) => row.memoryMb, megabytes),
    session.isAdmin &&
      number(
        "",
        () => 0,
        (_, row) =>
          h("span.controls", {}, linkButton("Log", workerLogLink(row.summary, row)), restartButton(row.summary, row)),
      ),
  ]);
  const none = empty(
    "No workers",
    supervisor ? "No topology has been placed here." : "The topology is waiting for slots.",
  );
  return card("Workers", rows.length ? content : none);
}
