// Single cycles: a row for each instruction on screen, showing when it waited and when it issued.

import { causeColour } from "./colours.js";
import { element, keyed } from "./dom.js";
import { MISSES, counted, disassembly, fileName, span } from "./format.js";
import { jump } from "./state.js";
import { label, notice } from "./track-counts.js";

/**
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./api.js").Step} Step
 * @typedef {import("./paint.js").Track} Track
 */

/** The height of `.line` in the style sheet. */
const PITCH = 16;
const HEADING = 24;
const MAX_ROWS = 160;
const DARK_CAUSES = /^(load_(l2|dram|uncached)|i(cache|tlb)_miss|flush|barrier|store_buffer)$/;

/**
 * @param {import("./api.js").Run} run
 * @param {import("./api.js").Timeline["instructions"]} instructions
 * @returns {Track[]}
 */
export function instructionTracks(run, instructions) {
  const hint = "Zoom in, or press 1, to see each instruction issue and wait.";
  if (!instructions) return [notice("Instructions", hint)];
  const byCore = [...Map.groupBy(instructions.rows, (row) => row.core)].sort(([a], [b]) => a - b);
  return byCore.map(([core, rows]) => {
    const name = run.cores > 1 ? `Instructions, core ${core}` : "Instructions";
    return rows.length > MAX_ROWS ? notice(name, hint) : coreTrack(name, rows, instructions);
  });
}

/** @param {Row} row */
const codeOf = (row) => ({ module: row.module, function: row.function, pc: row.instruction.pc });

/** @param {Row} row */
function sourceOf({ instruction: { source } }) {
  return source ? `${fileName(source.file)}:${source.line}  ${source.text?.trim() ?? ""}` : "";
}

/**
 * @param {string} name
 * @param {Row[]} own
 * @param {{ rows: Row[], steps: Step[] }} instructions
 * @returns {Track}
 */
function coreTrack(name, own, { rows, steps }) {
  /** @type {(Row | string)[]} Each function's name, then its instructions by address. */
  const lines = [...Map.groupBy(own, (row) => `${row.module}\0${row.function}`).values()].flatMap((group) => [
    group[0].function,
    ...group.sort((a, b) => Number(BigInt(a.instruction.pc) - BigInt(b.instruction.pc))),
  ]);
  const lineOf = rows.map((row) => lines.indexOf(row));
  const byLine = Map.groupBy(steps, (step) => lineOf[step.row]);
  const end = (/** @type {Step} */ step) => step.start + Math.max(step.cycles, 1);

  const heading = label(name);
  heading.style.height = `${HEADING}px`;
  const names = lines.map((line) => {
    if (typeof line === "string") return element("div", { className: "line function", title: line }, line);
    const { pc, text } = line.instruction;
    const properties = {
      className: "line",
      title: `${pc}  ${text}\n${sourceOf(line)}`,
      onclick: () => jump(codeOf(line)),
    };
    return element(
      "div",
      properties,
      element("span", "faint", `${pc.slice(2).slice(-4)} `),
      disassembly(text, line.function),
    );
  });

  return {
    height: HEADING + lines.length * PITCH + 4,
    label: [element("div", "lines", heading, ...names)],
    paint(painter) {
      painter.text(
        "Green is the cycle of issue; two in a column issued together. A dot marks a miss. Other colours are waits.",
        8,
        13,
      );
      lines.forEach((_, line) => {
        const y = HEADING + line * PITCH;
        if (line % 2 === 1) painter.box(painter.theme.faint, 0, y, painter.width, PITCH, 0.06);
        byLine.get(line)?.forEach((step, place, all) => {
          const waited = step.cause === "issue" ? "" : `${step.cause} ${step.cycles > 1 ? step.cycles : ""}`;
          const room =
            (Math.min(end(step), painter.view[1]) - Math.max(step.start, painter.view[0])) * painter.pixelsPerCycle;
          const ink = DARK_CAUSES.test(step.cause) ? "#fff" : undefined;
          painter.slice(
            [step.start, end(step)],
            y + 1,
            PITCH - 2,
            causeColour(step.cause),
            room > 44 ? waited : "",
            ink,
          );
          const misses = step.events.flatMap(([event]) => MISSES.get(event) ?? []).join(", ");
          if (!misses) return;
          const [from, until] = [painter.x(step.start), painter.x(step.start + 1)];
          painter.box("#1b1f24", (from + until) / 2 - 2, y + PITCH / 2 - 2, 3, 4);
          // Their names go before the instruction's cycles, since the wait that they cause comes after.
          let first = place;
          while (first > 0 && all[first - 1].cause !== "issue" && end(all[first - 1]) >= all[first].start) first--;
          const [right, width] = [painter.x(all[first].start) - 4, painter.context.measureText(misses).width];
          const left = first > 0 ? painter.x(end(all[first - 1])) : 0;
          if (right - width > left) painter.text(misses, right - width, y + PITCH / 2 + 0.5, painter.theme.text);
        });
      });
    },
    hit(cycle, y) {
      const step = byLine
        .get(Math.floor((y - HEADING) / PITCH))
        ?.find((step) => step.start <= cycle && cycle < end(step));
      if (!step) return null;
      const row = rows[step.row];
      const length = step.cycles === 0 ? "second of a pair" : counted(step.cycles, "cycle");
      return {
        lines: [
          element("code", {}, `${row.instruction.pc}  ${row.instruction.text}`),
          keyed(causeColour(step.cause), step.cause, length),
          step.events.map(([event, count]) => (count > 1 ? `${event} ×${count}` : event)).join(", "),
          element("code", "faint", sourceOf(row)),
          element("span", "faint", span([step.start, end(step)])),
        ],
        range: [step.start, end(step)],
        click: codeOf(row),
      };
    },
  };
}
