//! Finds the programs and libraries in an initrd: cpio archives one after another, each perhaps compressed.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

const HEADER_BYTES: usize = 110;
const MAX_INFLATED_BYTES: u64 = 2 << 30;

/// By absolute path.
pub type Programs = BTreeMap<String, Arc<[u8]>>;

/// What cannot be read is left out: the kernel will have its own say about it.
pub fn programs(initrd: &[u8]) -> Programs {
    let mut found = Programs::new();
    let rest = unpack(initrd, &mut found);
    let mut inflated = Vec::new();
    let _ = match rest {
        [0x1f, 0x8b, ..] => flate2::read::MultiGzDecoder::new(rest).take(MAX_INFLATED_BYTES).read_to_end(&mut inflated),
        [0x28, 0xb5, ..] => {
            zstd::Decoder::new(rest).and_then(|zstd| zstd.take(MAX_INFLATED_BYTES).read_to_end(&mut inflated))
        }
        _ => Ok(0),
    };
    unpack(&inflated, &mut found);
    found
}

/// Returns what follows the last entry.
fn unpack<'a>(mut archive: &'a [u8], found: &mut Programs) -> &'a [u8] {
    // Of the hard links to one file, only the last has its contents.
    let mut links: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    loop {
        archive = &archive[archive.iter().take_while(|byte| **byte == 0).count()..];
        let Some((entry, rest)) = Entry::parse(archive) else { return archive };
        let path = format!("/{}", String::from_utf8_lossy(entry.name).trim_start_matches("./").trim_start_matches('/'));
        if entry.contents.is_empty() && entry.links > 1 {
            links.entry(entry.inode).or_default().push(path);
        } else if entry.contents.starts_with(&object::elf::ELFMAG) {
            let contents: Arc<[u8]> = entry.contents.into();
            let others = links.remove(&entry.inode).filter(|_| entry.links > 1).unwrap_or_default();
            found.extend(others.into_iter().chain([path]).map(|path| (path, contents.clone())));
        }
        archive = rest;
    }
}

struct Entry<'a> {
    inode: usize,
    links: usize,
    name: &'a [u8],
    contents: &'a [u8],
}

impl Entry<'_> {
    fn parse(archive: &[u8]) -> Option<(Entry<'_>, &[u8])> {
        let header = archive.get(..HEADER_BYTES).filter(|header| header.starts_with(b"07070"))?;
        let field = |index: usize| usize::from_str_radix(str::from_utf8(&header[6 + 8 * index..][..8]).ok()?, 16).ok();
        let name_end = HEADER_BYTES + field(11)?;
        let (contents, rest) = archive.get(name_end.next_multiple_of(4)..)?.split_at_checked(field(6)?)?;
        let name = archive.get(HEADER_BYTES..name_end - 1)?;
        Some((Entry { inode: field(0)?, links: field(4)?, name, contents }, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzzing::{SEEDED, damage, damaged};
    use proptest::prelude::*;

    fn entry(name: &str, links: usize, contents: &[u8]) -> Vec<u8> {
        let fields = [7, 0o100_755, 0, 0, links, 0, contents.len(), 0, 0, 0, 0, name.len() + 1, 0];
        let mut bytes = format!("070701{}{name}\0", fields.map(|field| format!("{field:08X}")).concat()).into_bytes();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend(contents);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    fn sample() -> Vec<u8> {
        let second =
            [entry("./bin/link", 2, b""), entry("bin/two", 2, b"\x7fELF2"), entry("TRAILER!!!", 1, b"")].concat();
        let compressed = zstd::encode_all(&second[..], 1).unwrap();
        [entry("one", 1, b"\x7fELF1"), entry("init", 1, b"#!/bin/sh"), vec![0; 40], compressed].concat()
    }

    #[test]
    fn programs_are_found_in_every_archive_under_every_name() {
        let found = programs(&sample());
        let last_bytes: Vec<_> = found.iter().map(|(path, contents)| (path.as_str(), contents[4])).collect();
        assert_eq!(last_bytes, [("/bin/link", b'2'), ("/bin/two", b'2'), ("/one", b'1')]);
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn no_damage_panics_the_reader(damage in damage()) {
            programs(&damaged(sample(), &damage));
        }
    }
}
