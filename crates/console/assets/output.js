// Driver output. The page holds one window of it, so its size does not matter.

import { read, Replaced, storage } from "./api.js";
import { attempt } from "./dialog.js";
import { h, update } from "./dom.js";
import { size } from "./format.js";
import { button, download } from "./parts.js";
import { search } from "./search.js";

const WINDOW = 128 * 1024;
/** How far a window's edge moves to fall between lines. */
const SLACK = 2048;
const NEWLINE = 10;

/** The objects URI.000000000, URI.000000001 and so on, as one file. Only the last grows, and an empty one ends it. */
class Chunks {
  /** @param {string} uri */
  constructor(uri) {
    const [, bucket = "", prefix = ""] = /^gs:\/\/([^/]+)\/(.*)$/.exec(uri) ?? [];
    this.bucket = bucket;
    this.prefix = `${prefix}.`;
    /** @type {{object: import("./api.js").Json, start: number, end: number}[]} */
    this.known = [];
  }

  get length() {
    return this.known.at(-1)?.end ?? 0;
  }

  get isComplete() {
    return this.known.at(-1)?.start === this.length;
  }

  async look() {
    const [known, startOffset] = [this.known.slice(0, -1), this.known.at(-1)?.object.name];
    let pageToken = "";
    do {
      const page = await storage(`b/${this.bucket}/o`, { prefix: this.prefix, startOffset, pageToken });
      for (const object of page.items ?? []) {
        const start = known.at(-1)?.end ?? 0;
        known.push({ object, start, end: start + Number(object.size) });
      }
      pageToken = page.nextPageToken;
    } while (pageToken);
    this.known = known;
  }

  /** @param {number} from @param {number} to */
  async slice(from, to) {
    const parts = [];
    for (const { object, start, end } of this.known) {
      parts.push(await read(object, Math.max(from, start) - start, Math.min(to, end) - start));
    }
    return new Blob(parts);
  }

  /** Looks again from the first, since one that was listed long ago may have been replaced. */
  static async whole(/** @type {string} */ uri) {
    const chunks = new Chunks(uri);
    await chunks.look();
    return chunks.slice(0, chunks.length);
  }
}

/** @param {import("./view.js").View} view @param {string} uri @param {AbortSignal} signal */
export function output(view, uri, signal) {
  const chunks = new Chunks(uri);
  const text = h("pre", { class: "output", tabindex: 0, "aria-label": "Output text", onscroll });
  const controls = h("div", { class: "tools" });
  let shown = { start: 0, end: 0 };
  let follows = true;
  /** @type {{from: number, marked?: import("./search.js").Match, atEnd?: boolean} | undefined} */
  let wanted;

  function onscroll() {
    if (text.scrollHeight - text.scrollTop - text.clientHeight > 40) follows = false;
    else if (shown.end === chunks.length) follows = true;
    drawControls();
  }

  /** @param {typeof wanted} place Or nothing, to follow the end. */
  function moveTo(place) {
    [wanted, follows] = [place, !place];
    if (!place) shown = { start: 0, end: 0 };
    refresh();
  }

  /** @param {NonNullable<typeof wanted>} place */
  async function draw({ from, marked, atEnd }) {
    const first = Math.max(0, from - SLACK);
    const last = Math.min(chunks.length, Math.max(0, from) + WINDOW + SLACK);
    const bytes = new Uint8Array(await (await chunks.slice(first, last)).arrayBuffer());
    const start = first && first + bytes.subarray(0, SLACK).lastIndexOf(NEWLINE) + 1;
    const lineEnd = last < chunks.length ? bytes.indexOf(NEWLINE, -SLACK - 1) : -1;
    const end = lineEnd < 0 ? last : first + lineEnd + 1;
    /** @param {number} a @param {number} b */
    const between = (a, b) => new TextDecoder().decode(bytes.subarray(a - first, b - first));
    shown = { start, end };
    if (marked) {
      const after = marked.offset + marked.length;
      const mark = h("mark", {}, between(marked.offset, after));
      text.replaceChildren(between(start, marked.offset), mark, between(after, end));
      text.scrollTop = mark.offsetTop - text.clientHeight / 2;
    } else {
      text.replaceChildren(between(start, end));
      text.scrollTop = atEnd ? text.scrollHeight : 0;
    }
  }

  /** @param {unknown} error */
  function startOver(error) {
    if (!(error instanceof Replaced)) throw error;
    [chunks.known, shown, follows] = [[], { start: 0, end: 0 }, true];
  }

  function drawControls() {
    const [isFirst, isLast] = [shown.start === 0, shown.end === chunks.length];
    const part = isFirst && isLast ? "" : `${size(shown.start)} to ${size(shown.end)} of `;
    const scrolls = part !== "" || text.scrollHeight > text.clientHeight;
    text.dataset.empty = chunks.isComplete ? "It printed nothing." : "Nothing printed yet.";
    update(controls, [
      h("span", { class: "quiet grows" }, part, size(chunks.length), !chunks.isComplete && " so far"),
      scrolls && button("Start", () => moveTo({ from: 0 })),
      part && button("Earlier", () => moveTo({ from: shown.start - WINDOW, atEnd: true }), { disabled: isFirst }),
      part && button("Later", () => moveTo({ from: shown.end }), { disabled: isLast }),
      scrolls && button(chunks.isComplete ? "End" : "Follow", () => moveTo(undefined), {
        "data-key": "end",
        "aria-pressed": !chunks.isComplete && String(follows),
      }),
      attempt("Download", async () => download("driver-output.txt", [await Chunks.whole(uri)])),
    ]);
  }

  const { notice, refresh } = view.poll(async () => {
    if (!chunks.isComplete) await chunks.look();
    const place = wanted ?? (follows && shown.end < chunks.length && { from: chunks.length - WINDOW, atEnd: true });
    wanted = undefined;
    if (place) await draw(place).catch(startOver);
    drawControls();
    return !chunks.isComplete;
  }, signal);

  /** @param {import("./search.js").Match} marked */
  const reveal = (marked) => moveTo({ from: marked.offset - WINDOW / 2, marked });
  return [search(uri, reveal, signal), notice, text, controls];
}
