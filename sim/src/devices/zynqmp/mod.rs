//! The devices of a Zynq UltraScale+.

mod system;
mod triple_timer;
mod uart;

pub use system::{CoreReset, SystemCounter};
pub use triple_timer::TripleTimer;
pub use uart::CadenceUart;
