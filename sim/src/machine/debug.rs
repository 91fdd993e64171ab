//! Guest memory as a debugger sees it. Looking changes nothing, not even which pages are resident.

use super::{Guest, Machine};

impl Machine {
    pub fn peek(&self, core: usize, address: u64, bytes: &mut [u8]) -> Option<()> {
        let cpu = &self.cpus[core];
        let whole = cpu.read_virtual(address, bytes).ok();
        let Guest::Process(process) = &self.guest else { return whole };
        whole.or_else(|| {
            (0..).zip(bytes).try_for_each(|(offset, byte)| {
                let address = address.wrapping_add(offset);
                let resident = cpu.read_virtual(address, std::slice::from_mut(byte)).ok();
                resident.or_else(|| process.peek_absent(address).map(|value| *byte = value))
            })
        })
    }

    pub fn poke(&mut self, core: usize, address: u64, bytes: &[u8]) -> Option<()> {
        let written = match &mut self.guest {
            Guest::Process(process) => process.poke(address, bytes, &mut self.cpus),
            Guest::System { .. } => self.cpus[core].write_virtual(address, bytes).ok(),
        };
        self.code.discard_stale(&self.ram);
        written
    }
}
