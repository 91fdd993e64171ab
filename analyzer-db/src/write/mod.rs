//! Turns what a run counts into a database.
//!
//! The `recorder` keeps the profiles on a thread of its own, and the `relay` shows it only the legs that they depend on. The
//! `listing` has a thread too. Rows go to the `store`'s.

mod audit;
mod calls;
mod catalog;
mod code;
mod data;
mod delays;
mod exceptions;
mod fields;
mod heap;
mod insert;
mod interrupts;
mod listing;
mod masters;
mod periods;
mod pools;
mod profile;
mod recent;
mod recorder;
mod relay;
mod samples;
mod selection;
mod sharing;
mod sources;
mod store;
mod totals;
mod trace;
mod waits;

use crate::Note;
use crate::ending::Ending;
use crate::output::DatabaseDraft;
use anyhow::{Context, Result, bail, ensure};
use pmusim_model::masters::MasterStream;
use pmusim_model::record::{Sink, Who};
use pmusim_model::{Cause, Cycle, Cycles, Event, Totals};
use recorder::Recorder;
use relay::{Entry, Relay};
use std::path::Path;
use std::time::SystemTime;
use store::{Store, StoreThread};

const MAX_BUS_DIVIDER: u32 = 256;

#[derive(Clone, Debug)]
pub struct WriterOptions {
    /// Also keep every cycle, bus transaction and call.
    pub trace: bool,
    /// The events to keep. The cycle stack is always kept.
    pub events: Vec<Event>,
    pub cores: usize,
    pub bus_divider: u32,
    /// Keep the source text around the code that ran.
    pub sources: bool,
    /// When a program that has no file on the host was built, at the latest.
    pub built_by: Option<SystemTime>,
}

impl Default for WriterOptions {
    fn default() -> WriterOptions {
        WriterOptions {
            trace: false,
            events: Event::ALL.to_vec(),
            cores: 1,
            bus_divider: 2,
            sources: true,
            built_by: None,
        }
    }
}

/// The columns of `run` that the counts do not give.
#[derive(Clone, Debug, Default)]
pub struct RunInfo {
    pub program: String,
    pub sha256: String,
    pub board: String,
    pub config: String,
    pub version: String,
    pub ending: Ending,
    pub clock_hz: u64,
    /// The whole command line, from `pmusim` on.
    pub command: Vec<String>,
    pub restored_at: Option<String>,
    pub reached_until: bool,
    pub masters: Vec<MasterStream>,
    /// What the model counted on each core while it was recorded. The views must add up to the same.
    pub recorded: Vec<Totals>,
}

/// When the writer sets down what it has in memory. They change the file's size, never what its views hold.
#[derive(Clone, Copy)]
struct MemoryLimits {
    profile_bytes: usize,
    dictionary_entries: usize,
}

const LIMITS: MemoryLimits = MemoryLimits { profile_bytes: 16 << 20, dictionary_entries: 400_000 };

/// Dropping it before [`Writer::finish`] leaves no file.
pub struct Writer {
    relay: Relay,
    options: WriterOptions,
    /// `None` once it has failed.
    thread: Option<StoreThread>,
    output: DatabaseDraft,
}

fn cannot_write(output: &DatabaseDraft) -> String {
    format!("cannot write {} (any earlier result is kept)", output.target().display())
}

impl Writer {
    pub fn create(path: impl AsRef<Path>, options: WriterOptions) -> Result<Writer> {
        Writer::with_limits(path.as_ref(), options, LIMITS)
    }

    fn with_limits(path: &Path, options: WriterOptions, limits: MemoryLimits) -> Result<Writer> {
        ensure!(options.cores > 0, "a run needs at least one core");
        ensure!(
            (1..=MAX_BUS_DIVIDER).contains(&options.bus_divider),
            "the bus divider must be from 1 to {MAX_BUS_DIVIDER}"
        );
        let output = DatabaseDraft::create(path)?;
        let (store, thread) =
            output.connect(options.trace).and_then(Store::start).with_context(|| cannot_write(&output))?;
        store.run(|db| Ok(profile::define_functions(db)?));
        store.run(|db| Ok(crate::schema::FILES.iter().try_for_each(|file| db.execute_batch(file))?));
        let relay = Relay::start(Box::new(Recorder::new(store, &options, limits)?), options.trace)?;
        Ok(Writer { relay, options, thread: Some(thread), output })
    }

    /// For the model. The other methods may be called only while it rests.
    #[inline]
    pub fn sink(&mut self) -> &mut dyn Sink {
        &mut self.relay
    }

    /// If it moves code, the censuses of the processes that see that code must be settled first.
    pub fn note(&mut self, note: Note) {
        self.relay.push(Entry::Note(Box::new(note)));
    }

    /// So many `cycles`, at least one, whose `cause` is not [awake](Cause::is_awake).
    pub fn idle(&mut self, who: Who, cause: Cause, start: Cycle, cycles: Cycles) {
        self.relay.push(Entry::Idle { who, cause, start, cycles });
    }

    /// Recording stops on one core, or on all. Calls in progress end here.
    pub fn pause(&mut self, core: Option<u8>) {
        self.relay.push(Entry::Pause(core));
    }

    /// Call it now and then. It keeps memory bounded, and fails if the database cannot be written.
    pub fn tend(&mut self) -> Result<()> {
        self.relay.push(Entry::LimitMemory);
        let failed = self.thread.take_if(|thread| thread.has_ended());
        failed.map_or(Ok(()), |thread| thread.join().map(drop).with_context(|| cannot_write(&self.output)))
    }

    /// Completes the database and puts it in place, once every census has been settled. If its views and the model's totals
    /// differ, that is an error, but the database is there.
    pub fn finish(self, info: RunInfo) -> Result<()> {
        let Writer { relay, options, thread, output } = self;
        let (failure, target) = (cannot_write(&output), output.target().display().to_string());
        let complete = || {
            let mismatch = relay.end()?.finish(&options, &info)?;
            let connection = thread.context("the database writer has already failed")?.join()?;
            connection.execute_batch(crate::schema::INDEXES)?;
            masters::store(&connection, &info, options.trace)?;
            crate::metrics::store(&connection)?;
            output.commit(connection).map(|()| mismatch)
        };
        match complete().context(failure)? {
            Some(mismatch) => bail!("{mismatch}; this is a bug in pmusim, so the views of {target} disagree"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests;
