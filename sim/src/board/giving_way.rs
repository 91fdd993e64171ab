//! Idle devices and stubs make room for whatever a board that extends theirs puts at the same addresses.

use super::{Board, Region};
use std::ops::Range;

impl Board {
    pub(super) fn remove_what_gives_way(&mut self) {
        let devices = self.devices.values().filter(|device| !device.gives_way).flat_map(|device| device.windows());
        let stubs = self.stubs.values().filter(|stub| !stub.gives_way).map(|stub| stub.base.span(stub.size.0));
        let taken: Vec<_> = self.memory.values().map(Region::range).chain(devices).chain(stubs).collect();
        let is_taken = |range: Range<u64>| taken.iter().any(|other| other.start < range.end && range.start < other.end);
        self.devices.retain(|_, device| !(device.gives_way && device.windows().any(is_taken)));
        self.stubs.retain(|_, stub| !(stub.gives_way && is_taken(stub.base.span(stub.size.0))));
    }
}
