// The bus: its bandwidth from afar, and each transaction from close by.

import { busColour } from "./colours.js";
import { element, keyed, swatch } from "./dom.js";
import { counted, largest, rounded, span } from "./format.js";
import { hitBin, perCycle } from "./paint.js";
import { label } from "./track-counts.js";

/**
 * @typedef {import("./api.js").Run} Run
 * @typedef {import("./paint.js").Track} Track
 */

const HEIGHT = 72;
/** Up to this many transactions get rows that are high enough for their names. */
const MOST_NAMED = 60;
const READ = "#dc5446";
const WRITE = "#2aa3a3";

/**
 * @param {string} note
 * @param {[colour: string, name: string][]} key
 */
function busLabel(note, key) {
  const made = label("Bus", note, "Close up, each transaction shows from its request to its end");
  made.append(element("div", "key faint", ...key.map(([colour, name]) => element("span", {}, swatch(colour), name))));
  return made;
}

/**
 * @param {Run} run
 * @param {import("./api.js").Timeline} data
 * @param {import("./api.js").Bus} bus
 * @returns {Track}
 */
export function busTrack(run, data, bus) {
  if (bus.transactions) return transactionTrack(run, bus.transactions);
  const bandwidth = (/** @type {number[]} */ bytes) => perCycle(data, bytes).map((rate) => (rate * run.clock_hz) / 1e6);
  const [reads, writes] = [bandwidth(bus.read_bytes), bandwidth(bus.write_bytes)];
  const most = largest(reads.map((read, bin) => read + writes[bin]));
  return {
    height: HEIGHT,
    label: [
      busLabel("MB/s", [
        [READ, "read"],
        [WRITE, "written"],
      ]),
    ],
    paint(painter) {
      painter.columns(
        data,
        [
          [READ, reads],
          [WRITE, writes],
        ],
        HEIGHT - 1,
        (HEIGHT - 5) / (most || 1),
      );
      painter.scale(rounded(most));
    },
    hit: hitBin(data, (bin, range) => [
      span(range),
      keyed(READ, "read", `${rounded(reads[bin])} MB/s`),
      keyed(WRITE, "written", `${rounded(writes[bin])} MB/s`),
    ]),
  };
}

/**
 * @param {Run} run
 * @param {import("./api.js").Transaction[]} transactions
 * @returns {Track}
 */
function transactionTrack(run, transactions) {
  /** @type {number[]} The cycle from which each row is free. */
  const free = [];
  const rows = transactions.map(({ start, end }) => {
    const found = free.findIndex((cycle) => cycle <= start);
    const row = found < 0 ? free.length : found;
    free[row] = end;
    return row;
  });
  const height =
    transactions.length <= MOST_NAMED ? Math.min(Math.max(HEIGHT, 4 + 14 * free.length), 3 * HEIGHT) : HEIGHT;
  const pitch = Math.min(16, (height - 4) / free.length);
  const kinds = [...new Set(transactions.map(({ kind }) => kind))].sort();
  return {
    height,
    label: [
      busLabel(
        counted(transactions.length, "transaction"),
        kinds.map((kind) => [busColour(kind), kind]),
      ),
    ],
    paint(painter) {
      transactions.forEach(({ start, end, kind, address }, place) => {
        const name = `${kind} ${address}`;
        painter.slice([start, end], 2 + rows[place] * pitch, pitch > 3 ? pitch - 1 : pitch, busColour(kind), name);
      });
    },
    hit(cycle, y, slack) {
      const row = Math.floor((y - 2) / pitch);
      const found = transactions.find(
        ({ start, end }, at) => rows[at] === row && start <= cycle && cycle < end + slack,
      );
      if (!found) return null;
      const { start, end, kind, module, pc } = found;
      return {
        lines: [
          keyed(busColour(kind), kind, counted(end - start, "cycle")),
          `${counted(found.bytes, "byte")} at ${found.address}${run.cores > 1 ? `, for core ${found.core}` : ""}`,
          `caused by ${pc} in ${found.function}`,
          element("span", "faint", span([start, end])),
        ],
        range: [start, end],
        click: { module, function: found.function, pc },
      };
    },
  };
}
