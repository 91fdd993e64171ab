//! The devices of a Raspberry Pi 3.

mod gpio;
mod interrupts;
mod mailbox;
mod mini_uart;
mod system_timer;
mod watchdog;

pub use gpio::Gpio;
pub use interrupts::Bcm2836Controller;
pub use mailbox::Mailbox;
pub use mini_uart::MiniUart;
pub use system_timer::SystemTimer;
pub use watchdog::Watchdog;
