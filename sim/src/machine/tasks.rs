//! Joins the cores to what follows a real-time kernel's tasks.

use super::Machine;
use super::guest::GuestRequest;
use crate::rtos::{self, CoreView, ListedTask, Moment, TaskChange};
use anyhow::Result;

impl Machine {
    /// Call it before the first instruction, once debug files can be found.
    pub fn find_tasks(&mut self) -> Result<()> {
        if !self.conduct().maps_code {
            let (layout, warning) = rtos::find_kernel(&self.board.tasks, &self.modules)?;
            self.warnings.extend(warning);
            self.tasks.follow(layout);
            self.pass_on_task_changes();
        }
        Ok(())
    }

    /// Says that the current core is at such a moment.
    #[inline]
    pub(super) fn show_tasks(&mut self, moment: Moment) {
        if self.tasks.heeds(moment) {
            let (number, modules) = (self.current(), &self.modules);
            let (cpu, is_in_interrupt) = (&self.cores[number].cpu, self.cores[number].interrupts.is_in_handler());
            self.tasks.notice(moment, &CoreView { number, cpu, is_in_interrupt, modules });
            self.pass_on_task_changes();
        }
    }

    fn pass_on_task_changes(&mut self) {
        std::mem::take(&mut self.tasks.changes).into_iter().for_each(|change| self.pass_on(change));
    }

    fn pass_on(&mut self, change: TaskChange) {
        match change {
            TaskChange::Switched(thread) => self.obey(GuestRequest::SwitchTask { pid: 0, thread }),
            TaskChange::TakenFrom(core) => self.cores.get_mut(core).into_iter().for_each(|core| core.thread = 0),
            TaskChange::Thread(thread, change) => self.obey(GuestRequest::ChangeThread(0, thread, change)),
            TaskChange::Note(note) => self.note(note),
        }
    }

    /// For a debugger. It changes nothing.
    pub fn list_tasks(&self) -> Vec<ListedTask> {
        self.tasks.list(&Vec::from_iter(self.cores.iter().map(|core| &core.cpu)), &self.modules)
    }

    /// The address of the control block of the task on a core.
    pub fn task_on(&self, core: usize) -> Option<u64> {
        self.tasks.block_on(core)
    }
}
