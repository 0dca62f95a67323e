// Searches logs for a literal text, a file at a time.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalised, count } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { messageOf } from "../parts/dialog.js";
import { button, callout, searchBox, sentence } from "../parts/widgets.js";

/** @import { Log } from "./reader.js" */
/** @typedef {{end: number, mark: number, before: string, matched: string, after: string}} Match */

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
      const [{ source, host, file, start }] = hunt.left.splice(0, 1);
      try {
        /** @type {{matches: Match[], next: number | null}} */
        const { matches, next } = await get("logs/search", {
          source,
          file,
          start,
          text: hunt.text,
          limit: MATCHES_AT_ONCE,
        });
        hunt.found.push(...matches.map((match) => ({ ...match, source, host, file })));
        if (next !== null) hunt.left.unshift({ source, host, file, start: next });
      } catch (error) {
        hunt.failures.push(`${[host, file].filter(Boolean).join(" ") || "the log"} is left out: ${messageOf(error)}`);
      }
    }
    if (hunt === this.#hunt) this.#isBusy = false;
    redraw();
  }

  /**
   * @param {string} label
   * @param {() => Promise<{files: Log[], problems: string[]}>} list The logs as they are now, and those left out.
   */
  form(label, list) {
    const onsubmit = async (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
      event.preventDefault();
      const text = String(new FormData(event.target).get("text"));
      const { files, problems } = await list().catch((error) => ({ files: [], problems: [messageOf(error)] }));
      this.#hunt = { text, left: [...files], found: [], failures: [...problems] };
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
    const limits = `${left.length ? " so far" : ""}${failures.length ? ", in the logs that could be read" : ""}`;
    const total = `${count(found.length)} ${found.length === 1 ? "match" : "matches"}${limits}`;
    return h(
      "div.matches",
      {},
      [...new Set(failures)].map((failure) => callout("bad", sentence(capitalised(failure)))),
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
