// The log files of a topology, a supervisor or the cluster, and a search through all of them.

import { get, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, capitalised, moment } from "../core/format.js";
import { link } from "../core/route.js";
import { number, table, text } from "../parts/table.js";
import { adminsOnly, callout, card, empty } from "../parts/widgets.js";
import { downloadLink } from "./download.js";
import { Search } from "./search.js";

/** @import { Log } from "./reader.js" */
/** @typedef {{source: string, host: string, file: string, bytes: number, modified_ms: number}} LogFile */

export class LogFiles {
  /** @type {{files: LogFile[], problems: string[]}} */
  #listing = { files: [], problems: [] };
  /** @type {{topology?: string, source?: string}} */
  #owner = {};
  #search = new Search();

  /** @param {{topology?: string, source?: string}} owner */
  async refresh(owner) {
    this.#owner = owner;
    if (session.isAdmin) this.#listing = await get("logs/files", owner);
    return this.#listing;
  }

  stop() {
    this.#search.stop();
  }

  /** @param {string} [name] That of the topology, if the files are of one. */
  view(name) {
    if (!session.isAdmin) return card("Log files", adminsOnly("Logs"));
    const { files, problems } = this.#listing;
    /** @param {Log} log */
    const nameOf = ({ file = "" }) => (name ? file.slice(file.indexOf("/") + 1) : file);
    const list = table("logs", files, (row) => `${row.source} ${row.file}`, [
      text("File", nameOf, (row) =>
        h("a", { href: link("log", { name, source: row.source, file: row.file }) }, nameOf(row)),
      ),
      text("Host", (row) => row.host),
      number("Size", (row) => row.bytes, bytes),
      number("Last written", (row) => row.modified_ms, moment),
      number(
        "",
        () => 0,
        (_, row) => downloadLink(row),
      ),
    ]);
    const results = this.#search.results(
      ({ source, file, end, mark, matched }) => link("log", { name, source, file, offset: end, mark, text: matched }),
      (log) => `${log.host} ${nameOf(log)}`,
    );
    const none = empty("No log files", "A worker's log appears once it has started.");
    return card(
      "Log files",
      [
        !results && problems.map((problem) => callout("bad", capitalised(problem))),
        results,
        files.length ? list : none,
      ],
      this.#search.form("Search all of them", () => this.refresh(this.#owner)),
    );
  }
}
