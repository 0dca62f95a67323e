// Searches logs for a literal text, a file at a time.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { messageOf } from "../parts/dialog.js";
import { button, callout, searchBox, sentence } from "../parts/widgets.js";

/** @import { Log } from "./reader.js" */
/** @typedef {{offset: number, before: string, matched: string, after: string}} Match */

const MATCHES_AT_ONCE = 100;

export class Search {
  /** @type {{text: string, left: (Log & {start?: number})[], found: (Match & Log)[], failures: string[]} | null} */
  #hunt = null;
  #isBusy = false;

  stop() {
    this.#hunt = null;
    redraw();
  }

  async #goOn() {
    const hunt = this.#hunt;
    if (!hunt) return;
    const wanted = hunt.found.length + MATCHES_AT_ONCE;
    this.#isBusy = true;
    while (hunt === this.#hunt && hunt.left.length && hunt.found.length < wanted) {
      redraw();
      const [{ source, file, start }] = hunt.left.splice(0, 1);
      try {
        /** @type {{matches: Match[], next: number | null}} */
        const { matches, next } = await get("logs/search", {
          source,
          file,
          start,
          text: hunt.text,
          limit: MATCHES_AT_ONCE,
        });
        hunt.found.push(...matches.map((match) => ({ ...match, source, file })));
        if (next !== null) hunt.left.unshift({ source, file, start: next });
      } catch (error) {
        hunt.failures.push(messageOf(error));
      }
    }
    if (hunt === this.#hunt) this.#isBusy = false;
    redraw();
  }

  /**
   * @param {string} label
   * @param {Log[]} logs
   */
  form(label, logs) {
    const onsubmit = (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
      event.preventDefault();
      this.#hunt = { text: String(new FormData(event.target).get("text")), left: [...logs], found: [], failures: [] };
      this.#goOn();
    };
    const box = searchBox(label, (typed) => typed || this.stop(), { name: "text", required: true });
    return h("form.controls", { role: "search", onsubmit }, box, h("button", {}, "Search"));
  }

  /**
   * @param {(match: Match & Log) => string} linkTo
   * @param {(log: Log) => string} nameOf
   */
  results(linkTo, nameOf) {
    if (!this.#hunt) return null;
    const { found, left, failures } = this.#hunt;
    const total = `${count(found.length)} ${found.length === 1 ? "match" : "matches"}${left.length ? " so far" : ""}`;
    return h(
      "div.matches",
      {},
      [...new Set(failures)].map((failure) => callout("bad", sentence(failure))),
      h(
        "div.controls",
        {},
        h("span", { role: "status" }, this.#isBusy ? "Searching…" : total),
        !this.#isBusy && left.length > 0 && button("Find more", () => this.#goOn()),
        button("Close", () => this.stop()),
      ),
      h(
        "ol",
        {},
        found.map((match) =>
          h(
            "li",
            {},
            h(
              "a",
              { href: linkTo(match) },
              h("span.origin", {}, nameOf(match)),
              h("span", {}, match.before, h("mark", {}, match.matched), match.after),
            ),
          ),
        ),
      ),
    );
  }
}
