// What an operator can do to a topology. A caller who may only read is offered none of it.

import { act, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, age } from "../core/format.js";
import { ask, field, messageOf, notify } from "./dialog.js";
import { number, table, text } from "./table.js";
import { button, card, empty } from "./widgets.js";

/** @import { Summary, Topology, Worker } from "../core/types.js" */

const LEVELS = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"];

/**
 * @param {FormData} form
 * @param {string} name
 */
const numberIn = (form, name) => (form.get(name) ? Number(form.get(name)) : undefined);

const waitField = () =>
  field("Longest wait, in seconds", {
    name: "wait",
    type: "number",
    min: 0,
    max: 86400,
    placeholder: "message timeout",
  });

/**
 * An action that is easily undone, and so needs no question.
 * @param {Summary} summary
 * @param {Parameters<typeof act>[1]} action
 * @param {string} success
 */
const actAtOnce = (summary, action, success) =>
  act(summary, action).then(
    () => notify("good", success),
    (error) => notify("bad", messageOf(error)),
  );

/** @param {Topology} topology */
export function topologyActions(topology) {
  const { summary } = topology;
  const { name, status } = summary;
  if (!session.mayAct) return null;
  /**
   * Each has a button of its own, so that the second half of a double click cannot undo the first.
   * @type {(verb: string, from: string) => import("../core/dom.js").Child}
   */
  const toggle = (verb, from) =>
    button(verb, () => actAtOnce(summary, { action: verb.toLowerCase() }, `${verb}d \`${name}\`.`), {
      disabled: status !== from,
    });
  return [
    toggle("Activate", "INACTIVE"),
    toggle("Deactivate", "ACTIVE"),
    button("Rebalance", () => rebalance(topology), { disabled: status === "KILLED" || status === "REBALANCING" }),
    button("Kill", () => kill(summary), { class: "danger" }),
  ];
}

/** @param {Summary} summary */
export const clearLossesButton = (summary) =>
  button("Clear", () => actAtOnce(summary, { action: "clearLosses" }, "Cleared. The events still have it."));

/**
 * @param {Topology} topology
 * @param {string} id
 */
export const scaleButton = (topology, id) =>
  session.mayAct && button("Change executors", () => rebalance(topology, id));

/** @param {Summary} summary */
function kill(summary) {
  const { name } = summary;
  ask({
    title: `Kill ${name}?`,
    body: [
      h("p", {}, "Its spouts stop, its open tuples finish, and it is removed from the cluster. This cannot be undone."),
      waitField(),
    ],
    verb: "Kill topology",
    isDestructive: true,
    async perform(form) {
      await act(summary, { action: "kill", waitSecs: numberIn(form, "wait") });
      return `Killed \`${name}\`. It is removed once it has drained.`;
    },
  });
}

/**
 * @param {Topology} topology
 * @param {string} [only] The one component to offer.
 */
function rebalance({ summary, config, components }, only) {
  const { name } = summary;
  const offered = components.filter(({ id }) => id === (only ?? id));
  const workers = Number(config["topology.workers"] ?? 1);
  const amount = { type: "number", min: 1, max: 10000, required: true };
  ask({
    title: `Rebalance ${name}`,
    body: [
      h("p", {}, "The topology drains, and starts again in new workers. If they cannot start, the change is undone."),
      field("Workers", { ...amount, name: "workers", value: workers }),
      waitField(),
      h(
        "fieldset",
        {},
        h("legend", {}, "Executors"),
        h(
          "div",
          {},
          offered.map(({ id, parallelism }) =>
            field(id, { ...amount, name: `executors:${id}`, value: parallelism, autofocus: id === only }),
          ),
        ),
      ),
    ],
    verb: "Rebalance topology",
    async perform(form) {
      // Only what was changed is sent, so that another operator's change meanwhile stands.
      /** @type {(key: string, before: number) => number | undefined} */
      const changed = (key, before) => (numberIn(form, key) === before ? undefined : numberIn(form, key));
      const executors = Object.fromEntries(
        offered.map(({ id, parallelism }) => [id, changed(`executors:${id}`, parallelism)]),
      );
      await act(summary, {
        action: "rebalance",
        waitSecs: numberIn(form, "wait"),
        workers: changed("workers", workers),
        executors,
      });
      return `Rebalancing \`${name}\`.`;
    },
  });
}

/**
 * @param {Summary} summary
 * @param {Worker} worker
 */
export function restartButton(summary, worker) {
  const restart = () =>
    ask({
      title: `Restart the worker at ${address(worker)}?`,
      body: h(
        "p",
        {},
        "It stops without draining. Its open tuples fail, and what its tasks hold only in memory is lost.",
      ),
      verb: "Restart now",
      isDestructive: true,
      async perform() {
        await act(summary, { action: "restartWorker", host: worker.host, port: worker.port });
        return `Restarting the worker at ${address(worker)}.`;
      },
    });
  return session.mayAct && button("Restart worker", restart);
}

/** @param {Topology} topology */
function setLogLevel({ summary, components }) {
  const options = LEVELS.map((level) => h("option", { selected: level === "DEBUG" }, level));
  ask({
    title: "Set a log level",
    body: [
      h("p", {}, "A logger is ROOT, a component, or the start of a Rust module path. Every worker follows at once."),
      field("Logger", { name: "logger", value: "ROOT", required: true }),
      h("label.field", {}, h("span", {}, "Level"), h("select", { name: "level" }, options)),
      field("For how many seconds", {
        name: "timeout",
        type: "number",
        min: 0,
        max: 86400,
        value: 300,
        placeholder: "until reset",
      }),
    ],
    verb: "Set level",
    async perform(form) {
      const [logger, level] = [String(form.get("logger")).trim(), form.get("level")];
      await act(summary, { action: "setLogLevel", logger, level, timeoutSecs: numberIn(form, "timeout") ?? 0 });
      const isKnown = logger.toUpperCase() === "ROOT" || components.some(({ id }) => id === logger);
      return `${isKnown ? "" : "Any Rust module under "}\`${logger}\` now logs at ${level}.`;
    },
  });
}

/** @param {Topology} topology */
export function logLevels(topology) {
  const { summary, logLevels: levels } = topology;
  /** @param {string} logger */
  const reset = (logger) => actAtOnce(summary, { action: "resetLogLevel", logger }, `Reset \`${logger}\`.`);
  const content = table("levels", levels, (row) => row.logger, [
    text("Logger", (row) => row.logger),
    text("Level", (row) => row.level),
    number(
      "Time left",
      (row) => row.timeoutMs,
      (ms) => (ms ? age(ms / 1000) : "until reset"),
    ),
    session.mayAct &&
      number(
        "",
        () => 0,
        (_, row) => button("Reset", () => reset(row.logger)),
      ),
  ]);
  const change = session.mayAct && button("Set a level", () => setLogLevel(topology));
  return card("Log levels", levels.length ? content : empty("Every logger is at its usual level"), change);
}
