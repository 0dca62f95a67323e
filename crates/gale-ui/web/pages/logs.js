// The logs that the hosts still have, also those of topologies that have ended.

import { link } from "../core/route.js";
import { LogFiles } from "../logs/files.js";
import { heading } from "../parts/widgets.js";

/** @import { Page } from "../core/types.js" */

/** Each listing calls every daemon, and opens every log that it has. */
const RELIST_MS = 15_000;

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function logsPage({ name }) {
  const logs = new LogFiles();
  let listedMs = 0;
  return {
    close: () => logs.stop(),
    async load() {
      if (Date.now() - listedMs > RELIST_MS) {
        await logs.refresh({ topology: name });
        listedMs = Date.now();
      }
      return () => [
        heading({
          trail: name ? [["Logs", link("logs")]] : [],
          title: name ? `Logs of ${name}` : "Logs",
          facts: ["Logs are kept for a time after their topology has ended."],
        }),
        logs.view(),
      ];
    },
  };
}
