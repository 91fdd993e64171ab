// Drawing on a canvas against the time axis.

import { span } from "./format.js";

/**
 * @typedef {import("./api.js").Range} Range
 * @typedef {import("./api.js").Timeline} Timeline
 * @typedef {import("./dom.js").Child} Child
 *
 * @typedef {object} Hit What lies under the pointer.
 * @property {Child[]} lines Its tooltip.
 * @property {Range} [range] What a double click zooms to.
 * @property {Partial<import("./state.js").State>} [click] What a click changes.
 *
 * @typedef {object} Track
 * @property {number} height
 * @property {Child[]} label What stands beside it.
 * @property {(painter: Painter) => void} paint With y from the track's top.
 * @property {(cycle: number, y: number, slack: number) => Hit | null} [hit] `slack` is the cycles in a pixel.
 */

const FONT = "11px system-ui, sans-serif";
/** Text on the pale bars of calls and transactions, in either theme. */
const INK = "#1b1f24";

export class Painter {
  /**
   * Clears the canvas and fits it to its size on the screen.
   * @param {HTMLCanvasElement} canvas
   * @param {Range} view
   */
  constructor(canvas, view) {
    this.view = view;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.pixelsPerCycle = this.width / (view[1] - view[0]);
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = FONT;
    this.context.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    this.theme = {
      text: colour("text"),
      faint: colour("faint"),
      line: colour("line"),
      page: colour("page"),
      panel: colour("panel"),
      accent: colour("accent"),
    };
  }

  /**
   * On a pixel's edge, so that neighbours leave no seam, and never far off the canvas.
   * @param {number} cycle
   */
  x(cycle) {
    const x = Math.min(Math.max((cycle - this.view[0]) * this.pixelsPerCycle, -10), this.width + 10);
    return Math.round(x * devicePixelRatio) / devicePixelRatio;
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   * @param {number} opacity
   */
  box(colour, x, y, width, height, opacity = 1) {
    this.context.fillStyle = colour;
    this.context.globalAlpha = opacity;
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {string} colour
   * @param {number} room Longer text is cut short.
   */
  text(text, x, y, colour = this.theme.faint, room = this.width) {
    if (room < 22) return;
    let shown = text.slice(0, room / 3);
    const width = this.context.measureText(shown).width;
    if (width > room || shown !== text) shown = `${shown.slice(0, Math.max(1, (shown.length * room) / width - 2))}…`;
    this.context.fillStyle = colour;
    this.context.fillText(shown, x, y, room);
  }

  /**
   * Text in a track's top corner that stays legible over a plot.
   * @param {string} text
   */
  scale(text) {
    const width = this.context.measureText(text).width + 8;
    this.box(this.theme.page, 0, 1, width, 13, 0.8);
    this.text(text, 4, 8);
  }

  /**
   * A bar over some cycles, with as much of its name as fits in what is on screen.
   * @param {Range} cycles
   * @param {number} y
   * @param {number} height
   * @param {string} colour
   * @param {string} name
   * @param {string} ink
   */
  slice([start, end], y, height, colour, name, ink = INK) {
    const [left, right] = [this.x(start), this.x(end)];
    this.box(colour, left, y, right - left > 3 ? right - left - 1 : Math.max(right - left, 1), height);
    const from = Math.max(left, 0) + 4;
    if (name && height >= 11) this.text(name, from, y + height / 2 + 0.5, ink, Math.min(right, this.width) - from - 3);
  }

  /**
   * Columns that stand on `foot`, one layer on another.
   * @param {Timeline} bins
   * @param {[colour: string, values: number[]][]} layers
   * @param {number} foot
   * @param {number} pixelsPerUnit Negative for columns that hang.
   */
  columns({ starts, ends, gaps }, layers, foot, pixelsPerUnit) {
    const tops = starts.map(() => foot);
    const [lefts, rights] = [starts, ends].map((cycles) => cycles.map((cycle) => this.x(cycle)));
    const gap = this.pixelsPerCycle >= 8 ? 1 : 0;
    const shown = new Path2D();
    const edges = [-10, ...gaps.flat().map((cycle) => this.x(cycle)), this.width + 10];
    for (let at = 0; at < edges.length; at += 2) shown.rect(edges[at], 0, edges[at + 1] - edges[at], this.height);
    this.context.save();
    this.context.clip(shown);
    for (const [colour, values] of layers) {
      this.context.fillStyle = colour;
      values.forEach((value, bin) => {
        if (value === 0) return;
        tops[bin] -= value * pixelsPerUnit;
        this.context.fillRect(
          lefts[bin],
          tops[bin],
          Math.max(rights[bin] - lefts[bin] - gap, 0.5),
          value * pixelsPerUnit,
        );
      });
    }
    this.context.restore();
  }

  /**
   * Shades the cycles that were not recorded.
   * @param {Timeline} bins
   * @param {number} height
   */
  gaps({ gaps }, height) {
    for (const [from, until] of gaps) {
      const [left, right] = [Math.max(this.x(from), 0), Math.min(this.x(until), this.width)];
      this.box(this.theme.line, left, 0, right - left, height, 0.5);
      if (right - left > 80) this.text("not recorded", left + 6, height / 2);
    }
  }
}

/**
 * Each bin's count for each of its recorded cycles.
 * @param {Timeline} bins
 * @param {number[]} counts
 */
export const perCycle = ({ recorded }, counts) => counts.map((count, bin) => count / (recorded[bin] || 1));

/**
 * Makes a track's `hit` out of a description of one bin.
 * @param {Timeline} bins
 * @param {(bin: number, range: Range) => Child[]} describe
 * @returns {Track["hit"]}
 */
export function hitBin({ starts, ends, gaps }, describe) {
  return (cycle) => {
    const gap = gaps.find(([from, until]) => from <= cycle && cycle < until);
    if (gap) return { lines: [span(gap), "not recorded"] };
    const bin = starts.findLastIndex((start) => start <= cycle);
    return bin >= 0 && cycle < ends[bin] ? { lines: describe(bin, [starts[bin], ends[bin]]) } : null;
  };
}
