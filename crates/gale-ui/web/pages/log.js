// One log: read it, follow it, search it and download it.

import { get, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, capitalised } from "../core/format.js";
import { here, link, topologyLink, varied } from "../core/route.js";
import { redraw, reload } from "../core/screen.js";
import { downloadLink } from "../logs/download.js";
import { Reader } from "../logs/reader.js";
import { Search } from "../logs/search.js";
import { messageOf, notify } from "../parts/dialog.js";
import { adminsOnly, button, callout, card, heading, sentence } from "../parts/widgets.js";

/** @import { Page } from "../core/types.js" */
/** @import { Place } from "../logs/reader.js" */

const NO_PLACE = { offset: undefined, mark: undefined, at: undefined, text: undefined };

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function logPage({ name, source, file }) {
  const [log, search] = [{ source, file }, new Search()];
  let reader = new Reader(log);
  let isFollowing = true;
  /** The part of the address that names the place at which the reader was opened. */
  let opened = "";
  let host = "";
  /** Why the lines on the screen are not the ones asked for, or not the latest. */
  let notice = "";

  /**
   * @param {() => Promise<void>} read
   * @param {boolean} follow
   */
  function move(read, follow) {
    isFollowing = follow;
    read().then(follow ? reload : redraw, (error) => notify("bad", messageOf(error)));
  }

  /** @param {import("../core/route.js").Query} place */
  function jump(place) {
    opened = "";
    location.assign(varied({ ...NO_PLACE, ...place }));
    reload();
  }

  /** Opens the place that the address names, if that has changed. */
  async function open() {
    const { offset, mark, at, text } = here().query;
    const wanted = JSON.stringify([offset, mark, at]);
    if (wanted === opened) return;
    /** @type {Place | undefined} */
    let place;
    if (mark || at) place = await get("logs/locate", { ...log, offset, mark, at, text });
    else if (offset) place = { file, offset: -1, length: 0, line_offset: Number(offset) };
    notice = at && text && !place?.length ? "That line is not in the log. This is where it would be." : "";
    [opened, isFollowing, reader] = [wanted, !place, new Reader(log, place)];
  }

  const timeForm = () =>
    h(
      "form.controls",
      {
        onsubmit(/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) {
          event.preventDefault();
          jump({ at: new Date(String(new FormData(event.target).get("time"))).getTime() });
        },
      },
      h("input", { type: "datetime-local", step: 1, name: "time", required: true, "aria-label": "Your local time" }),
      h("button", {}, "Go to time"),
    );
  const view = () => [
    notice && callout("warn", sentence(notice)),
    search.results(
      ({ end, mark, matched }) => varied({ ...NO_PLACE, offset: end, mark, text: matched }),
      () => "",
    ),
    reader.view(isFollowing),
    h(
      "footer",
      {},
      h(
        "div.controls",
        {},
        button("Start", () => jump({ file: reader.log.file, offset: 0 }), { disabled: reader.start === 0 }),
        button("Earlier", () => move(() => reader.earlier(), false), { disabled: reader.start === 0 }),
        button("Later", () => move(() => reader.later(), false), { disabled: isFollowing }),
        timeForm(),
      ),
      `${bytes(reader.start)} to ${bytes(reader.end)}, of ${bytes(reader.size)}`,
    ),
  ];
  const controls = () => [
    search.form("Search this log", async () => ({ files: [reader.log], problems: [] })),
    button("Follow", () => (isFollowing ? move(async () => {}, false) : jump({})), {
      "aria-pressed": String(isFollowing),
    }),
    downloadLink(reader.log, "button"),
  ];
  /** @type {[string, string][]} */
  const trail = name
    ? [
        [name, topologyLink(name)],
        ["Logs", topologyLink(name, { tab: "logs" })],
      ]
    : [];
  const title = file?.includes("/") ? "Worker log" : "Daemon log";
  const top = () =>
    heading({ trail: [["Cluster", link("")], ...trail], title, facts: [host && `on ${host}`, reader.log.file] });

  return {
    close: () => search.stop(),
    async load() {
      if (!session.isAdmin) return () => [top(), card("Lines", adminsOnly("Logs"))];
      await open();
      if (!reader.isOpen) await reader.later();
      else if (isFollowing) {
        notice = await reader.follow().then(
          () => "",
          (error) => `No new lines can be read. ${capitalised(messageOf(error))}. Trying again.`,
        );
      }
      host ||= await get("logs/files", { source }).then(
        ({ files }) => files[0]?.host,
        () => "",
      );
      return () => [top(), card("Lines", view(), controls())];
    },
  };
}
