// A function's source and disassembly, side by side, with what each line cost.

import { follow } from "./api.js";
import { awakeCycles, isAwake } from "./colours.js";
import { button, byId, element, fill, stackBar, table } from "./dom.js";
import { MISSES, compact, counted, disassembly, largest, percent, thousands } from "./format.js";
import { drag } from "./gestures.js";
import { around, between, extent, jump, onChange, scope, state, update } from "./state.js";

/**
 * @typedef {import("./api.js").Code} Code
 * @typedef {import("./api.js").Instruction} Instruction
 * @typedef {import("./api.js").Counts} Counts
 * @typedef {{ row: HTMLTableRowElement, place: string, pc?: string }} Line
 */

/** A shorter run of instructions that did not execute is shown all the same. */
const SHORTEST_GAP = 12;

/** @param {import("./api.js").Run} run */
export function startCode(run) {
  const panel = byId("code");
  /** @type {Line[]} */
  let lines = [];
  let hottest = "";
  let marked = "";
  let shown = "";

  /** Marks the chosen instruction, or else the dearest, with its source line. */
  function mark() {
    const chosen = lines.find((line) => line.pc === (state.pc || hottest));
    for (const line of lines) {
      line.row.classList.toggle("related", line.place !== "" && line.place === chosen?.place);
      line.row.classList.toggle("chosen", line === chosen);
    }
    const choice = JSON.stringify([state.module, state.function, state.pc]);
    if (!chosen || choice === marked || shown !== state.function) return;
    marked = choice;
    reveal(chosen.row);
    reveal(lines.find((line) => !line.pc && line.place === chosen.place)?.row);
  }

  const ask = follow(
    "function",
    (code) => {
      hottest = dearest(code.listing.instructions).pc;
      panel.classList.remove("behind");
      showHeading(run, code);
      lines = [...showSource(code), ...showDisassembly(code)];
      shown = code.listing.function;
      mark();
    },
    100,
  );

  onChange(() => {
    panel.hidden = !state.function;
    if (!state.function) {
      marked = "";
      return;
    }
    const question = { ...scope(run.trace ? undefined : extent()), module: state.module, function: state.function };
    if (ask(question)) panel.classList.add("behind");
    mark();
  });
  byId("code-grip").onpointerdown = (down) =>
    drag(down, (event) => (panel.style.height = `${innerHeight - event.clientY}px`));
}

/** @param {HTMLElement | undefined} row Scrolled to the middle of its pane, unless it is in sight. */
function reveal(row) {
  const pane = row?.closest("#source, #disassembly");
  if (!row || !pane) return;
  const below = row.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (below < 24 || below > pane.clientHeight - 40) pane.scrollTop += below - pane.clientHeight / 2;
}

/** @param {Instruction[]} instructions */
function dearest(instructions) {
  return instructions.reduce((most, other) =>
    awakeCycles(other.tally.causes) > awakeCycles(most.tally.causes) ? other : most,
  );
}

/** @param {Instruction} instruction */
const placeOf = ({ source }) => (source ? `${source.line}:${source.file}` : "");

/**
 * @param {number} part
 * @param {number} whole
 */
const share = (part, whole) => (part * 2000 > whole ? percent(part, whole) : "");

/**
 * @param {import("./api.js").Run} run
 * @param {Code} code
 */
function showHeading(run, { listing, calls }) {
  const range = !run.trace
    ? "the whole run"
    : state.selection
      ? "the selection"
      : state.view === extent()
        ? "the whole run"
        : "view";
  const own = `${counted(awakeCycles(listing.tally.causes), "cycle")} of its own in ${range}`;
  const times =
    calls && `least ${thousands(calls.least)}, mean ${thousands(calls.mean)} and most ${thousands(calls.most)} cycles`;
  fill(
    "code-heading",
    element("h2", { title: listing.function }, listing.function),
    element(
      "span",
      "faint",
      `${listing.module} · ${own}${calls ? ` · ${counted(calls.count, "call")} in the run` : ""}`,
    ),
    calls &&
      button("Longest call", `Go to it. Its calls took ${times}`, () =>
        jump({ view: around(calls.longest), selection: between(...calls.longest) }),
      ),
    button("×", "Close the code", () => jump({ module: "", function: "", pc: "" })),
  );
}

/**
 * @param {Code} code
 * @returns {Line[]}
 */
function showSource({ listing, files }) {
  const byPlace = Map.groupBy(listing.instructions, placeOf);
  /** @type {Map<string, Counts>} */
  const causesByPlace = new Map();
  for (const [place, instructions] of byPlace) {
    /** @type {Counts} */
    const sums = {};
    for (const [cause, cycles] of instructions.flatMap(({ tally }) => Object.entries(tally.causes))) {
      sums[cause] = (sums[cause] ?? 0) + cycles;
    }
    causesByPlace.set(place, sums);
  }
  const [total, most] = [awakeCycles(listing.tally.causes), largest([...causesByPlace.values()].map(awakeCycles))];

  /** @type {Line[]} */
  const lines = [];
  const tables = files.map(({ path, missing, lines: texts }) => {
    const places = texts.map(([number]) => `${number}:${path}`);
    const cells = texts.map(([number, text], at) => {
      const causes = causesByPlace.get(places[at]) ?? {};
      return [
        share(awakeCycles(causes), total),
        stackBar(causes, most),
        element("span", "faint", String(number)),
        element("code", {}, text),
      ];
    });
    const list = table([">Cycles", "", ">Line", missing ? ` No source text: ${path} ${missing}` : ` ${path}`], cells);
    [...list.tBodies[0].rows].forEach((row, at) => {
      const instructions = byPlace.get(places[at]);
      row.classList.toggle("after-gap", at > 0 && texts[at][0] > texts[at - 1][0] + 1);
      row.classList.add(instructions ? "clickable" : "faint");
      if (instructions) row.onclick = () => update({ pc: dearest(instructions).pc });
      lines.push({ row, place: places[at] });
    });
    return list;
  });
  byId("source").hidden = files.length === 0;
  fill("source", ...tables);
  return lines;
}

/**
 * Long runs of instructions that did not execute become their length.
 * @param {Instruction[]} instructions
 */
function folded(instructions) {
  const ran = (/** @type {Instruction} */ { tally }) =>
    Object.keys(tally.events).length + Object.keys(tally.causes).length > 0;
  /** @type {Instruction[][]} */
  const runs = [];
  for (const instruction of instructions) {
    const last = runs.at(-1);
    if (last && ran(last[0]) === ran(instruction)) last.push(instruction);
    else runs.push([instruction]);
  }
  const isShown = (/** @type {Instruction[]} */ run) =>
    ran(run[0]) || run.length < SHORTEST_GAP || instructions.length < 200 || run.some(({ pc }) => pc === state.pc);
  return runs.flatMap((run) => /** @type {(Instruction | number)[]} */ (isShown(run) ? run : [run.length]));
}

/**
 * @param {Code} code
 * @returns {Line[]}
 */
function showDisassembly({ listing, files }) {
  const { instructions, tally } = listing;
  const total = awakeCycles(tally.causes);
  const most = awakeCycles(dearest(instructions).tally.causes);
  // Even a miss to memory costs only a few hundred cycles, so rarer ones cannot matter.
  const events = [...MISSES.keys()].filter((event) => tally.events[event] * 20_000 >= total && tally.events[event] > 0);
  if (state.event !== "CPU_CYCLES" && !events.includes(state.event)) events.push(state.event);
  const count = (/** @type {number | undefined} */ value) =>
    value ? element("span", { title: thousands(value) }, compact(value)) : "";

  const shown = folded(instructions);
  const cells = shown.map((instruction) => {
    if (typeof instruction === "number")
      return ["", "", "", `… ${thousands(instruction)} instructions that did not run`];
    const { causes, events: counts } = instruction.tally;
    const cycles = awakeCycles(causes);
    const stall = Object.entries(causes)
      .filter(([cause]) => cause !== "issue" && isAwake(cause))
      .sort(([, a], [, b]) => b - a)[0];
    const title = [instruction.text, instruction.inlined && `inlined from ${instruction.inlined}`]
      .filter(Boolean)
      .join("\n");
    return [
      share(cycles, total),
      stackBar(causes, most),
      element("code", "faint", instruction.pc.slice(2)),
      element("code", { title }, disassembly(instruction.text, listing.function)),
      stall && stall[1] * 2000 > total ? stall[0] : "",
      count(counts.INST_RETIRED),
      ...events.map((event) => count(counts[event])),
    ];
  });
  const name = files.length > 0 ? "*Instruction" : "*Instruction (build with -g to see the source)";
  const list = table(
    [">Cycles", "", "Address", name, "Main stall", ">Ran", ...events.map((event) => `>${MISSES.get(event) ?? event}`)],
    cells,
  );
  fill("disassembly", list);
  return shown.flatMap((instruction, at) => {
    const row = list.tBodies[0].rows[at];
    if (typeof instruction === "number") {
      row.className = "faint";
      return [];
    }
    row.className = Object.keys(instruction.tally.events).length > 0 ? "clickable" : "clickable faint";
    row.onclick = () => update({ pc: instruction.pc });
    return [{ row, place: placeOf(instruction), pc: instruction.pc }];
  });
}
