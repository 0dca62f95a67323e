// Links to logs. Only an admin can follow them.

import { link } from "../core/route.js";

/** @import { Slot, Summary } from "../core/types.js" */

/**
 * @param {Pick<Summary, "id" | "name">} summary
 * @param {Slot} worker
 * @param {{at: number, text: string}} [line] The first with this text, from this time on.
 */
export const workerLogLink = ({ id, name }, { supervisorId, port }, line) =>
  link("log", { name, source: supervisorId, file: `${id}/${port}/worker.log`, ...line });

/** @param {string} source A supervisor's id, or a nimbus's address. */
export const daemonLogLink = (source) => link("log", { source });
