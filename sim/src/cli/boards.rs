//! `pmusim boards`

use crate::board::{Board, Calibration};
use anyhow::Result;
use comfy_table::{Table, presets};
use std::io::{self, Write};
use std::process::ExitCode;

/// List the built-in boards, or print every setting of one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pmusim boards\n  pmusim boards rpi3 > my-board.yaml")]
pub struct Boards {
    /// A built-in board or a board file
    #[arg(value_name = "NAME|FILE")]
    name: Option<String>,
}

impl Boards {
    pub fn execute(self) -> Result<ExitCode> {
        let text = match self.name {
            Some(name) => Board::load(&name, &[])?.to_yaml(),
            None => listing(),
        };
        io::stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn listing() -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(["board", "cores", "clock", "L2", "DRAM", "crypto", "timing", ""]);
    for board in Board::built_in() {
        table.add_row([
            board.name,
            board.cores.to_string(),
            board.clock.to_string(),
            board.timing.l2.size.to_string(),
            board.timing.dram.latency.to_string(),
            if board.crypto { "yes" } else { "no" }.into(),
            if board.calibration == Calibration::Fitted { "fitted" } else { "estimate" }.into(),
            board.description,
        ]);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let legend = "Memory timing is fitted to published measurements of the real board, or else an estimate.";
    format!("{}\n\n{legend}\n", table.trim_fmt())
}
