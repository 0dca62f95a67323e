// One log: read it, follow it, search it and download it.

import { session, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { here, link, topologyLink, varied } from "../core/route.js";
import { redraw, reload } from "../core/screen.js";
import { Reader } from "../logs/reader.js";
import { Search } from "../logs/search.js";
import { messageOf, notify } from "../parts/dialog.js";
import { adminsOnly, button, card, heading } from "../parts/widgets.js";

/** @import { Page } from "../core/types.js" */

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function logPage({ name, source, file }) {
  const [log, search] = [{ source, file }, new Search()];
  let reader = new Reader(log);
  let isFollowing = true;
  /** @type {string | undefined} */
  let openedAt;

  /**
   * @param {() => Promise<void>} read
   * @param {boolean} follow
   */
  function move(read, follow) {
    isFollowing = follow;
    read().then(follow ? reload : redraw, (error) => notify("bad", messageOf(error)));
  }

  const view = () => [
    search.results(
      ({ offset, matched }) => varied({ offset, text: matched }),
      () => "",
    ),
    reader.view(isFollowing),
    h(
      "footer",
      {},
      h(
        "div.controls",
        {},
        button("Earlier", () => move(() => reader.earlier(), false), { disabled: reader.start === 0 }),
        button("Later", () => move(() => reader.later(), false), { disabled: isFollowing }),
      ),
      `${bytes(reader.start)} to ${bytes(reader.end)}, of ${bytes(reader.size)}`,
    ),
  ];
  const controls = () => [
    search.form("Search this log", [log]),
    button("Follow", () => move(async () => (isFollowing ? reader.jumpToEnd() : undefined), !isFollowing), {
      "aria-pressed": String(isFollowing),
    }),
    h("a.button", { href: url("logs/download", log), download: true }, "Download"),
  ];
  /** @type {[string, string][]} */
  const trail = name
    ? [
        [name, topologyLink(name)],
        ["Logs", topologyLink(name, { tab: "logs" })],
      ]
    : [];
  const title = file?.includes("/") ? "Worker log" : "Daemon log";
  const top = heading({ trail: [["Cluster", link("")], ...trail], title, facts: [file ?? source] });

  return {
    close: () => search.stop(),
    async load() {
      if (!session.isAdmin) return () => [top, card("Lines", adminsOnly("Logs"))];
      const { offset, text } = here().query;
      if (offset !== openedAt) {
        [openedAt, isFollowing] = [offset, !offset];
        reader = new Reader(log, offset ? { offset: Number(offset), text } : undefined);
      }
      if (isFollowing) await reader.follow();
      else if (!reader.isOpen) await reader.later();
      return () => [top, card("Lines", view(), controls())];
    },
  };
}
