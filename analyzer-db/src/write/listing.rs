//! The disassembly, lines and source text of the code that ran.

use super::WriterOptions;
use super::catalog::{Catalog, FunctionId, ModuleId, NamedModule};
use super::insert::{Bulk, insert, row, sql};
use super::sources::{MissingSource, SourceMention, SourceOnHost, build_time};
use super::store::Store;
use crate::schema::CONTEXT_LINES;
use indexmap::IndexMap;
use pmusim_symbols::{LinePlace, LineTable, disassemble, with_lines};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

const MAX_WHOLE_FUNCTION_BYTES: u64 = 16 << 10;

struct InstructionToList {
    module: ModuleId,
    pc: u64,
    function: FunctionId,
    word: Option<u32>,
    text: Option<String>,
    file: Option<usize>,
    line: Option<u32>,
    inlined: Option<String>,
}

type SourceText = Result<Vec<(u32, String)>, MissingSource>;

pub struct CodeListing {
    /// In the order of their ids.
    instructions: Vec<InstructionToList>,
    /// Each file's path, with what each module says of it.
    files: IndexMap<String, BTreeMap<ModuleId, SourceMention>, FxBuildHasher>,
    /// For each file.
    texts: Vec<SourceText>,
}

impl CodeListing {
    pub fn new(catalog: &Catalog, options: &WriterOptions) -> CodeListing {
        let mut listing =
            CodeListing { instructions: instructions(catalog), files: IndexMap::default(), texts: Vec::new() };
        let mut by_module = vec![Vec::new(); catalog.modules.len()];
        for (index, instruction) in listing.instructions.iter().enumerate() {
            by_module[instruction.module as usize].push(index);
        }
        for (module, indexes) in catalog.modules.iter().zip(by_module).filter(|(_, indexes)| !indexes.is_empty()) {
            with_lines(&module.file.bytes, |lines| {
                indexes.into_iter().for_each(|index| listing.describe(index, module, lines));
            });
        }
        listing.texts = match options.sources {
            true => listing.read_sources(catalog, options.built_by),
            false => vec![Err(MissingSource::LeftOut); listing.files.len()],
        };
        listing
    }

    fn describe(&mut self, index: usize, module: &NamedModule, lines: &LineTable) {
        let instruction = &mut self.instructions[index];
        instruction.word = instruction.word.or_else(|| module.symbols().word(instruction.pc));
        instruction.text = instruction.word.map(|word| disassemble(instruction.pc, word, module.symbols()));
        if let Some(LinePlace { file, line, column, inlined }) = lines.find(instruction.pc) {
            let entry = self.files.entry(file.clone());
            (instruction.file, instruction.line, instruction.inlined) = (Some(entry.index()), Some(line), inlined);
            let new = || SourceMention { checksum: lines.checksum(instruction.pc, &file), places: BTreeSet::new() };
            entry.or_default().entry(instruction.module).or_insert_with(new).places.insert((line, column));
        }
    }

    fn read_sources(&self, catalog: &Catalog, built_by: Option<SystemTime>) -> Vec<SourceText> {
        let module = |id: ModuleId| &*catalog.modules[id as usize].file;
        let mut build_times = FxHashMap::default();
        let mut read = |path: &str, mentions: &BTreeMap<ModuleId, SourceMention>, wanted: BTreeSet<u32>| {
            let file = mentions.keys().find_map(|&id| SourceOnHost::open(Path::new(path), Path::new(&module(id).path)));
            let file = file.ok_or(MissingSource::NotFound)?;
            for (&id, mention) in mentions {
                file.check(mention, *build_times.entry(id).or_insert_with(|| build_time(module(id)).or(built_by)))?;
            }
            let lines = file.lines();
            let text = |line: u32| Some(String::from_utf8_lossy(lines.get((line as usize).checked_sub(1)?)?).into());
            Ok(wanted.into_iter().filter_map(|line| Some((line, text(line)?))).collect())
        };
        let files = self.files.iter().zip(self.wanted_lines(catalog.code.len()));
        files.map(|((path, mentions), wanted)| read(path, mentions, wanted)).collect()
    }

    /// For each file, the lines of the instructions, and of each function those that are near one of the first `ran`.
    fn wanted_lines(&self, ran: usize) -> Vec<BTreeSet<u32>> {
        let placed = |all: &'_ InstructionToList| all.file.zip(all.line);
        let mut wanted = vec![BTreeSet::new(); self.files.len()];
        let mut extents = FxHashMap::default();
        for (instruction, (file, line)) in self.instructions.iter().filter_map(|one| Some((one, placed(one)?))) {
            wanted[file].insert(line);
            let (first, last) =
                extents.entry((instruction.function, &instruction.inlined, file)).or_insert((line, line));
            (*first, *last) = (line.min(*first), line.max(*last));
        }
        for (instruction, (file, line)) in self.instructions[..ran].iter().filter_map(|one| Some((one, placed(one)?))) {
            let (first, last) = extents[&(instruction.function, &instruction.inlined, file)];
            let near = line.saturating_sub(CONTEXT_LINES).max(first)..=line.saturating_add(CONTEXT_LINES).min(last);
            wanted[file].extend(near);
        }
        wanted
    }

    pub fn write(self, store: &Store) {
        let mut code = Bulk::new(store, sql!("code"));
        for (id, instruction) in self.instructions.into_iter().enumerate() {
            let InstructionToList { module, pc, function, word, text, file, line, inlined } = instruction;
            code.push(row! { id, module, pc, function, word, text, file, line, inlined });
        }
        let mut sources = Bulk::new(store, sql!("sources"));
        for (id, (path, text)) in self.files.keys().zip(self.texts).enumerate() {
            insert(store, sql!("files"), row! { id, path });
            if let Err(missing) = text {
                insert(store, sql!("missing_sources"), row! { file: id, reason: missing.reason() });
            }
            for (line, text) in text.unwrap_or_default() {
                sources.push(row! { file: id, line, text });
            }
        }
    }
}

/// The catalog's instructions, then the rest of their functions.
fn instructions(catalog: &Catalog) -> Vec<InstructionToList> {
    let new = |module, pc, function, word| InstructionToList {
        module,
        pc,
        function,
        word,
        text: None,
        file: None,
        line: None,
        inlined: None,
    };
    let mut instructions = Vec::with_capacity(2 * catalog.code.len());
    // Code that was loaded or written over at run time has nothing to do with the file's bytes.
    let mut is_as_in_file = vec![false; catalog.functions.len()];
    for (&(module, pc), code) in &catalog.code {
        instructions.push(new(module, pc, code.function, code.word));
        let matches = &mut is_as_in_file[code.function as usize];
        *matches = *matches || code.word.is_some() && code.word == catalog.modules[module as usize].symbols().word(pc);
    }
    for (function, (&(module, _), ranges)) in catalog.functions.iter().enumerate().filter(|f| is_as_in_file[f.0]) {
        let whole = ranges.iter().filter(|range| range.end - range.start <= MAX_WHOLE_FUNCTION_BYTES);
        let pcs = whole.flat_map(|range| range.clone().step_by(4));
        let rest = pcs.filter(|&pc| !catalog.code.contains_key(&(module, pc)));
        instructions.extend(rest.map(|pc| new(module, pc, function as FunctionId, None)));
    }
    instructions
}
