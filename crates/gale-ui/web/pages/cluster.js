// The cluster: its topologies, with what is wrong in each, and its size.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, count, latency, plural, rate } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { problemCallouts, problemPills } from "../parts/health.js";
import { number, table, text } from "../parts/table.js";
import { endedCard, fetchTimeline } from "../parts/timeline.js";
import { card, empty, heading, pill, sentence, status, tiles } from "../parts/widgets.js";
import { cores, megabytes } from "../parts/workers.js";
import { supervisorsCard } from "./supervisors.js";

/** @import { Cluster, Page, Supervisor, Timeline } from "../core/types.js" */

const MOST_ENDED = 10;

/** @returns {Page} */
export const clusterPage = () => ({
  async load() {
    /** @type {[Cluster, Timeline]} */
    const [cluster, { ended }] = await Promise.all([get("ui/cluster"), fetchTimeline("", MOST_ENDED)]);
    return () => [
      heading({
        title: "Cluster",
        facts: [`Gale ${cluster.nimbuses.find(({ isLeader }) => isLeader)?.version ?? ""}`],
      }),
      cluster.health.length > 0 &&
        h(
          "div.verdicts",
          {},
          problemCallouts(cluster.health, () => null),
        ),
      size(cluster),
      topologiesCard(cluster),
      supervisorsCard(cluster),
      endedCard(ended),
    ];
  },
});

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} amount
 */
const total = (items, amount) => items.reduce((sum, item) => sum + amount(item), 0);

/** @param {Cluster} cluster */
function size({ topologies, supervisors }) {
  const up = supervisors.filter((one) => !one.downSinceUnixMs);
  const [used, free] = [total(supervisors, (one) => one.workers), total(supervisors, (one) => one.freeSlots)];
  /**
   * A supervisor that is down offers nothing, but its workers may run on.
   * @type {(offered: (one: Supervisor) => number, used: (one: Supervisor) => number) => number}
   */
  const capacity = (offered, used) => total(supervisors, (one) => (one.downSinceUnixMs ? used : offered)(one));
  const slots = capacity(
    (one) => one.slots.length,
    (one) => one.workers,
  );
  const [down, drained] = [supervisors.length - up.length, slots - used - free];
  return tiles([
    ["Topologies", count(topologies.length), `${plural(up.length, "supervisor")} up${down ? `, ${down} down` : ""}`],
    [
      "Slots used",
      `${count(used)} of ${count(slots)}`,
      `${count(free)} free${drained > 0 ? `, ${count(drained)} drained` : ""}`,
    ],
    [
      "Executors",
      count(total(topologies, (one) => one.executors)),
      plural(
        total(topologies, (one) => one.tasks),
        "task",
      ),
    ],
    [
      "CPU asked",
      cores(total(supervisors, (one) => one.cpuPercentRequested)),
      `of ${cores(
        capacity(
          (one) => one.cpuPercent,
          (one) => one.cpuPercentRequested,
        ),
      )}`,
    ],
    [
      "Memory asked",
      megabytes(total(supervisors, (one) => one.memoryMbRequested)),
      `of ${megabytes(
        capacity(
          (one) => one.memoryMb,
          (one) => one.memoryMbRequested,
        ),
      )}`,
    ],
  ]);
}

/** @param {Cluster["topologies"][number]} topology */
function healthOf({ health, pulse }) {
  const bottleneck = pulse?.bottleneck.component;
  if (!health.length && !bottleneck) return "Nothing wrong";
  const title = health.map(({ cause }) => cause).join("\n");
  return h("span.controls", { title }, problemPills(health), bottleneck && pill("warn", `bottleneck: ${bottleneck}`));
}

/** @param {Cluster} cluster */
function topologiesCard({ topologies }) {
  const content = table(
    "topologies",
    topologies,
    (row) => row.id,
    [
      text(
        "Name",
        (row) => row.name,
        ({ name }) => h("a", { href: topologyLink(name) }, name),
      ),
      text(
        "Status",
        (row) => row.status,
        (row) => status(row.status),
      ),
      {
        title: "Health",
        value: ({ health, pulse }) =>
          total(health, ({ severity }) => (severity === "error" ? 100 : 2)) + Number(!!pulse?.bottleneck.component),
        show: healthOf,
      },
      number(
        "Acked",
        ({ pulse }) => (pulse && !pulse.checkpointed ? pulse.total.acked / pulse.spanSecs : null),
        rate,
        "Spouts' tuples, over the last ten seconds. A checkpointed topology has no acks",
      ),
      number(
        "Complete latency",
        ({ pulse }) => (pulse && !pulse.checkpointed ? pulse.total.complete : null),
        latency,
        "Over the last ten seconds",
      ),
      number("Workers", (row) => row.workers.length),
      number("Executors", (row) => row.executors),
      number("Tasks", (row) => row.tasks),
      number("Uptime", (row) => row.uptimeSecs, age),
      text("Owner", (row) => row.owner || "–"),
    ],
    "Health",
  );
  const none = empty(
    "No topology is running",
    sentence("Start one with `gale submit`. `gale new` makes a project to begin from."),
  );
  return card("Topologies", topologies.length ? content : none);
}
