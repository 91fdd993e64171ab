// Starts the page that suits the database.

import { ask, busyWith } from "./api.js";
import { startCode } from "./code.js";
import { startDetails } from "./details.js";
import { byId, fill, showError } from "./dom.js";
import { startHeader } from "./header.js";
import { startOverview } from "./overview.js";
import { startState } from "./state.js";
import { startSweep } from "./sweep.js";
import { startTimeline } from "./timeline.js";

const FIRST_TRACKS = ["L1D_CACHE_REFILL", "L2D_CACHE_REFILL", "BR_MIS_PRED"];

/** @param {import("./api.js").Contents} contents */
function start({ file, causes, run, sweep }) {
  document.title = `${file} · pmusim`;
  fill("file", file);
  byId(run ? "run" : "sweep").hidden = false;
  if (sweep) {
    startState({ program: sweep.programs[0]?.program ?? "" });
    startSweep(sweep);
  }
  if (run) {
    const recorded = new Set(run.events.map((event) => event.name));
    const plugins = run.definitions.filter((definition) => definition.is_plugin && definition.is_plottable);
    const tracks = [
      ...(recorded.has("INST_RETIRED") ? ["ipc"] : []),
      ...FIRST_TRACKS.filter((event) => recorded.has(event)),
      ...plugins.slice(0, 4).map((plugin) => plugin.name),
    ];
    startState({ view: [run.start_cycle, run.end_cycle], tracks: tracks.join() });
    startHeader(run);
    if (run.start_cycle === run.end_cycle) {
      byId("run").replaceChildren("This run recorded no cycles. With --fast, only --from or --function records any.");
      return;
    }
    startOverview();
    startTimeline(run);
    startDetails(run, causes);
    startCode(run);
  }
}

busyWith(ask("contents", {}).then(start).catch(showError));
