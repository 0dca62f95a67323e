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
 * @param {Parameters<typeof act>[0]} action
 * @param {string} success
 */
const actAtOnce = (action, success) =>
  act(action).then(
    () => notify("good", success),
    (error) => notify("bad", messageOf(error)),
  );

/** @param {Topology} topology */
export function topologyActions(topology) {
  const { name, status } = topology.summary;
  if (!session.mayAct) return null;
  const [action, verb] = status === "INACTIVE" ? ["activate", "Activate"] : ["deactivate", "Deactivate"];
  const disabled = status === "KILLED" || status === "REBALANCING";
  return [
    button(verb, () => actAtOnce({ action, name }, `${verb}d \`${name}\`.`), { disabled }),
    button("Rebalance", () => rebalance(topology), { disabled }),
    button("Kill", () => kill(name), { class: "danger" }),
  ];
}

/**
 * @param {Topology} topology
 * @param {string} id
 */
export const scaleButton = (topology, id) =>
  session.mayAct && button("Change executors", () => rebalance(topology, id));

/** @param {string} name */
function kill(name) {
  ask({
    title: `Kill ${name}?`,
    body: [
      h("p", {}, "Its spouts stop, its open tuples finish, and it is removed from the cluster. This cannot be undone."),
      waitField(),
    ],
    verb: "Kill topology",
    isDestructive: true,
    async perform(form) {
      await act({ action: "kill", name, waitSecs: numberIn(form, "wait") });
      return `Killed \`${name}\`. It is removed once it has drained.`;
    },
  });
}

/**
 * @param {Topology} topology
 * @param {string} [only] The one component to offer.
 */
function rebalance({ summary: { name }, config, components }, only) {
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
      await act({
        action: "rebalance",
        name,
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
export function restartButton({ name }, worker) {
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
        await act({ action: "restartWorker", name, host: worker.host, port: worker.port });
        return `Restarting the worker at ${address(worker)}.`;
      },
    });
  return session.mayAct && button("Restart worker", restart);
}

/** @param {string} name */
function setLogLevel(name) {
  const options = LEVELS.map((level) => h("option", { selected: level === "DEBUG" }, level));
  ask({
    title: "Set a log level",
    body: [
      h("p", {}, "A logger is ROOT, or the start of a Rust module path. Every worker of the topology follows at once."),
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
      await act({ action: "setLogLevel", name, logger, level, timeoutSecs: numberIn(form, "timeout") ?? 0 });
      return `\`${logger}\` now logs at ${level}.`;
    },
  });
}

/** @param {Topology} topology */
export function logLevels({ summary: { name }, logLevels: levels }) {
  /** @param {string} logger */
  const reset = (logger) => actAtOnce({ action: "resetLogLevel", name, logger }, `Reset \`${logger}\`.`);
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
  const change = session.mayAct && button("Set a level", () => setLogLevel(name));
  return card("Log levels", levels.length ? content : empty("Every logger is at its usual level"), change);
}
