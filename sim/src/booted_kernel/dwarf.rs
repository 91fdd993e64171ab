//! Finds where a kernel without BTF keeps each field of its structures, from the DWARF in its vmlinux.

use addr2line::gimli::{self, AttributeValue, EndianSlice, LittleEndian, UnitOffset, UnitRef};
use pmusim_symbols::elf::{DebugInfo, Elf};
use std::collections::BTreeMap;

/// Bounds the search through nested types, which a damaged file can put in a circle.
const MAX_MEMBERS_SEARCHED: usize = 10_000;

type DwarfUnit<'unit, 'file> = UnitRef<'unit, EndianSlice<'file, LittleEndian>>;
type DwarfEntry<'unit, 'file> = gimli::DebuggingInformationEntry<'unit, 'unit, EndianSlice<'file, LittleEndian>>;

/// Offsets in bytes. A field of a field whose type has no name is `outer.inner`.
pub type OffsetsByName = BTreeMap<String, u64>;

/// Those of the `wanted` structures that the file describes.
pub fn structures(vmlinux: &[u8], wanted: &[&str]) -> Option<BTreeMap<String, OffsetsByName>> {
    Elf::parse(vmlinux).filter(Elf::is_whole)?.with_debug_info(|dwarf| search(&dwarf, wanted))
}

fn search(dwarf: &DebugInfo, wanted: &[&str]) -> Option<BTreeMap<String, OffsetsByName>> {
    let (mut found, mut headers) = (BTreeMap::new(), dwarf.units());
    while let Some(header) = headers.next().ok()?.filter(|_| wanted.iter().any(|name| !found.contains_key(*name))) {
        let unit = dwarf.unit(header).ok()?;
        let unit = unit.unit_ref(dwarf);
        let mut tree = unit.entries_tree(None).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            let entry = child.entry();
            if entry.tag() == gimli::DW_TAG_structure_type
                && entry.has_children()
                && let Some(name) = name(unit, entry).filter(|name| wanted.contains(&name.as_str()))
                && !found.contains_key(&name)
            {
                found.insert(name, fields(unit, entry.offset())?);
            }
        }
    }
    Some(found)
}

fn name<'file>(unit: DwarfUnit<'_, 'file>, entry: &DwarfEntry<'_, 'file>) -> Option<String> {
    Some(unit.attr_string(entry.attr_value(gimli::DW_AT_name).ok()??).ok()?.to_string_lossy().into_owned())
}

fn type_of<'unit, 'file>(unit: DwarfUnit<'unit, 'file>, entry: &DwarfEntry) -> Option<DwarfEntry<'unit, 'file>> {
    let AttributeValue::UnitRef(offset) = entry.attr_value(gimli::DW_AT_type).ok()?? else { return None };
    unit.unit.entry(offset).ok()
}

fn fields(unit: DwarfUnit, structure: UnitOffset) -> Option<OffsetsByName> {
    let (mut fields, mut pending, mut searched) = (OffsetsByName::new(), vec![(structure, String::new(), 0u64)], 0);
    while let Some((offset, prefix, base)) = pending.pop().filter(|_| searched < MAX_MEMBERS_SEARCHED) {
        let mut tree = unit.entries_tree(Some(offset)).ok()?;
        let mut members = tree.root().ok()?.children();
        while let Some(member) = members.next().ok()? {
            searched += 1;
            let member = Some(member.entry()).filter(|entry| entry.tag() == gimli::DW_TAG_member);
            let Some(member) = member else { continue };
            // The members of a union give no place.
            let place =
                member.attr_value(gimli::DW_AT_data_member_location).ok()?.and_then(|place| place.udata_value());
            let place = base.wrapping_add(place.unwrap_or(0));
            let path = name(unit, member).map(|name| prefix.clone() + &name);
            let declared = type_of(unit, member);
            let aliased = declared
                .as_ref()
                .filter(|kind| kind.tag() == gimli::DW_TAG_typedef)
                .and_then(|alias| type_of(unit, alias));
            if let Some(inner) = aliased.or(declared).filter(|kind| kind.has_children() && name(unit, kind).is_none()) {
                pending.push((inner.offset(), path.as_ref().map_or(prefix.clone(), |path| format!("{path}.")), place));
            }
            fields.extend(path.map(|path| (path, place)));
        }
    }
    Some(fields)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::fuzzing::{SEEDED, damage, damaged};
    use proptest::prelude::*;
    use std::sync::LazyLock;

    static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let source = "typedef struct { int id, vdso; } context; \
            struct space { int count; struct { int flags; union { int brk; }; }; context context; } space;";
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), source).unwrap();
        let mut compiler = std::process::Command::new("cc");
        let arguments = ["-g", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro", "-o", "a.so", "a.c"];
        assert!(compiler.args(arguments).current_dir(&folder).status().unwrap().success());
        std::fs::read(folder.path().join("a.so")).unwrap()
    });

    #[test]
    fn fields_are_found_inside_types_with_no_name() {
        let found = structures(&SAMPLE, &["space", "absent"]).unwrap();
        assert_eq!(["count", "brk", "context.vdso"].map(|field| found["space"][field]), [0, 8, 16]);
        assert_eq!(found.len(), 1);
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn no_damage_panics_or_hangs_the_reader(damage in damage()) {
            structures(&damaged(SAMPLE.clone(), &damage), &["space"]);
        }
    }
}
