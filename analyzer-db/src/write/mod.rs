//! Turns the record stream into a database, on a thread of its own.

mod audit;
mod calls;
mod catalog;
mod data;
mod insert;
mod interrupts;
mod listing;
mod patterns;
mod pending;
mod periods;
mod pools;
mod recorder;
mod samples;
mod selection;
mod sources;
mod summaries;
mod totals;
mod trace;

use crate::Batch;
use crate::ending::Ending;
use crate::output::DatabaseDraft;
use anyhow::{Context, Result, anyhow, bail, ensure};
use audit::Mismatch;
use pmusim_model::record::Record;
use pmusim_model::{Event, Totals};
use recorder::Recorder;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{Builder, JoinHandle};
use std::time::SystemTime;

/// How many batches may wait for the writer's thread.
const QUEUE_LENGTH: usize = 16;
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

/// The columns of `run` that the records do not give.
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
    /// What the model counted on each core while it was recorded. The records must add up to the same.
    pub recorded: Vec<Totals>,
}

/// When the writer sets down what it has in memory. They change the file's size, never what its views hold.
#[derive(Clone, Copy)]
struct MemoryLimits {
    profile_bytes: usize,
    dictionary_entries: usize,
}

const LIMITS: MemoryLimits = MemoryLimits { profile_bytes: 96 << 20, dictionary_entries: 400_000 };

enum WriterMessage {
    Batch(Batch),
    Finish(Box<RunInfo>),
}

/// Dropping it before [`Writer::finish`] leaves no file.
pub struct Writer {
    queue: Option<SyncSender<WriterMessage>>,
    emptied: Receiver<Vec<Record>>,
    lockstep: bool,
    thread: Option<JoinHandle<Result<()>>>,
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
        let target = output.target().display().to_string();
        let (queue, messages) = mpsc::sync_channel(QUEUE_LENGTH);
        let (give_back, emptied) = mpsc::channel();
        let thread = Builder::new().name("database".into()).spawn(move || {
            let written = write(output, &options, limits, &messages, &give_back);
            match written.with_context(|| format!("cannot write {target} (any earlier result is kept)"))? {
                Some(mismatch) => bail!("{mismatch}; this is a bug in pmusim, so the views of {target} disagree"),
                None => Ok(()),
            }
        })?;
        Ok(Writer { queue: Some(queue), emptied, lockstep: false, thread: Some(thread) })
    }

    /// Makes [`Writer::send`] wait until its batch is done, so that only one thread works at a time.
    pub fn in_lockstep(mut self) -> Writer {
        self.lockstep = true;
        self
    }

    /// Queues a batch, which may end anywhere, and returns an empty buffer for the next. Waits if the queue is full.
    pub fn send(&mut self, batch: Batch) -> Result<Vec<Record>> {
        let capacity = batch.records.capacity();
        self.queue(WriterMessage::Batch(batch))?;
        let emptied = if self.lockstep { self.emptied.recv().ok() } else { self.emptied.try_recv().ok() };
        Ok(emptied.unwrap_or_else(|| Vec::with_capacity(capacity)))
    }

    /// Completes the database and puts it in place. If the records and the model's totals differ, that is an error,
    /// but the database is there.
    pub fn finish(mut self, info: RunInfo) -> Result<()> {
        self.queue(WriterMessage::Finish(Box::new(info)))?;
        self.join()
    }

    fn queue(&mut self, message: WriterMessage) -> Result<()> {
        if self.queue.as_ref().is_some_and(|queue| queue.send(message).is_ok()) { Ok(()) } else { self.join() }
    }

    fn join(&mut self) -> Result<()> {
        self.queue = None;
        let thread = self.thread.take().context("the database writer has already failed")?;
        thread.join().map_err(|_| anyhow!("the database writer crashed"))?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Only to let the thread remove its partial file: whoever drops us unfinished has an error of their own.
        let _ = self.join();
    }
}

fn write(
    output: DatabaseDraft,
    options: &WriterOptions,
    limits: MemoryLimits,
    messages: &Receiver<WriterMessage>,
    give_back: &Sender<Vec<Record>>,
) -> Result<Option<Mismatch>> {
    let connection = output.connect()?;
    for file in crate::schema::FILES {
        connection.execute_batch(file)?;
    }
    let mut recorder = Recorder::new(&connection, options, limits)?;
    for message in messages {
        match message {
            WriterMessage::Batch(mut batch) => {
                recorder.consume(&mut batch)?;
                // The other end is gone only when nobody needs the buffer.
                let _ = give_back.send(batch.records);
            }
            WriterMessage::Finish(info) => {
                let mismatch = recorder.finish(options, &info)?;
                connection.execute_batch(crate::schema::INDEXES)?;
                crate::metrics::store(&connection)?;
                return output.commit(connection).map(|()| mismatch);
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
pub(crate) mod tests;
