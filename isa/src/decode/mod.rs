//! From an instruction word to its operation and its descriptor.

/// Evaluates `body` with `NAME` a constant equal to `value`, so that the closures in it are compiled
/// once for each case. Any other value is a reserved encoding.
macro_rules! specialise {
    ($name:ident: $type:ty = $value:expr, [$($case:expr),+ $(,)?] => $body:expr) => {
        match $value {
            $(value if value == $case => {
                const $name: $type = $case;
                $body
            })+
            _ => None,
        }
    };
    ($name:ident: bool = $value:expr => $body:expr) => {
        if $value {
            const $name: bool = true;
            $body
        } else {
            const $name: bool = false;
            $body
        }
    };
}

mod extensions;
mod form;
mod instruction;

pub use extensions::later_extension;
pub(crate) use form::{Fields, Form};
pub(crate) use instruction::{Instruction, MovedRegister};

use crate::{Class, Descriptor, ExceptionKind, a64};
use std::sync::LazyLock;

/// The length of every A64 instruction.
pub const A64_BYTES: u8 = 4;

/// The bits that choose among short lists of candidate forms.
const BUCKET_BITS: u32 = 0x3f00_0000;

static BUCKETS: LazyLock<Vec<Vec<&Form>>> = LazyLock::new(|| {
    let bucket = |bits: u32| forms().filter(|form| (bits ^ form.bits) & form.mask & BUCKET_BITS == 0).collect();
    (0..=BUCKET_BITS >> BUCKET_BITS.trailing_zeros()).map(|key| bucket(key << BUCKET_BITS.trailing_zeros())).collect()
});

fn forms() -> impl Iterator<Item = &'static Form> {
    a64::TABLES.iter().flat_map(|table| table.iter())
}

fn candidates(word: u32) -> &'static [&'static Form] {
    &BUCKETS[((word & BUCKET_BITS) >> BUCKET_BITS.trailing_zeros()) as usize]
}

pub(crate) fn decode_defined(word: u32, pc: u64, crypto: bool) -> Option<Instruction> {
    candidates(word).iter().find_map(|form| form.decode(word, pc, crypto))
}

pub(crate) fn decode(word: u32, pc: u64, crypto: bool) -> Instruction {
    decode_defined(word, pc, crypto).unwrap_or_else(|| Instruction::new(Class::ExceptionCall).imm(word.into()))
}

/// The semantics of every undefined word, which the operation holds as its immediate.
fn undefined() -> crate::interpreter::op::Handler {
    crate::interpreter::op::handler(|cpu, op| cpu.raise(ExceptionKind::Undefined { word: op.imm as u32 }))
}

/// The descriptor of a word at `pc` on a core with the cryptography extension, or `None` if it is undefined.
pub fn describe(word: u32, pc: u64) -> Option<Descriptor> {
    decode_defined(word, pc, true).map(|instruction| instruction.descriptor)
}

/// A row of the decoder's table: the words whose `mask` bits equal `bits`, less reserved values of its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    pub name: &'static str,
    pub mask: u32,
    pub bits: u32,
}

impl Encoding {
    fn of(form: &Form) -> Encoding {
        Encoding { name: form.name, mask: form.mask, bits: form.bits }
    }
}

/// Every row, so that a new one is fuzzed with no further work.
pub fn encodings() -> impl Iterator<Item = Encoding> {
    forms().map(Encoding::of)
}

/// The row that defines a word.
pub fn encoding_of(word: u32) -> Option<Encoding> {
    candidates(word).iter().find(|form| form.decode(word, 0, true).is_some()).map(|form| Encoding::of(form))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_words() -> impl Iterator<Item = u32> {
        let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        std::iter::successors(Some(1), step).map(|state| (state >> 32) as u32)
    }

    #[test]
    fn no_word_belongs_to_two_forms() {
        for (position, first) in forms().enumerate() {
            for second in forms().skip(position + 1) {
                if (first.bits ^ second.bits) & first.mask & second.mask != 0 {
                    continue;
                }
                for free in random_words().take(2000) {
                    let word = first.bits | second.bits | free & !(first.mask | second.mask);
                    let both = first.decode(word, 0, true).is_some() && second.decode(word, 0, true).is_some();
                    assert!(!both, "{word:#010x} is both {} and {}", first.name, second.name);
                }
            }
        }
    }

    #[test]
    fn every_form_accepts_some_word_and_asks_for_no_field_that_it_lacks() {
        for form in forms() {
            // Sparse and dense words reach the rare values of wide fields.
            let words = random_words().zip(random_words().skip(5000)).flat_map(|(a, b)| [a, a & b, a | b]);
            let decoded = words.take(9000).filter_map(|free| form.decode(form.bits | free & !form.mask, 0, true));
            assert!(decoded.count() > 0, "{} decodes nothing", form.name);
        }
    }

    #[test]
    #[should_panic(expected = "no field `z`")]
    fn asking_for_a_missing_field_is_caught() {
        let form =
            Form::new("odd", "iiiiiiii iiiiiiii iiiiiiii iiiiiiii", |f| Some(Instruction::new(Class::Nop).d(f.x('z'))));
        form.decode(0, 0, true);
    }
}
