//! The power manager's watchdog, by which programs reboot or halt a Pi. A short timeout fires at once, a long one never.

use crate::checkpoint::{stored, stored_as};
use crate::devices::DeviceRequest;
use crate::devices::peripheral::{Peripheral, World};

const RESET_CONTROL: u64 = 0x1c;
const RESET_STATUS: u64 = 0x20;
const TIMEOUT: u64 = 0x24;
const PASSWORD: u32 = 0x5a;
const FULL_RESET: u32 = 0x20;
/// In ticks of 16 µs. A longer timeout is a guard that the program means to keep feeding.
const LONGEST_DELIBERATE_TIMEOUT: u32 = 1024;

#[derive(Default)]
pub struct Watchdog {
    control: u32,
    status: u32,
    timeout: u32,
}

stored_as!(struct Watchdog => stored::Watchdog { control, status, timeout });

impl Peripheral for Watchdog {
    fn read(&mut self, offset: u64, _: &mut World) -> u32 {
        match offset {
            RESET_CONTROL => self.control,
            RESET_STATUS => self.status,
            TIMEOUT => self.timeout,
            _ => 0,
        }
    }

    fn write(&mut self, offset: u64, value: u32, world: &mut World) {
        let (password, value) = (value >> 24, value & 0xff_ffff);
        match offset {
            _ if password != PASSWORD => return,
            RESET_CONTROL => self.control = value,
            RESET_STATUS => self.status = value,
            TIMEOUT => self.timeout = value & 0xf_ffff,
            _ => return,
        }
        if self.control & 0x30 == FULL_RESET && self.timeout <= LONGEST_DELIBERATE_TIMEOUT {
            world.requests.push(DeviceRequest::SystemReset);
        }
    }
}
