// The supervisors, and each one's workers and logs.

import { ApiError, get, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age, count, since } from "../core/format.js";
import { link, topologyLink } from "../core/route.js";
import { LogFiles } from "../logs/files.js";
import { daemonLogLink } from "../logs/links.js";
import { number, table, text } from "../parts/table.js";
import { callout, card, empty, heading, linkButton, meter, pill, sentence, tiles } from "../parts/widgets.js";
import { cores, megabytes, workersCard } from "../parts/workers.js";

/** @import { Cluster, Page, Supervisor } from "../core/types.js" */

/** @param {Supervisor} supervisor */
const badges = ({ isDrained, downSinceUnixMs }) => [
  downSinceUnixMs > 0 && pill("bad", "Down"),
  isDrained && pill("warn", "Drained"),
];

/**
 * Since when a supervisor is down, and where each of its workers runs now.
 * @param {Supervisor} supervisor
 */
const whereabouts = ({ downSinceUnixMs, formerWorkers }) => [
  h("p", {}, `Down since ${since(downSinceUnixMs)}.`),
  formerWorkers.map(({ topology, port, fate }) =>
    h("p", {}, "The worker of ", h("a", { href: topologyLink(topology) }, topology), ` at port ${port} ${fate}.`),
  ),
];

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
        badges(row),
        row.downSinceUnixMs > 0 && h("div.prose.remedy", {}, whereabouts(row)),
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
    number("Uptime", (row) => (row.downSinceUnixMs ? null : row.uptimeSecs), age),
    text("Version", (row) => row.version || "–"),
    session.isAdmin &&
      number(
        "",
        () => 0,
        (_, { id, downSinceUnixMs }) => !downSinceUnixMs && h("a", { href: daemonLogLink(id) }, "Log"),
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
      const isUp = !supervisor.downSinceUnixMs;
      if (isUp) await logs.refresh({ source: id });
      const { slots, workers, version, uptimeSecs } = supervisor;
      return () => [
        heading({
          trail: [["Cluster", link("")]],
          title: `Supervisor ${address(supervisor)}`,
          badge: badges(supervisor),
          facts: [isUp && `up ${age(uptimeSecs)}`, version && `Gale ${version}`, supervisor.platform, id],
          actions: isUp && session.isAdmin && linkButton("Supervisor log", daemonLogLink(id)),
        }),
        !isUp && callout("bad", whereabouts(supervisor)),
        tiles([
          ["Slots used", `${count(workers)} of ${count(slots.length)}`, `ports ${slots.join(", ")}`],
          ["CPU asked", cores(supervisor.cpuPercentRequested), `of ${cores(supervisor.cpuPercent)}`],
          ["Memory asked", megabytes(supervisor.memoryMbRequested), `of ${megabytes(supervisor.memoryMb)}`],
        ]),
        workersCard(cluster.topologies, id),
        isUp && logs.view(),
      ];
    },
  };
}
