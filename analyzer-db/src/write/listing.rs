//! The disassembly, lines and source text of the code that ran.

use super::catalog::{Catalog, FunctionId, Image, ModuleId};
use super::insert::{Bulk, insert, int};
use crate::symbols::{Line, disassemble, with_lines};
use anyhow::Result;
use indexmap::IndexMap;
use rusqlite::Connection;
use rustc_hash::FxBuildHasher;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MAX_WHOLE_FUNCTION_BYTES: u64 = 16 << 10;
const MAX_SOURCE_BYTES: u64 = 64 << 20;
const MAX_WHOLE_SOURCE_LINES: usize = 2000;
const CONTEXT_LINES: u32 = 10;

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

struct SourceFile {
    /// The first module that named it.
    module: ModuleId,
    lines_in_use: BTreeSet<u32>,
    text: Vec<(u32, String)>,
}

pub struct Listing {
    /// In the order of their ids.
    instructions: Vec<Instruction>,
    files: IndexMap<String, SourceFile, FxBuildHasher>,
}

impl Listing {
    pub fn new(catalog: &Catalog) -> Listing {
        let mut listing = Listing { instructions: instructions(catalog), files: IndexMap::default() };
        let mut by_module = vec![Vec::new(); catalog.images.len()];
        for (index, instruction) in listing.instructions.iter().enumerate() {
            by_module[instruction.module as usize].push(index);
        }
        for (image, indexes) in catalog.images.iter().zip(by_module).filter(|(_, indexes)| !indexes.is_empty()) {
            with_lines(&image.module.bytes, |lines| {
                for index in indexes {
                    listing.describe(index, image, lines.find(listing.instructions[index].pc));
                }
            });
        }
        for (path, file) in &mut listing.files {
            file.read(Path::new(path), Path::new(&catalog.images[file.module as usize].module.path));
        }
        listing
    }

    fn describe(&mut self, index: usize, image: &Image, line: Option<Line>) {
        let instruction = &mut self.instructions[index];
        instruction.word = instruction.word.or_else(|| image.symbols().word(instruction.pc));
        instruction.text = instruction.word.map(|word| disassemble(instruction.pc, word, image.symbols()));
        if let Some(Line { file, line, inlined }) = line {
            let entry = self.files.entry(file);
            (instruction.file, instruction.line, instruction.inlined) = (Some(entry.index()), Some(line), inlined);
            let new = SourceFile { module: instruction.module, lines_in_use: BTreeSet::new(), text: Vec::new() };
            entry.or_insert(new).lines_in_use.insert(line);
        }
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
        for (id, (path, file)) in self.files.into_iter().enumerate() {
            insert(db, "INSERT INTO _files VALUES (?, ?)", (id, path))?;
            for (line, text) in file.text {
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

impl SourceFile {
    /// A relative `path` is tried from the current folder, and from each folder above the module.
    fn read(&mut self, path: &Path, module: &Path) {
        let module = std::path::absolute(module).unwrap_or_default();
        let mut candidates = module.ancestors().skip(1).map(|folder| folder.join(path)).chain([PathBuf::from(path)]);
        let found = candidates.find(|path| path.metadata().is_ok_and(|m| m.is_file() && m.len() <= MAX_SOURCE_BYTES));
        let Some(bytes) = found.and_then(|path| std::fs::read(path).ok()) else { return };
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let is_wanted = |line: u32| {
            let nearby = line.saturating_sub(CONTEXT_LINES)..=line + CONTEXT_LINES;
            lines.len() <= MAX_WHOLE_SOURCE_LINES || self.lines_in_use.range(nearby).next().is_some()
        };
        self.text = (1..).zip(&lines).filter(|line| is_wanted(line.0)).map(|(n, text)| (n, text.to_string())).collect();
    }
}
