// The nimbuses, and the leader's settings.

import { get, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age } from "../core/format.js";
import { daemonLogLink } from "../logs/links.js";
import { configCard } from "../parts/config.js";
import { number, table, text } from "../parts/table.js";
import { callout, card, heading, pill, sentence } from "../parts/widgets.js";

/** @import { Cluster, Page } from "../core/types.js" */

/** @returns {Page} */
export const nimbusPage = () => ({
  async load() {
    /** @type {[Cluster, {nimbuses: {host: string, port: number, status: string}[]}]} */
    const [{ nimbuses, config }, seeded] = await Promise.all([get("ui/cluster"), get("v1/nimbus/summary")]);
    const offlineSeeds = seeded.nimbuses.filter(({ status }) => status === "Offline").map(address);
    return () => [
      heading({
        title: "Nimbus",
        facts: ["One leads, and any others stand by. Topologies keep running even without a leader."],
      }),
      offlineSeeds.map((seed) =>
        callout("warn", sentence(`\`${seed}\` is in \`nimbus.seeds\`, but no nimbus runs by that name.`)),
      ),
      card(
        "Nimbuses",
        table("nimbuses", nimbuses, (row) => row.address, [
          text("Address", (row) => row.address),
          text(
            "Status",
            (row) => String(row.isLeader),
            (row) => (row.isLeader ? pill("good", "Leader") : pill("plain", "Standby")),
          ),
          text("Version", (row) => row.version),
          number("Uptime", (row) => row.uptimeSecs, age),
          session.isAdmin &&
            number(
              "",
              () => 0,
              (_, row) => h("a", { href: daemonLogLink(row.address) }, "Log"),
            ),
        ]),
      ),
      configCard("The leader's configuration", config),
    ];
  },
});
