//! The cryptography extension, which a chip may leave out.

pub(super) mod aes;
pub(super) mod polynomial;
pub(super) mod sha;

use crate::Class;
use crate::decode::{Fields, Instruction};

fn instruction(f: &Fields, class: Class) -> Option<Instruction> {
    f.crypto.then(|| Instruction::new(class).d(f.v('d')).n(f.v('n')).quad(true))
}
