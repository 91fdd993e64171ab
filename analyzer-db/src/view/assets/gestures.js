// What the pointer and the keys do to the timeline.

import { byId, tooltip } from "./dom.js";
import { CLOSE_UP } from "./header.js";
import { around, between, extent, jump, pan, state, update, zoom } from "./state.js";

/** The pixels that a click may wander. */
const WOBBLE = 4;

/**
 * Follows a drag that starts with `down`. `click` is called instead if the pointer hardly moves.
 * @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} move
 * @param {() => void} [click]
 */
export function drag(down, move, click) {
  const target = /** @type {HTMLElement} */ (down.currentTarget);
  const listening = new AbortController();
  const { signal } = listening;
  let hasMoved = false;
  target.setPointerCapture(down.pointerId);
  target.addEventListener(
    "pointermove",
    (event) => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > WOBBLE;
      if (hasMoved) move(event);
    },
    { signal },
  );
  target.addEventListener("pointerup", () => hasMoved || click?.(), { signal });
  target.addEventListener("lostpointercapture", () => listening.abort(), { signal });
}

/**
 * @param {HTMLElement} canvas
 * @param {MouseEvent} event
 * @param {import("./api.js").Range} range What the canvas spans.
 */
export function cycleAt(canvas, event, [from, until]) {
  const { left, width } = canvas.getBoundingClientRect();
  return from + ((event.clientX - left) / width) * (until - from);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} scroller
 * @param {number} rulerHeight
 * @param {(cycle: number, y: number) => import("./paint.js").Hit | null} hitAt
 */
export function startGestures(canvas, scroller, rulerHeight, hitAt) {
  const cycle = (/** @type {MouseEvent} */ event) => cycleAt(canvas, event, state.view);
  const hit = (/** @type {MouseEvent} */ event) => hitAt(cycle(event), event.offsetY);
  const length = () => state.view[1] - state.view[0];
  /** @type {PointerEvent | null} */
  let hovering = null;

  canvas.onpointermove = (event) => {
    hovering = event;
    const found = event.buttons ? null : hit(event);
    tooltip(found?.lines ?? null, event);
    canvas.style.cursor =
      event.offsetY < rulerHeight || event.shiftKey ? "grab" : found?.click ? "pointer" : "crosshair";
  };
  canvas.onpointerleave = () => {
    hovering = null;
    tooltip(null);
  };

  canvas.onpointerdown = (down) => {
    if (down.button > 1) return;
    const grabbed = cycle(down);
    if (down.button === 1 || down.shiftKey || down.offsetY < rulerHeight) {
      const row = scroller.scrollTop + down.clientY;
      drag(down, (event) => {
        pan(grabbed - cycle(event));
        if (down.offsetY >= rulerHeight) scroller.scrollTop = row - event.clientY;
      });
      return;
    }
    drag(
      down,
      (event) => update({ selection: between(grabbed, cycle(event)) }),
      () => jump(hit(down)?.click ?? { selection: null }),
    );
  };
  canvas.ondblclick = (event) => {
    const range = hit(event)?.range;
    tooltip(null);
    jump({ view: range ? around(range) : [cycle(event) - length() / 16, cycle(event) + length() / 16] });
  };

  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      tooltip(null);
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        pan((((event.deltaX || event.deltaY) * unit) / canvas.clientWidth) * length());
      } else {
        // A pinch comes as small turns with Control held.
        const turn = event.deltaY * unit * (event.ctrlKey ? 4 : 1);
        zoom(2 ** Math.max(-1, Math.min(1, turn / 180)), cycle(event));
      }
    },
    { passive: false },
  );

  const anchor = () => (hovering ? cycle(hovering) : state.view[0] + length() / 2);
  /** @type {[string[], () => void][]} */
  const keys = [
    [["w", "+", "="], () => zoom(1 / 1.5, anchor())],
    [["s", "-"], () => zoom(1.5, anchor())],
    [["a", "arrowleft"], () => pan(-length() / 10)],
    [["d", "arrowright"], () => pan(length() / 10)],
    [["f"], () => state.selection && jump({ view: around(state.selection) })],
    [["0"], () => jump({ view: extent() })],
    [["1"], () => jump({ view: [anchor() - CLOSE_UP / 2, anchor() + CLOSE_UP / 2] })],
    [["escape"], () => jump(state.selection ? { selection: null } : { module: "", function: "", pc: "" })],
    [["?"], () => byId("help").togglePopover()],
  ];
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
    const isClosingHelp = event.key === "Escape" && byId("help").matches(":popover-open");
    const action = keys.find(([names]) => names.includes(event.key.toLowerCase()))?.[1];
    if (!action || isTyping || isClosingHelp || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    tooltip(null);
    action();
  });
}
