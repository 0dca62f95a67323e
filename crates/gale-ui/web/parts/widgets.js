// The small pieces from which pages are made.

import { h } from "../core/dom.js";
import { percent } from "../core/format.js";
import { here, signInLink, varied } from "../core/route.js";

/** @import { Child } from "../core/dom.js" */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * A page's title, with the way back and any actions.
 * @param {{trail?: [string, string][], title: string, badge?: Child, facts?: Child[], actions?: Child}} parts
 */
export function heading({ trail = [], title, badge, facts = [], actions }) {
  return h(
    "header.heading",
    {},
    h(
      "div",
      {},
      trail.length > 0 &&
        h(
          "nav.trail",
          { "aria-label": "Breadcrumb" },
          trail.map(([text, href]) => h("a", { href }, text)),
        ),
      h("div.title", {}, h("h1", {}, title), badge),
      h(
        "p.facts",
        {},
        facts.map((fact) => fact && h("span", {}, fact)),
      ),
    ),
    h("div.controls", {}, actions),
  );
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {Child} [aside] A note or controls, beside the title.
 */
export const card = (title, content, aside) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div.controls", {}, aside)),
    content,
  );

/** @param {([label: string, value: Child, note?: Child] | false)[]} all */
export const tiles = (all) =>
  h(
    "dl.tiles",
    {},
    all.map((tile) => tile && h("div", {}, h("dt", {}, tile[0]), h("dd", {}, tile[1]), h("dd.note", {}, tile[2]))),
  );

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const pill = (tone, text) => h("span.pill", { class: tone }, text);

/** @type {Record<string, Tone>} */
const TONES = { ACTIVE: "good", RUNNING: "good", REBALANCING: "info", STARTING: "info", KILLED: "bad", DOWN: "bad" };

/** @param {string} name A topology's status or a worker's phase. */
export const status = (name) => pill(TONES[name] ?? "plain", name[0] + name.slice(1).toLowerCase());

/**
 * @param {Tone} tone
 * @param {Child} content
 * @param {Child} [actions]
 */
export const callout = (tone, content, actions) =>
  h("div.callout", { class: tone }, h("div", {}, content), h("div.controls", {}, actions));

/**
 * @param {string} title
 * @param {Child} [advice]
 */
export const empty = (title, advice) => h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

/**
 * One of Gale's sentences, in which names stand between backticks.
 * @param {string} text
 */
export const sentence = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {import("../core/dom.js").Props} [props]
 */
export const button = (text, onclick, props) => h("button", { type: "button", onclick, ...props }, text);

/**
 * @param {string} text
 * @param {string} href
 */
export const linkButton = (text, href) => h("a.button", { href }, text);

/**
 * @param {string} label
 * @param {(text: string) => void} change
 * @param {import("../core/dom.js").Props} [props]
 */
export const searchBox = (label, change, props) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: (/** @type {{target: HTMLInputElement}} */ event) => change(event.target.value),
    ...props,
  });

/**
 * The value that the address gives a parameter, or else the first of its options.
 * @param {string} parameter
 * @param {[value: string, text: Child][]} options
 */
export const chosen = (parameter, options) =>
  (options.find(([value]) => value === here().query[parameter]) ?? options[0])[0];

/**
 * Links that each set a parameter of this page.
 * @param {"tab" | "window"} parameter
 * @param {[value: string, text: Child][]} options
 */
export function choice(parameter, options) {
  const current = chosen(parameter, options);
  const links = options.map(([value, text]) =>
    h("a", { key: value, href: varied({ [parameter]: value }), "aria-current": value === current && "true" }, text),
  );
  return h(`nav.${parameter}s`, { "aria-label": `Choose a ${parameter}` }, links);
}

/**
 * @param {number} share
 * @param {string} kind
 */
const segment = (share, kind) => h("span", { class: kind, style: { width: percent(Math.min(share, 1)) } });

/** @param {{busy: number, blocked: number}} stats */
export function shares({ busy, blocked }) {
  const idle = Math.max(0, 1 - busy - blocked);
  return [`busy ${percent(busy)}`, `blocked ${percent(blocked)}`, `idle ${percent(idle)}`];
}

/** @param {{busy: number, blocked: number}} stats */
export function shareBar(stats) {
  const words = shares(stats).join(", ");
  return h(
    "span.bar",
    { role: "img", "aria-label": words, title: words },
    segment(stats.busy, "busy"),
    segment(stats.blocked, "blocked"),
  );
}

/**
 * @param {number} share
 * @param {string} text
 */
export const meter = (share, text) => h("span.meter", {}, text, h("span.bar", {}, segment(share || 0, "busy")));

/** @param {string} kind */
export const swatch = (kind) => h("span.swatch", { class: kind });

/** @param {string} what */
export const adminsOnly = (what) =>
  empty(`${what} are for admins`, [
    sentence("They can show users' data. `gale token --admin` prints a token to "),
    h("a", { href: signInLink() }, "sign in"),
    " with.",
  ]);
