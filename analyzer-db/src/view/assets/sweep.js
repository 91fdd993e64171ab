// A sweep: what each setting does to a measure, and every point.

import { SERIES, awakeCycles, causeColour, inStackOrder } from "./colours.js";
import { bar, element, fill, menu, stackBar, swatch, table } from "./dom.js";
import { compact, counted, largest, rounded, sum } from "./format.js";
import { jump, onChange, state } from "./state.js";

/**
 * @typedef {import("./api.js").Sweep} Sweep
 * @typedef {import("./api.js").Point & { value: number | null, causes: import("./api.js").Counts }} Point
 */

const PLOT = { width: 380, height: 220, left: 52, right: 28, top: 12, bottom: 28 };
const MAX_LINES = 64;
const MAX_ROWS = 1000;

/**
 * @template Value
 * @param {Value[]} values
 */
const distinct = (values) => [...new Set(values)];

/** @param {Sweep} sweep */
export function startSweep(sweep) {
  const names = (/** @type {"metrics" | "events"} */ part) =>
    distinct(Object.values(sweep.figures).flatMap((figures) => Object.keys(figures?.[part] ?? {})));
  /** @type {[string, string, string?][]} */
  const measures = [
    ["time", "time"],
    ["cycles", "cycles"],
  ];
  for (const name of names("metrics")) measures.push([name, name, "Metrics"]);
  for (const name of names("events")) measures.push([name, name, "Events"]);
  const program = menu(
    "Program",
    sweep.programs.map(({ program }) => [program, program]),
    (name) => jump({ program: name }),
  );
  const measure = menu("Measure", measures, (name) => jump({ measure: name }));
  fill("summary", `a sweep of ${counted(sum(sweep.programs.map(({ points }) => points.length)), "point")}`);
  fill("controls", program, measure);
  onChange(() => {
    [program.value, measure.value] = [state.program, state.measure];
    show(sweep);
  });
}

/**
 * A point that failed or was cut by a limit has no value.
 * @param {Sweep} sweep
 * @param {import("./api.js").Point} point
 * @returns {Point}
 */
function measured(sweep, point) {
  const figures = sweep.figures[point.point];
  const values = figures && {
    ...figures.metrics,
    ...figures.events,
    cycles: point.cycles,
    time: 1000 * (point.seconds ?? 0),
  };
  const value = Object.entries(values ?? {}).find(([name]) => name === state.measure)?.[1] ?? null;
  return { ...point, value, causes: figures?.causes ?? {} };
}

const measureName = () => (state.measure === "time" ? "time (ms)" : state.measure);

/** @param {Sweep} sweep */
function show(sweep) {
  const program = sweep.programs.find(({ program }) => program === state.program);
  if (!program) return fill("sweep", element("p", {}, "No point of this program has run."));
  const points = program.points.map((point) => measured(sweep, point));
  const finished = points.filter((point) => point.value !== null);
  const most = largest(finished.map((point) => point.value ?? 0));
  const plots = program.effects.map(({ key, spread }) => plot(sweep.keys, key, spread, finished, most));
  fill(
    "sweep",
    plots.length > 0 && element("h2", {}, `What each setting does to ${measureName()}`),
    plots.length > 0 &&
      element(
        "p",
        "faint",
        "The setting that matters most to the time comes first. Along a line, the others stay the same.",
      ),
    element("div", "plots", ...plots),
    element("h2", {}, "Every point"),
    ...pointTable(points, sweep.keys, most),
  );
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @param {string[]} keys
 * @param {string} key The one along the x axis.
 * @param {number} spread
 * @param {Point[]} points
 * @param {number} most
 */
function plot(keys, key, spread, points, most) {
  const column = keys.indexOf(key);
  const values = distinct(points.map((point) => point.values[column]));
  const others = (/** @type {Point} */ point) =>
    keys.flatMap((name, at) => (at === column ? [] : `${name} ${point.values[at]}`)).join(", ");
  const lines = [...Map.groupBy(points, others)];
  const { width, height, left, right, top, bottom } = PLOT;
  const power = 10 ** Math.floor(Math.log10((most || 1) / 5));
  const step = power * ([1, 2, 5].find((digit) => 5 * digit * power >= most) ?? 10);
  const steps = Math.max(1, Math.ceil(most / step));
  const x = (/** @type {string} */ value) =>
    left + 16 + ((width - left - right - 32) * values.indexOf(value)) / (values.length - 1 || 1);
  const y = (/** @type {number | null} */ value) =>
    height - bottom - ((height - top - bottom) * (value ?? 0)) / (steps * step);
  const colour = (/** @type {number} */ place) => SERIES[lines.length <= SERIES.length ? place : 0];

  const drawing = shape("svg", { width, height, role: "img", "aria-label": `${state.measure} by ${key}` });
  for (let tick = 0; tick <= steps; tick++) {
    drawing.append(
      shape("line", { x1: left, x2: width - right, y1: y(tick * step), y2: y(tick * step) }),
      shape("text", { x: left - 6, y: y(tick * step) + 4, "text-anchor": "end" }, compact(tick * step)),
    );
  }
  for (const value of values.filter((_, place) => place % Math.ceil(values.length / 7) === 0)) {
    drawing.append(shape("text", { x: x(value), y: height - 10, "text-anchor": "middle" }, value));
  }
  const stride = Math.ceil(lines.length / MAX_LINES);
  lines
    .filter((_, place) => place % stride === 0)
    .forEach(([name, line], place) => {
      const corners = line.map((point) => [x(point.values[column]), y(point.value)]);
      drawing.append(shape("polyline", { points: corners.join(" "), stroke: colour(place) }));
      line.forEach((point, at) => {
        const title = shape("title", {}, `${key} ${point.values[column]}, ${name}: ${rounded(point.value)}`);
        drawing.append(shape("circle", { cx: corners[at][0], cy: corners[at][1], r: 3.5, fill: colour(place) }, title));
      });
    });

  const legend = lines.length > 1 && lines.length <= SERIES.length ? lines : [];
  return element(
    "figure",
    {},
    element(
      "figcaption",
      {},
      element("b", {}, key),
      element("span", "faint", ` changes the time by ${(100 * spread).toFixed(1)}%`),
    ),
    drawing,
    element("div", "key", ...legend.map(([name], place) => element("span", {}, swatch(colour(place)), name))),
    stride > 1 && element("p", "faint", `One line in ${stride} is drawn.`),
  );
}

/**
 * @param {Point[]} points
 * @param {string[]} keys
 * @param {number} most
 */
function pointTable(points, keys, most) {
  const isStacked = ["time", "cycles", "CPU_CYCLES"].includes(state.measure);
  const first = points.find((point) => point.value !== null)?.value;
  const rows = points.slice(0, MAX_ROWS).map((point) => {
    const { value } = point;
    const settings = [String(point.point), ...point.values];
    const failure = point.message ?? (point.exit_code ? `exited with ${point.exit_code}` : "no value");
    if (value === null) return [...settings, "", "", element("span", { className: "faint", title: failure }, failure)];
    const change = first ? `${value >= first ? "+" : "−"}${Math.abs((100 * value) / first - 100).toFixed(1)}%` : "";
    const drawn = isStacked
      ? stackBar(point.causes, (awakeCycles(point.causes) * most) / value)
      : bar([[SERIES[0], value, ""]], most);
    return [...settings, rounded(value), change, drawn];
  });
  const causes = distinct(
    points.flatMap(({ causes }) => Object.keys(causes).filter((cause) => causes[cause] * 200 > awakeCycles(causes))),
  );
  const key = inStackOrder(causes.map((cause) => [cause, swatch(causeColour(cause))]));
  return [
    isStacked && element("div", "key", ...key.map(([cause, square]) => element("span", {}, square, cause))),
    table(
      [
        ">Point",
        ...keys.map((name) => `>${name}`),
        `>${measureName()}`,
        ">Against first",
        isStacked ? "*Cycle stack" : "*",
      ],
      rows,
    ),
    points.length > MAX_ROWS && element("p", "faint", `These are the first ${MAX_ROWS}: pmusim query reads them all.`),
  ];
}
