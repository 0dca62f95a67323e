// Links to logs. Only an admin can follow them.

import { link } from "../core/route.js";

/** @import { Slot, Summary } from "../core/types.js" */

/**
 * @param {Summary} summary
 * @param {Slot} worker
 */
export const workerLogLink = ({ id, name }, { supervisorId, port }) =>
  link("log", { name, source: supervisorId, file: `${id}/${port}/worker.log` });

/** @param {string} source A supervisor's id, or a nimbus's address. */
export const daemonLogLink = (source) => link("log", { source });
