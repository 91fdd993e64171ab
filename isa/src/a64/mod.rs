//! The A64 instruction set. Each file holds a table of encodings and their semantics.

mod arithmetic;
mod bitfield;
mod branch;
mod conditional;
mod exclusive;
mod load_store;
mod logical;
mod multiply;
mod structure;
mod system;
mod word;

use crate::decode::Form;

pub(crate) static TABLES: &[&[Form]] = &[
    arithmetic::FORMS,
    bitfield::FORMS,
    branch::FORMS,
    conditional::FORMS,
    exclusive::FORMS,
    load_store::FORMS,
    logical::FORMS,
    multiply::FORMS,
    structure::FORMS,
    system::FORMS,
];
