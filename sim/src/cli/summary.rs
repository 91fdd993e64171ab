//! What `pmusim run` prints at the end.

use crate::board::Calibration;
use crate::run::{Outcome, RunOptions, write_counts};
use indicatif::HumanCount;
use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::time::Duration;

pub struct Summary<'a> {
    pub options: &'a RunOptions,
    pub outcome: &'a Outcome,
    pub database: &'a Path,
    pub elapsed: Duration,
}

impl Display for Summary<'_> {
    fn fmt(&self, output: &mut Formatter) -> fmt::Result {
        let Outcome { board, recorded, instructions, findings, .. } = self.outcome;
        let cores = if board.cores == 1 { "1 core".into() } else { format!("{} cores", board.cores) };
        let estimate =
            if board.calibration == Calibration::Estimate { "; its memory timing is an estimate" } else { "" };
        let program = &self.outcome.program.path;
        writeln!(output, "\n Counts for '{program}' on {} ({cores} at {}{estimate}):\n", board.name, board.clock)?;
        match recorded.cycles {
            0 if self.options.fast => {
                writeln!(output, "  Nothing was timed: --fast times only what --from or --function names.")?
            }
            0 => writeln!(output, "  Nothing was recorded.")?,
            _ => write_counts(output, &self.options.events, &recorded.all_cores())?,
        }
        let (seconds, elapsed) = (recorded.cycles as f64 / board.clock.0 as f64, self.elapsed.as_secs_f64());
        writeln!(output, "\n{seconds:>18.9}  seconds of simulated time recorded")?;
        let rate = *instructions as f64 / 1e6 / elapsed;
        writeln!(
            output,
            "{elapsed:>18.3}  seconds to run {} instructions ({rate:.1} million a second)",
            HumanCount(*instructions)
        )?;
        let database = self.database.to_string_lossy();
        let database = shlex::try_quote(&database).unwrap_or_default();
        writeln!(output, "\n Wrote {database}; next, try `pmusim report {database}`.")?;
        for finding in findings {
            writeln!(output, "\n warning [{}]: {}\n   {}", finding.code, finding.message, finding.advice)?;
        }
        if !findings.is_empty() {
            writeln!(output, "\n `pmusim doctor {database}` shows where in the code.")?;
        }
        writeln!(output)
    }
}
