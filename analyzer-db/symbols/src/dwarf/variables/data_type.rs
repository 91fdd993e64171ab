//! Where a field of a given name lies, for those who read a guest's structures.

use super::{Entry, MAX_STEPS, Variables};

/// A type without its aliases and qualifiers.
#[derive(Clone)]
pub struct DataType<'variables> {
    variables: &'variables Variables,
    entry: Entry,
}

impl Variables {
    /// That of the variable at `address`.
    pub fn type_at(&self, address: u64) -> Option<DataType<'_>> {
        self.plain_type_of(self.by_address.get(&address)?)
    }

    fn plain_type_of(&self, entry: &Entry) -> Option<DataType<'_>> {
        let wrappers =
            [gimli::DW_TAG_typedef, gimli::DW_TAG_const_type, gimli::DW_TAG_volatile_type, gimli::DW_TAG_atomic_type];
        let mut kinds = std::iter::successors(self.type_of(entry), |kind| self.type_of(kind)).take(MAX_STEPS);
        let entry = kinds.find(|kind| kind.tag().is_none_or(|tag| !wrappers.contains(&tag)))?;
        Some(DataType { variables: self, entry })
    }
}

impl<'variables> DataType<'variables> {
    pub fn bytes(&self) -> Option<u64> {
        self.variables.size(&self.entry)
    }

    pub fn is_pointer(&self) -> bool {
        self.entry.tag() == Some(gimli::DW_TAG_pointer_type)
    }

    pub fn pointee(&self) -> Option<DataType<'variables>> {
        self.variables.plain_type_of(&self.entry).filter(|_| self.is_pointer())
    }

    pub fn element(&self) -> Option<DataType<'variables>> {
        self.variables.plain_type_of(&self.entry).filter(|_| self.entry.tag() == Some(gimli::DW_TAG_array_type))
    }

    /// The offset and the type of a field, such as `base.state`.
    pub fn field(&self, path: &str) -> Option<(u64, DataType<'variables>)> {
        path.split('.').try_fold((0u64, self.clone()), |(offset, outer), name| {
            let (within, inner) = outer.member(name)?;
            Some((offset.checked_add(within)?, inner))
        })
    }

    /// It may be in a base class, or in a structure or union with no name.
    fn member(&self, name: &str) -> Option<(u64, DataType<'variables>)> {
        let mut pending = vec![(0u64, self.entry.clone())];
        for _ in 0..MAX_STEPS {
            let (base, outer) = pending.pop()?;
            for part in outer.children()? {
                let offset = part.start().and_then(|start| base.checked_add(start));
                match (offset.zip(self.variables.plain_type_of(&part)), part.name()) {
                    (Some(found), Some(own)) if own == name => return Some(found),
                    (Some((offset, inner)), None) => pending.push((offset, inner.entry)),
                    _ => {}
                }
            }
        }
        None
    }
}
