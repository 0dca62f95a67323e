// The stretch of one log that is on the screen. It grows at either end, and forgets the other beyond a limit.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";

/** @typedef {{source: string, file?: string, host?: string}} Log */
/**
 * @typedef {{start: number, end: number, size: number, text: string, mark: number, rotated: boolean,
 *   is_mid_line: boolean}} Piece
 */
/** @typedef {{file: string, offset: number, length: number, line_offset: number}} Place */

const PIECE_BYTES = 64 << 10;
const KEPT_BYTES = 512 << 10;
const LEVEL = /^.{0,40}?\b(ERROR|WARN)\b/;

export class Reader {
  /** @type {(Piece & {serial: number, lines: import("../core/dom.js").Child})[]} */
  #pieces = [];
  static #serial = 0;
  #place;
  #queue = Promise.resolve();
  #isAtBottom;
  log;
  size = 0;

  /**
   * @param {Log} log
   * @param {Place} [place] Where to open, rather than at the log's end.
   */
  constructor(log, place) {
    this.log = { ...log, file: place?.file ?? log.file };
    this.#place = place;
    this.#isAtBottom = !place;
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

  /** @param {{start?: number, length?: number, mark?: number, backward?: boolean}} range */
  async #read(range) {
    /** @type {Piece} */
    const piece = await get("logs/read", { ...this.log, length: PIECE_BYTES, ...range });
    this.size = piece.size;
    const { offset = -1, length = 0 } = this.#place ?? {};
    const isThere = offset >= piece.start && offset < piece.end;
    const [from, to] = [offset, offset + length].map((at) =>
      isThere ? charactersIn(piece.text, at - piece.start) : -1,
    );
    return { ...piece, serial: Reader.#serial++, lines: lines(piece.text, from, to - from) };
  }

  /** A rotation may have given the lines on the screen another file's name. */
  async #followRename() {
    const [first] = this.#pieces;
    if (!first?.text || this.#pieces.some(({ rotated }) => rotated)) return;
    /** @type {Place} */
    const { file } = await get("logs/locate", { ...this.log, offset: first.end, mark: first.mark });
    this.log = { ...this.log, file };
  }

  /** Reads the log's end or the lines around the place, and after that whatever comes next. */
  later() {
    return this.#inTurn(async () => {
      const [last, start] = [this.#pieces.at(-1), this.#place?.line_offset];
      const before = !last && start ? [await this.#read({ start, length: PIECE_BYTES / 2, backward: true })] : [];
      const piece = await this.#read(last ? { start: last.end, mark: last.mark } : { start });
      if (piece.text || piece.rotated || !last) this.#pieces.push(...before, piece);
      while (this.#keptBytes() > KEPT_BYTES) this.#pieces.shift();
    });
  }

  earlier() {
    return this.#inTurn(async () => {
      if (this.start === 0) return;
      await this.#followRename();
      this.#pieces.unshift(await this.#read({ start: this.start, backward: true }));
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
      this.#place = undefined;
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
      this.#pieces[0]?.is_mid_line && h("i", {}, "[The start of this line is further up: choose Earlier.] "),
      this.#pieces.map(({ serial, rotated, lines }) =>
        h("span", { key: serial, mounted }, rotated && h("i", {}, "The log was rotated here.\n"), lines),
      ),
      this.end < this.size &&
        !this.#pieces.at(-1)?.text.endsWith("\n") &&
        h("i", {}, " [This line goes on: choose Later.]"),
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
 * @param {number} at Where the place to mark starts, or -1.
 * @param {number} length 0 marks the rest of its line.
 */
function lines(text, at, length) {
  let passed = 0;
  return text.split(/(?<=\n)/).map((line) => {
    const [start, end] = [at - passed, length ? at - passed + length : line.length];
    passed += line.length;
    const isHit = start >= 0 && start < line.length;
    const content = isHit ? [line.slice(0, start), h("mark", {}, line.slice(start, end)), line.slice(end)] : line;
    const level = LEVEL.exec(line)?.[1];
    return level ? h("span", { class: level === "ERROR" ? "alarming" : "notable" }, content) : content;
  });
}
