// The log files of a topology, a supervisor or the cluster, and a search through all of them.

import { get, session, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, moment } from "../core/format.js";
import { link } from "../core/route.js";
import { number, table, text } from "../parts/table.js";
import { problemCallouts } from "../parts/trouble.js";
import { adminsOnly, card, empty } from "../parts/widgets.js";
import { Search } from "./search.js";

/** @import { Log } from "./reader.js" */
/** @typedef {{source: string, host: string, file: string, bytes: number, modified_ms: number}} LogFile */

export class LogFiles {
  /** @type {{files: LogFile[], problems: string[]}} */
  #listing = { files: [], problems: [] };
  #search = new Search();

  /** @param {{topology?: string, source?: string}} owner */
  async refresh(owner) {
    if (session.isAdmin) this.#listing = await get("logs/files", owner);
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
        (_, { source, file }) => h("a", { href: url("logs/download", { source, file }), download: true }, "Download"),
      ),
    ]);
    const results = this.#search.results(
      ({ source, file, offset, matched }) => link("log", { name, source, file, offset, text: matched }),
      nameOf,
    );
    const none = empty("No log files", "A worker's log appears once it has started.");
    return card(
      "Log files",
      [problemCallouts(problems), results, files.length ? list : none],
      this.#search.form("Search all of them", files),
    );
  }
}
