//! The thread that owns the database's connection. Everything else hands it jobs, and goes on.

use anyhow::{Result, anyhow};
use rusqlite::Connection;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{Builder, JoinHandle};

/// How many jobs may wait.
const QUEUE_LENGTH: usize = 64;

type Job = Box<dyn FnOnce(&Connection) -> Result<()> + Send>;

/// Jobs run in the order in which they come. After one has failed, the rest are dropped.
#[derive(Clone)]
pub struct Store(SyncSender<Job>);

/// It ends at the first error, or when every [`Store`] has been dropped.
pub struct StoreThread(JoinHandle<Result<Connection>>);

impl Store {
    pub fn start(connection: Connection) -> Result<(Store, StoreThread)> {
        let (queue, jobs) = mpsc::sync_channel::<Job>(QUEUE_LENGTH);
        let work = move || jobs.into_iter().try_for_each(|job| job(&connection)).map(|()| connection);
        Ok((Store(queue), StoreThread(Builder::new().name("database".into()).spawn(work)?)))
    }

    pub fn run(&self, job: impl FnOnce(&Connection) -> Result<()> + Send + 'static) {
        // If the thread has gone, joining it tells why.
        let _ = self.0.send(Box::new(job));
    }
}

impl StoreThread {
    pub fn has_ended(&self) -> bool {
        self.0.is_finished()
    }

    pub fn join(self) -> Result<Connection> {
        self.0.join().map_err(|_| anyhow!("the database writer crashed"))?
    }
}
