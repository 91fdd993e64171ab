//! gdb's threads: the tasks of a real-time kernel, and the cores that run none.

use super::Debugger;
use crate::machine::Machine;
use crate::rtos::ListedTask;
use anyhow::Result;
use gdbstub::common::Tid;
use gdbstub::target::ext::thread_extra_info::ThreadExtraInfo;
use pmusim_isa::Cpu;
use std::collections::BTreeMap;

fn of_core(core: usize) -> Tid {
    Tid::MIN.saturating_add(core)
}

#[derive(Default)]
pub struct Threads {
    /// As of the last stop.
    tasks: BTreeMap<Tid, ListedTask>,
    /// How many have had a number. Theirs follow those of the cores.
    numbered: usize,
    /// Holds the registers of a task that is on no core, while gdb reads them.
    stand_in: Option<Cpu>,
}

impl Threads {
    /// Call it whenever the guest has stopped.
    pub fn update(&mut self, machine: &Machine) {
        let before = std::mem::take(&mut self.tasks);
        let before = BTreeMap::from_iter(before.into_iter().map(|(tid, task)| (task.block, (tid, task.thread))));
        for task in machine.list_tasks() {
            let known = before.get(&task.block).filter(|(_, thread)| thread.is_none() || *thread == task.thread);
            let tid = known.map(|&(tid, _)| tid).unwrap_or_else(|| {
                self.numbered += 1;
                Tid::MIN.saturating_add(machine.cores.len() + self.numbered - 1)
            });
            self.tasks.insert(tid, task);
        }
    }

    /// The thread that a core runs.
    pub fn on(&self, machine: &Machine, core: usize) -> Tid {
        let task = self.tasks.iter().find(|(_, task)| Some(task.block) == machine.task_on(core));
        task.map_or(of_core(core), |(&tid, _)| tid)
    }

    /// Those on cores come first.
    pub fn all(&self, machine: &Machine) -> impl Iterator<Item = Tid> {
        let sleeping = self.tasks.iter().filter(|(_, task)| task.registers.is_some()).map(|(&tid, _)| tid);
        (0..machine.cores.len()).map(|core| self.on(machine, core)).chain(sleeping)
    }

    /// The core whose view of memory a thread has.
    pub fn core(&self, machine: &Machine, tid: Tid) -> Option<usize> {
        self.tasks.get(&tid).map(|task| task.core).or(Some(tid.get() - 1)).filter(|&core| core < machine.cores.len())
    }

    /// The core that runs a thread at this moment, even if the guest has moved since [`Threads::update`].
    pub fn running_on(&self, machine: &Machine, tid: Tid) -> Option<usize> {
        let Some(task) = self.tasks.get(&tid) else { return self.core(machine, tid) };
        (0..machine.cores.len()).find(|&core| machine.task_on(core) == Some(task.block))
    }

    /// Where a thread that was on no core may go on.
    pub fn next_addresses(&self, tid: Tid) -> Option<[u64; 2]> {
        Some(self.tasks.get(&tid)?.registers.as_ref()?.next_addresses())
    }

    /// A copy of its core with the registers of a thread, if that is on none.
    pub fn stand_in(&mut self, machine: &Machine, tid: Tid) -> Option<&Cpu> {
        let task = self.tasks.get(&tid)?;
        let (registers, core) = (task.registers.as_ref()?, &machine.cores[task.core].cpu);
        let cpu = self.stand_in.get_or_insert_with(|| Cpu::new(*core.config(), core.ram().clone()));
        cpu.restore(&core.save());
        registers.put_in(cpu);
        Some(cpu)
    }
}

impl ThreadExtraInfo for Debugger<'_, '_> {
    fn thread_extra_info(&self, tid: Tid, buffer: &mut [u8]) -> Result<usize> {
        let text = match self.threads.tasks.get(&tid) {
            Some(ListedTask { name, state, core, registers, .. }) => {
                let place = if registers.is_none() { format!(" on core {core}") } else { String::new() };
                format!("{}, {state}{place}", pmusim_notation::escape(name))
            }
            None => format!("core {}", tid.get() - 1),
        };
        Ok(buffer.iter_mut().zip(text.bytes()).map(|(byte, written)| *byte = written).count())
    }
}
