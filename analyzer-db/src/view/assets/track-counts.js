// The tracks that plot counts: the cycle stack, who ran on each core, events and metrics.

import { causeColour, inStackOrder, processColour } from "./colours.js";
import { button, element, keyed } from "./dom.js";
import { LEVELS, counted, largest, percent, processName, rounded, span, sum, thousands } from "./format.js";
import { hitBin, perCycle } from "./paint.js";
import { toggleTrack } from "./state.js";

/**
 * @typedef {import("./api.js").Run} Run
 * @typedef {import("./api.js").Timeline} Timeline
 * @typedef {import("./paint.js").Track} Track
 */

/** Muted, so that nobody takes them for causes. */
const METRIC = "#8aa39b";
const EVENT = "#8194b3";

/**
 * @param {string} name
 * @param {string} note
 * @param {string} title
 */
export function label(name, note = "", title = "") {
  return element("div", { className: "label", title }, element("b", {}, name), note && element("span", "faint", note));
}

/**
 * A track that only says something.
 * @param {string} name
 * @param {string} text
 * @returns {Track}
 */
export function notice(name, text) {
  return { height: 26, label: [label(name)], paint: (painter) => painter.text(text, 8, 13) };
}

/**
 * The cycle stack's layers, and how many cores they need room for.
 * @param {Timeline} data
 */
export function stackLayers(data) {
  /** @type {[string, number[]][]} */
  const layers = inStackOrder(data.stack).map(([cause, cycles]) => [causeColour(cause), perCycle(data, cycles)]);
  const busiest = largest(data.starts.map((_, bin) => sum(layers.map(([, shares]) => shares[bin]))));
  return { layers, cores: Math.max(1, Math.ceil(busiest - 0.001)) };
}

/**
 * @param {Timeline} data
 * @param {number} height
 * @returns {Track}
 */
export function stackTrack(data, height) {
  const { layers, cores } = stackLayers(data);
  return {
    height,
    label: [label("Cycle stack", "where each cycle went", "What is left blank is sleep, or was filtered out")],
    paint(painter) {
      painter.gaps(data, height);
      painter.columns(data, layers, height - 1, (height - 4) / cores);
      if (cores > 1) painter.scale(counted(cores, "core"));
    },
    hit: hitBin(data, (bin, range) => {
      const causes = data.stack.filter(([, cycles]) => cycles[bin] > 0).sort(([, a], [, b]) => b[bin] - a[bin]);
      const awake = sum(causes.map(([, cycles]) => cycles[bin]));
      const lines = causes.map(([cause, cycles]) => keyed(causeColour(cause), cause, percent(cycles[bin], awake)));
      return [span(range), ...lines.slice(0, 8), awake === 0 && "nothing ran"];
    }),
  };
}

/**
 * @param {Run} run
 * @param {Timeline} data
 * @param {number} core
 * @returns {Track}
 */
export function coreTrack(run, data, core) {
  const height = 24;
  const parts = data.activity.filter((part) => part.core === core).sort((a, b) => a.pid - b.pid || a.el - b.el);
  const cycles = parts.map((part) => {
    const byBin = data.starts.map(() => 0);
    for (const [bin, count] of part.cycles) byBin[bin] = count;
    return byBin;
  });
  const colours = parts.map(({ pid, el }) => processColour(run, pid, el));
  /** @type {[string, number[]][]} */
  const layers = cycles.map((counts, part) => [colours[part], perCycle(data, counts)]);

  /** @type {{ pid: number, from: number, until: number }[]} Where one process had most of the core. */
  const reigns = [];
  data.starts.forEach((from, bin) => {
    const until = data.ends[bin];
    const byProcess = new Map();
    parts.forEach(({ pid }, part) => byProcess.set(pid, (byProcess.get(pid) ?? 0) + cycles[part][bin]));
    const pid = [...byProcess].find(([, count]) => 2 * count > data.recorded[bin])?.[0];
    const last = reigns.at(-1);
    if (last && last.pid === pid && last.until === from) last.until = until;
    else if (pid !== undefined) reigns.push({ pid, from, until });
  });

  return {
    height,
    label: [label(`Core ${core}`, "", "A colour for each process, darker in the kernel")],
    paint(painter) {
      painter.columns(data, layers, height - 1, height - 3);
      for (const { pid, from, until } of run.processes.length > 1 ? reigns : []) {
        const [left, name] = [Math.max(painter.x(from), 0) + 3, processName(run, pid)];
        const width = painter.context.measureText(name).width + 6;
        if (left + width > painter.x(until)) continue;
        painter.box(painter.theme.page, left, 6, width, 14, 0.8);
        painter.text(name, left + 3, 13.5, painter.theme.text);
      }
    },
    hit: hitBin(data, (bin, range) => {
      const lines = parts.map(({ pid, el }, part) => {
        const share = percent(cycles[part][bin], data.recorded[bin]);
        return cycles[part][bin] > 0 && keyed(colours[part], `${processName(run, pid)}, ${LEVELS[el]}`, share);
      });
      return [span(range), ...lines, !lines.some(Boolean) && "nothing ran"];
    }),
  };
}

/**
 * @param {Run} run
 * @param {Timeline} data
 * @param {import("./api.js").Series} series
 * @returns {Track}
 */
export function seriesTrack(run, data, { name, values, error }) {
  const height = 44;

  const metric = run.definitions.find((definition) => definition.name === name);
  const { description = "" } = metric ?? run.events.find((event) => event.name === name) ?? {};
  const colour = metric ? METRIC : EVENT;
  const known = values.map((value) => value ?? 0);
  const period = Math.min(largest(data.starts.map((start, bin) => data.ends[bin] - start)), 1000);
  const plotted = metric ? known : perCycle(data, known).map((rate) => rate * period);
  const unit = metric ? metric.unit : `per ${period > 1 ? counted(period, "cycle") : "cycle"}`;
  const [most, least] = [largest(plotted), -largest(plotted.map((value) => -value))];
  const pixelsPerUnit = (height - 5) / (most - least || 1);
  return {
    height,
    label: [label(name, unit, description), button("×", `Remove ${name}`, () => toggleTrack(name))],
    paint(painter) {
      painter.columns(data, [[colour, plotted]], height - 1 + least * pixelsPerUnit, pixelsPerUnit);
      painter.scale(error ?? (least < 0 ? `${rounded(least)} to ${rounded(most)}` : rounded(most)));
    },
    hit: hitBin(data, (bin, range) => [
      span(range),
      keyed(colour, name, metric ? `${rounded(values[bin] ?? null)} ${unit}` : thousands(known[bin] ?? 0)),
      element("span", "faint", description),
    ]),
  };
}
