// The strip that shows the whole run, and where the timeline is in it.

import { follow } from "./api.js";
import { byId } from "./dom.js";
import { cycleAt, drag } from "./gestures.js";
import { Painter } from "./paint.js";
import { between, extent, onChange, pan, scope, state, update } from "./state.js";
import { stackLayers } from "./track-counts.js";

/** The pixels by which the pointer may miss the window. */
const REACH = 5;

export function startOverview() {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("overview"));
  /** @type {(painter: Painter) => void} */
  let paintStack = () => {};

  function paint() {
    const painter = new Painter(canvas, extent());
    const { theme, width, height } = painter;
    paintStack(painter);
    const left = Math.min(painter.x(state.view[0]), width - 3);
    const right = Math.max(painter.x(state.view[1]), left + 3);
    painter.box(theme.panel, 0, 0, left, height, 0.6);
    painter.box(theme.panel, right, 0, width - right, height, 0.6);
    if (state.selection) {
      const [from, until] = state.selection.map((cycle) => painter.x(cycle));
      painter.box(theme.accent, from, height - 4, Math.max(until - from, 2), 4);
    }
    painter.context.strokeStyle = theme.text;
    painter.context.lineWidth = 1.5;
    painter.context.strokeRect(left + 0.75, 0.75, right - left - 1.5, height - 1.5);
  }

  const ask = follow("timeline", (data) => {
    const { layers, cores } = stackLayers(data);
    paintStack = (painter) => painter.columns(data, layers, painter.height - 4, (painter.height - 8) / cores);
    paint();
  });
  onChange(() => {
    ask({ ...scope(extent()), counts_only: true });
    paint();
  });

  const cycle = (/** @type {MouseEvent} */ event) => cycleAt(canvas, event, extent());
  const isOnWindow = (/** @type {MouseEvent} */ event) => {
    const reach = (REACH * (extent()[1] - extent()[0])) / canvas.clientWidth;
    return state.view !== extent() && state.view[0] - reach < cycle(event) && cycle(event) < state.view[1] + reach;
  };
  canvas.onpointermove = (event) => (canvas.style.cursor = isOnWindow(event) ? "grab" : "crosshair");
  canvas.onpointerdown = (down) => {
    const [grabbed, start, isMoving] = [cycle(down), state.view[0], isOnWindow(down)];
    const move = (/** @type {PointerEvent} */ event) =>
      isMoving
        ? pan(start + cycle(event) - grabbed - state.view[0])
        : update({ view: between(grabbed, cycle(event)) ?? state.view });
    drag(down, move, () => pan(grabbed - (state.view[0] + state.view[1]) / 2));
  };
}
