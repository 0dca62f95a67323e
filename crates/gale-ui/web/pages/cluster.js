// The cluster: its topologies, with what is wrong in each, and its size.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, count, latency, plural, rate } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { number, table, text } from "../parts/table.js";
import { problemCallouts } from "../parts/trouble.js";
import { card, empty, heading, pill, sentence, status, tiles } from "../parts/widgets.js";
import { cores, megabytes } from "../parts/workers.js";
import { supervisorsCard } from "./supervisors.js";

/** @import { Cluster, Page } from "../core/types.js" */

/** @returns {Page} */
export const clusterPage = () => ({
  async load() {
    /** @type {Cluster} */
    const cluster = await get("ui/cluster");
    return () => [
      heading({
        title: "Cluster",
        facts: [`Gale ${cluster.nimbuses.find(({ isLeader }) => isLeader)?.version ?? ""}`],
      }),
      problemCallouts(cluster.problems),
      size(cluster),
      topologiesCard(cluster),
      supervisorsCard(cluster),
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
  const [slots, used] = [total(supervisors, (one) => one.slots.length), total(supervisors, (one) => one.workers)];
  return tiles([
    ["Topologies", count(topologies.length), `on ${plural(supervisors.length, "supervisor")}`],
    ["Slots used", `${count(used)} of ${count(slots)}`, `${count(Math.max(0, slots - used))} free`],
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
      `of ${cores(total(supervisors, (one) => one.cpuPercent))}`,
    ],
    [
      "Memory asked",
      megabytes(total(supervisors, (one) => one.memoryMbRequested)),
      `of ${megabytes(total(supervisors, (one) => one.memoryMb))}`,
    ],
  ]);
}

/**
 * @param {Cluster["topologies"][number]} topology
 * @returns {[import("../parts/widgets.js").Tone, string][]}
 */
function symptoms({ problems, losses, recentErrors, pulse }) {
  /** @type {([import("../parts/widgets.js").Tone, string] | false)[]} */
  const all = [
    problems.length > 0 && ["bad", plural(problems.length, "problem")],
    !!pulse?.total.failed && ["bad", `fails ${rate(pulse.total.failed / pulse.spanSecs)}`],
    recentErrors > 0 && !pulse?.total.failed && ["bad", "errors"],
    !!pulse?.bottleneck.component && ["warn", `bottleneck: ${pulse.bottleneck.component}`],
    losses.length > 0 && ["warn", "incomplete"],
  ];
  return all.filter((symptom) => symptom !== false);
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
        value: (row) => symptoms(row).length + 10 * row.problems.length,
        show: (row) => {
          const found = symptoms(row).map(([tone, words]) => pill(tone, words));
          return found.length ? h("span.controls", { title: row.problems.join("\n") }, found) : "Nothing wrong";
        },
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
