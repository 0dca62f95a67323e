// The stretch of one log that is on the screen. It grows at either end, and forgets the other beyond a limit.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";

/** @typedef {{source: string, file?: string}} Log */
/** @typedef {{start: number, end: number, size: number, text: string, mark: number, rotated: boolean}} Piece */

const PIECE_BYTES = 64 << 10;
const KEPT_BYTES = 512 << 10;
const LEVEL = /^.{0,40}?\b(ERROR|WARN)\b/;

export class Reader {
  /** @type {(Piece & {serial: number, lines: import("../core/dom.js").Child})[]} */
  #pieces = [];
  static #serial = 0;
  #log;
  #hit;
  #queue = Promise.resolve();
  #isAtBottom;
  size = 0;

  /**
   * @param {Log} log
   * @param {{offset: number, text: string}} [hit] A match to open on, rather than the log's end.
   */
  constructor(log, hit) {
    this.#log = log;
    this.#hit = hit;
    this.#isAtBottom = !hit;
  }

  /** What came before a rotation is in another file. */
  get start() {
    return this.#pieces.some(({ rotated }) => rotated) ? 0 : (this.#pieces[0]?.start ?? 0);
  }

  get end() {
    return this.#pieces.at(-1)?.end ?? 0;
  }

  get isOpen() {
    return this.#pieces.length > 0;
  }

  /**
   * Reads run one after another, since each starts where the last has ended.
   * @param {() => Promise<void>} read
   */
  #inTurn(read) {
    return (this.#queue = this.#queue.then(read, read));
  }

  /** @param {{start?: number, length?: number, mark?: number}} range */
  async #read(range) {
    /** @type {Piece} */
    const piece = await get("logs/read", { ...this.#log, length: PIECE_BYTES, ...range });
    this.size = piece.size;
    const { offset = -1, text: sought = "" } = this.#hit ?? {};
    // A read that does not carry on from another may start in mid-line. The piece before it gets that line.
    const skipped = range.start && !range.mark ? piece.text.slice(0, piece.text.indexOf("\n") + 1) : "";
    const start = piece.start + new Blob([skipped]).size;
    if (skipped !== piece.text && (offset >= start || offset < piece.start)) {
      Object.assign(piece, { start, text: piece.text.slice(skipped.length) });
    }
    const isHit = offset >= piece.start && offset < piece.end;
    const at = isHit ? piece.text.indexOf(sought, charactersIn(piece.text, offset - piece.start)) : -1;
    return { ...piece, serial: Reader.#serial++, lines: lines(piece.text, at, sought.length) };
  }

  /** Reads the log's end or the match, and after that whatever comes next. */
  later() {
    return this.#inTurn(async () => {
      const last = this.#pieces.at(-1);
      const opening = { start: this.#hit && Math.max(0, this.#hit.offset - PIECE_BYTES / 2) };
      const piece = await this.#read(last ? { start: last.end, mark: last.mark } : opening);
      if (piece.text || piece.rotated || !last) this.#pieces.push(piece);
      while (this.#keptBytes() > KEPT_BYTES) this.#pieces.shift();
    });
  }

  earlier() {
    return this.#inTurn(async () => {
      const start = Math.max(0, this.start - PIECE_BYTES);
      if (start < this.start) this.#pieces.unshift(await this.#read({ start, length: this.start - start }));
      while (this.#keptBytes() > KEPT_BYTES) this.#pieces.pop();
    });
  }

  /** As `later`, but a log that has grown by more than can be kept is taken up again at its end. */
  async follow() {
    await this.later();
    if (this.size - this.end > KEPT_BYTES) await this.jumpToEnd();
    else if (this.size - this.end > PIECE_BYTES) await this.follow();
  }

  jumpToEnd() {
    return this.#inTurn(async () => {
      this.#hit = undefined;
      this.#pieces = [await this.#read({})];
      this.#isAtBottom = true;
    });
  }

  #keptBytes() {
    return this.#pieces.reduce((sum, { start, end }) => sum + end - start, 0);
  }

  /** @param {boolean} isFollowing Whether new lines keep it scrolled to the bottom, unless it was scrolled up. */
  view(isFollowing) {
    const onscroll = (/** @type {{target: Element}} */ { target }) => {
      this.#isAtBottom = target.scrollHeight - target.scrollTop - target.clientHeight < 30;
    };
    const mounted = (/** @type {HTMLElement} */ piece) => {
      const box = piece.parentElement;
      // A piece that was asked for is shown where it meets the others.
      const seam = piece.querySelector("mark") ?? piece.nextElementSibling ?? piece;
      if (!isFollowing && seam instanceof HTMLElement) box?.scrollTo(0, seam.offsetTop - box.clientHeight / 2);
      else if (this.#isAtBottom) box?.scrollTo(0, box.scrollHeight);
    };
    return h(
      "pre.log",
      { tabindex: 0, role: "group", "aria-label": "Log lines", onscroll },
      this.size === 0 && h("i", {}, "This log is empty so far."),
      this.#pieces.map(({ serial, rotated, lines }) =>
        h("span", { key: serial, mounted }, rotated && h("i", {}, "The log was rotated here.\n"), lines),
      ),
    );
  }
}

/**
 * @param {string} text
 * @param {number} bytes
 */
const charactersIn = (text, bytes) =>
  new TextDecoder().decode(new TextEncoder().encode(text).subarray(0, bytes)).length;

/**
 * @param {string} text
 * @param {number} at Where a match starts, or -1.
 * @param {number} length
 */
function lines(text, at, length) {
  let passed = 0;
  return text.split(/(?<=\n)/).map((line) => {
    const [start, end] = [at - passed, at - passed + length];
    passed += line.length;
    const isHit = start >= 0 && start < line.length;
    const content = isHit ? [line.slice(0, start), h("mark", {}, line.slice(start, end)), line.slice(end)] : line;
    const level = LEVEL.exec(line)?.[1];
    return level ? h("span", { class: level === "ERROR" ? "alarming" : "notable" }, content) : content;
  });
}
