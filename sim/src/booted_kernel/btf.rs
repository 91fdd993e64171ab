//! Finds where the kernel keeps each field of its structures, from the BTF type information in its Image.

use super::word;
use memchr::memmem;

/// The magic, version 1 and no flags. The header's length follows, and has grown in Linux 7.
const MAGIC: &[u8] = &[0x9f, 0xeb, 1, 0];
const STRUCT: u32 = 4;
const UNION: u32 = 5;
/// Bounds the search through anonymous members, which a damaged file can nest in a circle.
const MAX_MEMBERS_SEARCHED: usize = 10_000;

pub struct Btf<'a> {
    /// Each type's record, from type 1 on.
    types: Vec<&'a [u8]>,
    strings: &'a [u8],
}

fn kind(record: &[u8]) -> Option<u32> {
    Some(word(record, 4)? >> 24 & 0x7f)
}

fn record_length(record: &[u8]) -> Option<usize> {
    let count = word(record, 4)? as usize & 0xff_ffff;
    Some(match kind(record)? {
        2 | 7..=12 | 16 | 18 => 12,
        1 | 14 | 17 => 16,
        3 => 24,
        6 | 13 => 12 + 8 * count,
        STRUCT | UNION | 15 | 19 => 12 + 12 * count,
        _ => return None,
    })
}

impl<'a> Btf<'a> {
    /// Kernels also embed small BPF programs, with types of their own.
    pub fn find(file: &'a [u8]) -> Option<Btf<'a>> {
        let mut candidates = memmem::find_iter(file, MAGIC).take(32).filter_map(|start| Btf::parse(&file[start..]));
        candidates.find(|btf| btf.offset("task_struct", "tgid").is_some())
    }

    fn parse(bytes: &'a [u8]) -> Option<Btf<'a>> {
        let body = bytes.get(word(bytes, 4)? as usize..)?;
        let section = |at: usize| body.get(word(bytes, at)? as usize..)?.get(..word(bytes, at + 4)? as usize);
        let (mut rest, mut types) = (section(8)?, Vec::new());
        while !rest.is_empty() {
            let (record, after) = rest.split_at_checked(record_length(rest)?)?;
            types.push(record);
            rest = after;
        }
        Some(Btf { types, strings: section(16)? })
    }

    /// Types and members both start with their name.
    fn is_named(&self, record: &[u8], name: &str) -> bool {
        let rest = || self.strings.get(word(record, 0)? as usize..)?.strip_prefix(name.as_bytes());
        rest().is_some_and(|rest| rest.first() == Some(&0))
    }

    fn structure(&self, name: &str) -> Option<&'a [u8]> {
        self.types.iter().copied().find(|record| kind(record) == Some(STRUCT) && self.is_named(record, name))
    }

    fn numbered(&self, number: u32) -> Option<&'a [u8]> {
        self.types.get((number as usize).wrapping_sub(1)).copied()
    }

    /// In bytes. A field of a field whose type is a typedef of a structure is `outer.inner`.
    pub fn offset(&self, structure: &str, path: &str) -> Option<u64> {
        let (outer, inner) = path.split_once('.').unzip();
        let (offset, typedef) = self.member(self.structure(structure)?, outer.unwrap_or(path))?;
        let Some(inner) = inner else { return Some(offset) };
        Some(offset + self.member(self.numbered(word(self.numbered(typedef)?, 8)?)?, inner)?.0)
    }

    /// A field's offset and type. It may be inside anonymous structures and unions.
    fn member(&self, outer: &'a [u8], field: &str) -> Option<(u64, u32)> {
        let (mut pending, mut searched) = (vec![(outer, 0)], 0);
        while let Some((record, base)) = pending.pop().filter(|_| searched < MAX_MEMBERS_SEARCHED) {
            for member in record[12..].chunks_exact(12).filter(|_| matches!(kind(record), Some(STRUCT | UNION))) {
                searched += 1;
                // The top byte may be a bit field's width.
                let (bits, number) = (base + u64::from(word(member, 8)? & 0xff_ffff), word(member, 4)?);
                if self.is_named(member, field) {
                    return Some((bits / 8, number));
                }
                pending.extend(self.numbered(number).filter(|_| self.is_named(member, "")).map(|inner| (inner, bits)));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzzing::{SEEDED, damage, damaged};
    use proptest::prelude::*;

    /// `struct task_struct { int pid; union { int tgid; }; }`
    fn sample(header_bytes: u32) -> Vec<u8> {
        let strings = b"\0int\0task_struct\0pid\0tgid\0";
        let types = [
            &[1, 1 << 24, 4, 32][..],
            &[0, UNION << 24 | 1, 4, 21, 1, 0],
            &[5, STRUCT << 24 | 2, 16, 17, 1, 0, 0, 2, 64],
        ];
        let length = 4 * types.concat().len() as u32;
        let header = [header_bytes, 0, length, length, strings.len() as u32, 0, 0];
        let words = header.into_iter().take(header_bytes as usize / 4 - 1).chain(types.concat());
        [b"code".as_slice(), MAGIC, &words.flat_map(u32::to_le_bytes).collect::<Vec<_>>(), strings].concat()
    }

    #[test]
    fn fields_are_found_inside_anonymous_members() {
        for bytes in [24, 32].map(sample) {
            let btf = Btf::find(&bytes).unwrap();
            assert_eq!(["pid", "tgid", "pi"].map(|field| btf.offset("task_struct", field)), [Some(0), Some(8), None]);
        }
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn no_damage_panics_or_hangs_the_reader(damage in damage()) {
            Btf::find(&damaged(sample(24), &damage)).map(|btf| btf.offset("task_struct", "absent"));
        }
    }
}
