//! Which field of a static variable lies at an offset.

mod data_type;

pub use data_type::DataType;

use super::{DwarfReader, DwarfUnit, ModuleDwarf};
use gimli::{AttributeValue, DwAt, DwTag, Operation, UnitOffset};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Damaged types may refer to themselves.
const MAX_STEPS: usize = 64;

#[derive(Clone)]
struct Entry {
    unit: DwarfUnit,
    offset: UnitOffset,
}

impl Entry {
    fn tag(&self) -> Option<DwTag> {
        Some(self.unit.reader().entry(self.offset).ok()?.tag())
    }

    fn attribute(&self, name: DwAt) -> Option<AttributeValue<DwarfReader>> {
        self.unit.reader().entry(self.offset).ok()?.attr_value(name).ok()?
    }

    fn number(&self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    fn name(&self) -> Option<String> {
        let name = self.unit.reader().attr_string(self.attribute(gimli::DW_AT_name)?).ok()?;
        Some(String::from_utf8_lossy(&name).into_owned())
    }

    fn children(&self) -> Option<Vec<Entry>> {
        let (reader, mut found) = (self.unit.reader(), Vec::new());
        let mut tree = reader.entries_tree(Some(self.offset)).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            found.push(Entry { unit: self.unit.clone(), offset: child.entry().offset() });
        }
        Some(found)
    }

    /// Of a variable that has a fixed one.
    fn address(&self) -> Option<u64> {
        let reader = self.unit.reader();
        let mut operations = self.attribute(gimli::DW_AT_location)?.exprloc_value()?.operations(reader.encoding());
        match (operations.next().ok()??, operations.next().ok()?) {
            (Operation::Address { address }, None) => Some(address),
            (Operation::AddressIndex { index }, None) => reader.address(index).ok(),
            _ => None,
        }
    }

    /// Where a member or a base class starts. A static member has no place in its structure.
    fn start(&self) -> Option<u64> {
        let is_part = matches!(self.tag()?, gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        let bits = || Some(self.number(gimli::DW_AT_data_bit_offset)? / 8);
        let start = self.number(gimli::DW_AT_data_member_location).or_else(bits).unwrap_or(0);
        (is_part && self.attribute(gimli::DW_AT_declaration).is_none()).then_some(start)
    }

    /// The lengths of an array, outermost first.
    fn lengths(&self) -> Vec<Option<u64>> {
        let length = |range: Entry| {
            range.number(gimli::DW_AT_count).or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1))
        };
        self.children().into_iter().flatten().map(length).collect()
    }
}

pub struct Variables {
    dwarf: Arc<ModuleDwarf>,
    by_address: BTreeMap<u64, Entry>,
}

impl Variables {
    /// Reads the DWARF until it has found those at these addresses.
    pub fn at(dwarf: &Arc<ModuleDwarf>, mut wanted: BTreeSet<u64>) -> Variables {
        let (mut by_address, mut units) = (BTreeMap::new(), dwarf.units());
        while !wanted.is_empty()
            && let Some(unit) = units.next()
        {
            let reader = unit.reader();
            let mut entries = reader.entries();
            while let Ok(Some((_, entry))) = entries.next_dfs() {
                if entry.tag() == gimli::DW_TAG_variable {
                    let variable = Entry { unit: unit.clone(), offset: entry.offset() };
                    by_address.extend(variable.address().filter(|address| wanted.remove(address)).zip(Some(variable)));
                }
            }
        }
        Variables { dwarf: dwarf.clone(), by_address }
    }

    /// A definition may leave its type to its declaration.
    fn type_of(&self, entry: &Entry) -> Option<Entry> {
        let follow = |entry: &Entry, name| {
            let (unit, offset) = self.dwarf.follow(&entry.unit, entry.attribute(name)?)?;
            Some(Entry { unit, offset })
        };
        let declaration = |entry: &Entry| {
            follow(entry, gimli::DW_AT_specification).or_else(|| follow(entry, gimli::DW_AT_abstract_origin))
        };
        let mut entries = std::iter::successors(Some(entry.clone()), declaration).take(MAX_STEPS);
        entries.find_map(|entry| follow(&entry, gimli::DW_AT_type))
    }

    fn size(&self, kind: &Entry) -> Option<u64> {
        let mut count = 1u64;
        for kind in std::iter::successors(Some(kind.clone()), |kind| self.type_of(kind)).take(MAX_STEPS) {
            match (kind.number(gimli::DW_AT_byte_size), kind.tag()?) {
                (Some(bytes), _) => return count.checked_mul(bytes),
                (_, gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type) => {
                    return count.checked_mul(kind.unit.reader().encoding().address_size.into());
                }
                (_, gimli::DW_TAG_array_type) => {
                    count = kind.lengths().into_iter().try_fold(count, |count, length| count.checked_mul(length?))?
                }
                _ => {}
            }
        }
        None
    }

    /// What follows the name of the variable at `address`, such as `[2].hits`. Of a union, it takes the first member that fits.
    pub fn field(&self, address: u64, mut offset: u64) -> Option<String> {
        let (mut kind, mut path) = (self.type_of(self.by_address.get(&address)?)?, String::new());
        for _ in 0..MAX_STEPS {
            kind = match kind.tag()? {
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_atomic_type => self.type_of(&kind)?,
                gimli::DW_TAG_array_type => {
                    let (element, lengths) = (self.type_of(&kind)?, kind.lengths());
                    for dimension in 1..=lengths.len() {
                        let stride = lengths[dimension..]
                            .iter()
                            .try_fold(self.size(&element)?, |bytes, length| bytes.checked_mul((*length)?))?;
                        path += &format!("[{}]", offset.checked_div(stride)?);
                        offset %= stride;
                    }
                    element
                }
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                    let holding = |part: Entry| {
                        let (within, kind) = (offset.checked_sub(part.start()?)?, self.type_of(&part)?);
                        // An empty base class overlaps what follows it.
                        let is_empty = part.tag()? == gimli::DW_TAG_inheritance && self.size(&kind) == Some(1);
                        (!is_empty && self.size(&kind).is_none_or(|bytes| within < bytes))
                            .then(|| (part.name(), within, kind))
                    };
                    let Some((name, within, inner)) = kind.children()?.into_iter().find_map(holding) else { break };
                    path.extend(name.map(|name| format!(".{name}")));
                    offset = within;
                    inner
                }
                _ => break,
            };
        }
        Some(if offset == 0 { path } else { format!("{path}+{offset}") })
    }
}
