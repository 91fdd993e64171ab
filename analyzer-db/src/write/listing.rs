//! The disassembly, lines and source text of the code that ran.

use super::Options;
use super::catalog::{Catalog, FunctionId, Image, ModuleId};
use super::insert::{Bulk, insert, int};
use super::sources::{Mention, Missing, SourceFile, build_time};
use crate::schema::CONTEXT_LINES;
use anyhow::Result;
use indexmap::IndexMap;
use pmusim_symbols::{Line, Lines, disassemble, with_lines};
use rusqlite::Connection;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

const MAX_WHOLE_FUNCTION_BYTES: u64 = 16 << 10;

struct Instruction {
    module: ModuleId,
    pc: u64,
    function: FunctionId,
    word: Option<u32>,
    text: Option<String>,
    file: Option<usize>,
    line: Option<u32>,
    inlined: Option<String>,
}

type Text = Result<Vec<(u32, String)>, Missing>;

pub struct Listing {
    /// In the order of their ids.
    instructions: Vec<Instruction>,
    /// Each file's path, with what each module says of it.
    files: IndexMap<String, BTreeMap<ModuleId, Mention>, FxBuildHasher>,
    /// For each file.
    texts: Vec<Text>,
}

impl Listing {
    pub fn new(catalog: &Catalog, options: &Options) -> Listing {
        let mut listing =
            Listing { instructions: instructions(catalog), files: IndexMap::default(), texts: Vec::new() };
        let mut by_module = vec![Vec::new(); catalog.images.len()];
        for (index, instruction) in listing.instructions.iter().enumerate() {
            by_module[instruction.module as usize].push(index);
        }
        for (image, indexes) in catalog.images.iter().zip(by_module).filter(|(_, indexes)| !indexes.is_empty()) {
            with_lines(&image.module.bytes, |lines| {
                indexes.into_iter().for_each(|index| listing.describe(index, image, lines));
            });
        }
        listing.texts = match options.sources {
            true => listing.read_sources(catalog, options.built_by),
            false => vec![Err(Missing::LeftOut); listing.files.len()],
        };
        listing
    }

    fn describe(&mut self, index: usize, image: &Image, lines: &Lines) {
        let instruction = &mut self.instructions[index];
        instruction.word = instruction.word.or_else(|| image.symbols().word(instruction.pc));
        instruction.text = instruction.word.map(|word| disassemble(instruction.pc, word, image.symbols()));
        if let Some(Line { file, line, column, inlined }) = lines.find(instruction.pc) {
            let entry = self.files.entry(file.clone());
            (instruction.file, instruction.line, instruction.inlined) = (Some(entry.index()), Some(line), inlined);
            let new = || Mention { checksum: lines.checksum(instruction.pc, &file), places: BTreeSet::new() };
            entry.or_default().entry(instruction.module).or_insert_with(new).places.insert((line, column));
        }
    }

    fn read_sources(&self, catalog: &Catalog, built_by: Option<SystemTime>) -> Vec<Text> {
        let module = |id: ModuleId| &*catalog.images[id as usize].module;
        let mut build_times = FxHashMap::default();
        let mut read = |path: &str, mentions: &BTreeMap<ModuleId, Mention>, wanted: BTreeSet<u32>| {
            let file = mentions.keys().find_map(|&id| SourceFile::open(Path::new(path), Path::new(&module(id).path)));
            let file = file.ok_or(Missing::NotFound)?;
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
        let placed = |all: &'_ Instruction| all.file.zip(all.line);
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

    pub fn write(self, db: &Connection) -> Result<()> {
        let mut code = Bulk::new(db, "_code");
        for (id, instruction) in self.instructions.into_iter().enumerate() {
            let Instruction { module, pc, function, word, text, file, line, inlined } = instruction;
            let (word, file) = (word.into(), file.map(|file| file as i64).into());
            let ids = [int(id as u64), int(module), int(pc), int(function)];
            code.push(ids.into_iter().chain([word, text.into(), file, line.into(), inlined.into()]))?;
        }
        code.flush()?;
        let mut sources = Bulk::new(db, "_sources");
        for (id, (path, text)) in self.files.keys().zip(self.texts).enumerate() {
            insert(db, "INSERT INTO _files VALUES (?, ?)", (id, path))?;
            if let Err(missing) = text {
                insert(db, "INSERT INTO _missing_sources VALUES (?, ?)", (id, missing.reason()))?;
            }
            for (line, text) in text.unwrap_or_default() {
                sources.push([int(id as u64), int(line), text.into()])?;
            }
        }
        sources.flush()
    }
}

/// The catalog's instructions, then the rest of their functions.
fn instructions(catalog: &Catalog) -> Vec<Instruction> {
    let new = |module, pc, function, word| Instruction {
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
        *matches = *matches || code.word.is_some() && code.word == catalog.images[module as usize].symbols().word(pc);
    }
    for (function, (&(module, _), ranges)) in catalog.functions.iter().enumerate().filter(|f| is_as_in_file[f.0]) {
        let whole = ranges.iter().filter(|range| range.end - range.start <= MAX_WHOLE_FUNCTION_BYTES);
        let pcs = whole.flat_map(|range| range.clone().step_by(4));
        let rest = pcs.filter(|&pc| !catalog.code.contains_key(&(module, pc)));
        instructions.extend(rest.map(|pc| new(module, pc, function as FunctionId, None)));
    }
    instructions
}
