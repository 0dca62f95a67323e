// The supervisors, and each one's workers and logs.

import { ApiError, get, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age, count } from "../core/format.js";
import { link } from "../core/route.js";
import { LogFiles } from "../logs/files.js";
import { daemonLogLink } from "../logs/links.js";
import { number, table, text } from "../parts/table.js";
import { card, empty, heading, linkButton, meter, pill, sentence, tiles } from "../parts/widgets.js";
import { cores, megabytes, workersCard } from "../parts/workers.js";

/** @import { Cluster, Page } from "../core/types.js" */

/** @param {Cluster} cluster */
export function supervisorsCard({ supervisors }) {
  const byAddress = supervisors.toSorted((a, b) => address(a).localeCompare(address(b)));
  const content = table("supervisors", byAddress, (row) => row.id, [
    text(
      "Address",
      (row) => address(row),
      (row) => [
        h("a", { href: link("supervisor", { id: row.id }) }, address(row)),
        " ",
        row.isDrained && pill("warn", "Drained"),
      ],
    ),
    number(
      "Slots used",
      (row) => row.workers,
      (used, { slots }) => meter(used / slots.length, `${used} of ${slots.length}`),
    ),
    number(
      "CPU asked",
      (row) => row.cpuPercentRequested,
      (asked, row) => meter(asked / row.cpuPercent, `${asked / 100} of ${cores(row.cpuPercent)}`),
    ),
    number(
      "Memory asked",
      (row) => row.memoryMbRequested,
      (asked, row) => meter(asked / row.memoryMb, `${megabytes(asked)} of ${megabytes(row.memoryMb)}`),
    ),
    number("Uptime", (row) => (row.version ? row.uptimeSecs : null), age),
    text("Version", (row) => row.version || "–"),
    session.isAdmin &&
      number(
        "",
        () => 0,
        (_, { id }) => h("a", { href: daemonLogLink(id) }, "Log"),
      ),
  ]);
  const none = empty(
    "No supervisor is running",
    sentence("Topologies need one to run on. Start it with `gale supervisor`."),
  );
  return card("Supervisors", supervisors.length ? content : none);
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function supervisorPage({ id }) {
  const logs = new LogFiles();
  return {
    close: () => logs.stop(),
    async load() {
      /** @type {Cluster} */
      const cluster = await get("ui/cluster");
      const supervisor = cluster.supervisors.find((known) => known.id === id);
      if (!supervisor) throw new ApiError(404, `no supervisor \`${id}\` is running`);
      await logs.refresh({ source: id });
      const { slots, workers, version, uptimeSecs } = supervisor;
      return () => [
        heading({
          trail: [["Cluster", link("")]],
          title: `Supervisor ${address(supervisor)}`,
          badge: supervisor.isDrained && pill("warn", "Drained"),
          facts: [version && `up ${age(uptimeSecs)}`, version && `Gale ${version}`, supervisor.platform, id],
          actions: session.isAdmin && linkButton("Supervisor log", daemonLogLink(id)),
        }),
        tiles([
          ["Slots used", `${count(workers)} of ${count(slots.length)}`, `ports ${slots.join(", ")}`],
          ["CPU asked", cores(supervisor.cpuPercentRequested), `of ${cores(supervisor.cpuPercent)}`],
          ["Memory asked", megabytes(supervisor.memoryMbRequested), `of ${megabytes(supervisor.memoryMb)}`],
        ]),
        workersCard(cluster.topologies, id),
        logs.view(),
      ];
    },
  };
}
