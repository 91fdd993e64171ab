// The tracks, one under another on one time axis.

import { follow } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { counted, duration, thousands } from "./format.js";
import { startGestures } from "./gestures.js";
import { levelsOf } from "./header.js";
import { Painter } from "./paint.js";
import { onChange, scope, state, update } from "./state.js";
import { busTrack } from "./track-bus.js";
import { callTracks } from "./track-calls.js";
import { coreTrack, notice, seriesTrack, stackTrack } from "./track-counts.js";
import { instructionTracks } from "./track-instructions.js";

/**
 * @typedef {import("./api.js").Run} Run
 * @typedef {import("./paint.js").Track} Track
 */

/** The height of `.ruler` in the style sheet. */
const RULER = 24;
const WITHOUT_TRACE = "Run again with --trace for calls, the bus, single cycles and each range's functions.";

/** @param {Run} run */
export function startTimeline(run) {
  const scroller = byId("tracks");
  const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  const width = element("div", "ruler faint");
  /** @type {Track[]} */
  let tracks = [];

  const paint = () => paintTracks(new Painter(canvas, state.view), tracks, scroller.scrollTop);
  const ask = follow("timeline", (data) => {
    tracks = tracksOf(run, data);
    const labels = tracks.map((track) => {
      const label = element("div", "track", ...track.label);
      label.style.height = `${track.height}px`;
      return label;
    });
    fill("gutter", width, ...labels);
    paint();
  });
  onChange(() => {
    const cycles = Math.round(state.view[1] - state.view[0]);
    width.textContent = `${counted(cycles, "cycle")} · ${duration(cycles, run.clock_hz)}`;
    canvas.style.height = `${scroller.clientHeight}px`;
    ask({ ...scope(state.view), width: canvas.clientWidth, series: state.tracks });
    paint();
  });
  scroller.onscroll = paint;
  new ResizeObserver(() => update({})).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => update({});

  startGestures(canvas, scroller, RULER, (cycle, y) => {
    let below = y - RULER + scroller.scrollTop;
    for (const track of y < RULER ? [] : tracks) {
      if (below < track.height)
        return track.hit?.(cycle, below, (state.view[1] - state.view[0]) / canvas.clientWidth) ?? null;
      below -= track.height;
    }
    return null;
  });
}

/**
 * @param {Run} run
 * @param {import("./api.js").Timeline} data
 * @returns {Track[]}
 */
function tracksOf(run, data) {
  const isShared = run.cores > 1 || run.processes.length > 1 || levelsOf(run).length > 1;
  const cores = Array.from({ length: isShared ? run.cores : 0 }, (_, core) => core);
  const stack = stackTrack(data, data.instructions ? 40 : 132);
  const counts = [
    ...cores.filter((core) => !state.core || state.core === String(core)).map((core) => coreTrack(run, data, core)),
    ...data.series.map((series) => seriesTrack(run, data, series)),
  ];
  if (!data.bus || !data.calls) return [stack, ...counts, notice("No trace", WITHOUT_TRACE)];
  const [bus, calls] = [busTrack(run, data, data.bus), callTracks(run, data, data.calls)];
  const instructions = instructionTracks(run, data.instructions);
  // Close up, the instructions are what the user came for.
  const isCloseUp = instructions.some((track) => track.hit);
  return isCloseUp
    ? [stack, bus, ...instructions, ...calls, ...counts]
    : [stack, ...counts, bus, ...calls, ...instructions];
}

/**
 * @param {Painter} painter
 * @param {Track[]} tracks
 * @param {number} scrolled
 */
function paintTracks(painter, tracks, scrolled) {
  const { context, theme, width, height } = painter;
  const { step, cycles } = ticks(painter);
  for (const cycle of cycles) painter.box(theme.line, painter.x(cycle), 0, 1, height, 0.55);
  let top = RULER - scrolled;
  for (const track of tracks) {
    if (top < height && top + track.height > 0) {
      context.save();
      context.translate(0, top);
      track.paint(painter);
      painter.box(theme.line, 0, track.height - 1, width, 1);
      context.restore();
    }
    top += track.height;
  }

  painter.box(theme.panel, 0, 0, width, RULER);
  painter.box(theme.line, 0, RULER - 1, width, 1);
  if (state.selection) {
    const [left, right] = state.selection.map((cycle) => painter.x(cycle));
    painter.box(theme.accent, left, 0, right - left, RULER, 0.2);
    painter.box(theme.page, 0, RULER, left, height, 0.4);
    painter.box(theme.page, right, RULER, width - right, height, 0.4);
    for (const edge of [left - 1, right]) painter.box(theme.accent, edge, 0, 1, height);
  }
  for (const cycle of cycles) {
    painter.box(theme.faint, painter.x(cycle), 6, 1, RULER - 6, 0.6);
    painter.text(tickName(cycle, step), painter.x(cycle) + 4, 12);
  }
}

/**
 * Round cycles, far enough apart for their names.
 * @param {Painter} painter
 */
function ticks({ view: [from, until], pixelsPerCycle }) {
  const least = Math.max(1, (thousands(until).length * 7 + 16) / pixelsPerCycle);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
  const first = Math.ceil(from / step);
  return {
    step,
    cycles: Array.from({ length: Math.floor(until / step) - first + 1 }, (_, tick) => (first + tick) * step),
  };
}

/**
 * @param {number} cycle
 * @param {number} step
 */
function tickName(cycle, step) {
  return step >= 1e5 && cycle > 0 ? `${(cycle / 1e6).toLocaleString("en-US")}M` : thousands(cycle);
}
