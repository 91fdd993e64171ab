//! The source files and lines of the listed instructions, and their text.

use super::ListedModule;
use crate::schema::CONTEXT_LINES;
use crate::write::WriterOptions;
use crate::write::catalog::{FunctionId, ModuleId};
use crate::write::code::{CodeId, Instruction};
use crate::write::insert::{Bulk, insert, row, sql};
use crate::write::sources::{MissingSource, SourceMention, SourceOnHost, build_time};
use crate::write::store::Store;
use indexmap::IndexSet;
use pmusim_symbols::LinePlace;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type FileId = u32;

struct PlacedInstruction {
    id: CodeId,
    module: ModuleId,
    pc: u64,
    /// With the place of the inlined function's name, and the file.
    scope: (FunctionId, Option<u32>, FileId),
    line: u32,
    column: u32,
}

#[derive(Default)]
pub struct SourceLines {
    instructions: Vec<PlacedInstruction>,
    files: IndexSet<String, FxBuildHasher>,
    inlined: IndexSet<String, FxBuildHasher>,
}

fn place_among(names: &mut IndexSet<String, FxBuildHasher>, name: &str) -> u32 {
    names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.into()).0) as u32
}

impl SourceLines {
    pub fn add(&mut self, Instruction { id, module, pc, function, .. }: Instruction, place: &LinePlace) -> FileId {
        let file = place_among(&mut self.files, &place.file);
        let scope = (function, place.inlined.as_ref().map(|name| place_among(&mut self.inlined, name)), file);
        self.instructions.push(PlacedInstruction { id, module, pc, scope, line: place.line, column: place.column });
        file
    }

    /// The `ids` are in order.
    pub fn withdraw(&mut self, ids: &[CodeId]) {
        self.instructions.retain(|instruction| ids.binary_search(&instruction.id).is_err());
    }

    pub fn write(
        &self,
        store: &Store,
        modules: &FxHashMap<ModuleId, ListedModule>,
        has_turned_up: &[bool],
        options: &WriterOptions,
    ) {
        let (module, mut build_times) = (|id: ModuleId| &*modules[&id].named.file, FxHashMap::default());
        let mut read = |path: &str, mentions: &BTreeMap<ModuleId, SourceMention>| {
            let file = mentions.keys().find_map(|&id| SourceOnHost::open(Path::new(path), Path::new(&module(id).path)));
            let file = file.ok_or(MissingSource::NotFound)?;
            for (&id, mention) in mentions {
                file.check(
                    mention,
                    *build_times.entry(id).or_insert_with(|| build_time(module(id)).or(options.built_by)),
                )?;
            }
            Ok(file)
        };
        let mut sources = Bulk::new(store, sql!("sources"));
        let files = self.files.iter().zip(self.mentions(modules)).zip(self.wanted_lines(has_turned_up)).enumerate();
        for (id, ((path, mentions), wanted)) in files.filter(|(_, ((_, mentions), _))| !mentions.is_empty()) {
            insert(store, sql!("files"), row! { id, path });
            match if options.sources { read(path, &mentions) } else { Err(MissingSource::LeftOut) } {
                Err(missing) => insert(store, sql!("missing_sources"), row! { file: id, reason: missing.reason() }),
                Ok(file) => {
                    let lines = file.lines();
                    let with_text = |line: u32| Some((line, lines.get((line as usize).checked_sub(1)?)?));
                    for (line, text) in wanted.into_iter().filter_map(with_text) {
                        sources.push(row! { file: id, line, text: &*String::from_utf8_lossy(text) });
                    }
                }
            }
        }
    }

    /// For each file, what each module says of it.
    fn mentions(&self, modules: &FxHashMap<ModuleId, ListedModule>) -> Vec<BTreeMap<ModuleId, SourceMention>> {
        let mut mentions = Vec::from_iter(self.files.iter().map(|_| BTreeMap::new()));
        for &PlacedInstruction { module, pc, scope: (.., file), line, column, .. } in &self.instructions {
            let checksum = || modules[&module].lines.checksum(pc, &self.files[file as usize]);
            let new = || SourceMention { checksum: checksum(), places: BTreeSet::new() };
            mentions[file as usize].entry(module).or_insert_with(new).places.insert((line, column));
        }
        mentions
    }

    /// For each file, the lines of the instructions, and of each function those that are near one which has turned up.
    fn wanted_lines(&self, has_turned_up: &[bool]) -> Vec<BTreeSet<u32>> {
        let (mut wanted, mut extents) = (vec![BTreeSet::new(); self.files.len()], FxHashMap::default());
        for &PlacedInstruction { scope: scope @ (.., file), line, .. } in &self.instructions {
            wanted[file as usize].insert(line);
            let (first, last) = extents.entry(scope).or_insert((line, line));
            (*first, *last) = (line.min(*first), line.max(*last));
        }
        for &PlacedInstruction { scope, line, .. } in
            self.instructions.iter().filter(|one| has_turned_up[one.id as usize])
        {
            let (first, last) = extents[&scope];
            let near = line.saturating_sub(CONTEXT_LINES).max(first)..=line.saturating_add(CONTEXT_LINES).min(last);
            wanted[scope.2 as usize].extend(near);
        }
        wanted
    }
}
