//! A module's DWARF as one whole, whichever files it lies in.

mod inlined;
mod sections;
mod variables;

pub use variables::{DataType, Variables};

use crate::debug_files::{ANOTHER_BUILD, DebugFile, DebugFinder, TreePath, path_of};
use crate::elf::Elf;
use gimli::{AttributeValue, DwarfPackage, DwoId, EndianArcSlice, LittleEndian, Unit, UnitHeader, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;
use sections::{DwarfFile, damaged};
use std::sync::{Arc, Mutex, OnceLock};

pub type DwarfReader = EndianArcSlice<LittleEndian>;
pub(crate) type Sections = gimli::Dwarf<DwarfReader>;

/// A unit, with the sections of the file that it is in.
#[derive(Clone)]
pub struct DwarfUnit {
    sections: Arc<Sections>,
    unit: Arc<Unit<DwarfReader>>,
}

impl DwarfUnit {
    fn parse(sections: &Arc<Sections>, header: UnitHeader<DwarfReader>) -> Option<DwarfUnit> {
        Some(DwarfUnit { sections: sections.clone(), unit: Arc::new(sections.unit(header).ok()?) })
    }

    /// Reads its entries, and their strings and addresses in any file.
    pub fn reader(&self) -> UnitRef<'_, DwarfReader> {
        self.unit.unit_ref(&self.sections)
    }
}

type ListedUnit = (UnitHeader<DwarfReader>, OnceLock<Option<DwarfUnit>>);

/// The units of one file, each parsed when it is first wanted.
struct FileUnits {
    sections: Arc<Sections>,
    listed: OnceLock<Vec<ListedUnit>>,
}

impl FileUnits {
    fn new(sections: Arc<Sections>) -> FileUnits {
        FileUnits { sections, listed: OnceLock::new() }
    }

    fn listed(&self) -> &[ListedUnit] {
        self.listed.get_or_init(|| {
            let mut headers = self.sections.units();
            std::iter::from_fn(|| Some((headers.next().ok()??, OnceLock::new()))).collect()
        })
    }

    fn parsed(&self, (header, unit): &ListedUnit) -> Option<DwarfUnit> {
        unit.get_or_init(|| DwarfUnit::parse(&self.sections, header.clone())).clone()
    }

    fn iter(&self) -> impl Iterator<Item = DwarfUnit> {
        self.listed().iter().filter_map(|listed| self.parsed(listed))
    }

    fn entry(&self, offset: gimli::DebugInfoOffset) -> Option<(DwarfUnit, UnitOffset)> {
        let after = self.listed().partition_point(|(header, _)| header.offset() <= offset.into());
        let listed = self.listed()[..after].last()?;
        Some((self.parsed(listed)?, offset.to_unit_offset(&listed.0)?))
    }
}

/// Where to find the units that `-gsplit-dwarf` has left out of the main file.
struct SplitUnits {
    finder: Arc<DebugFinder>,
    skeletons: TreePath,
    package: OnceLock<Option<DwarfPackage<DwarfReader>>>,
    loaded: Mutex<FxHashMap<DwoId, Option<Arc<Sections>>>>,
}

/// What is damaged or cannot be found is left out, and [`Module::skipped_files`](crate::Module::skipped_files) tells.
pub struct ModuleDwarf {
    main: FileUnits,
    supplementary: Option<FileUnits>,
    split: Option<SplitUnits>,
}

fn load(bytes: &Arc<[u8]>) -> Option<Result<Sections, String>> {
    Some(DwarfFile { bytes, elf: &Elf::parse(bytes)? }.load())
}

impl ModuleDwarf {
    /// Of one file alone.
    pub(crate) fn within(bytes: &Arc<[u8]>) -> Option<ModuleDwarf> {
        Some(ModuleDwarf { main: FileUnits::new(Arc::new(load(bytes)?.ok()?)), supplementary: None, split: None })
    }

    /// Of `main`, and of the files that it refers to.
    pub(crate) fn starting_at(main: &DebugFile, finder: &Arc<DebugFinder>) -> Option<ModuleDwarf> {
        let load = |file: &DebugFile| {
            let checked = load(&file.bytes)?.and_then(|sections| {
                let mut headers = sections.units();
                while headers.next().map_err(damaged)?.is_some() {}
                Ok(sections)
            });
            checked.map_err(|reason| finder.skip(&file.place, reason)).ok()
        };
        let mut sections = load(main)?;
        sections.sup = finder.supplementary(main).and_then(|file| load(&file)).map(Arc::new);
        let (finder, skeletons) = (finder.clone(), main.place.clone());
        Some(ModuleDwarf {
            supplementary: sections.sup.clone().map(FileUnits::new),
            main: FileUnits::new(Arc::new(sections)),
            split: Some(SplitUnits { finder, skeletons, package: OnceLock::new(), loaded: Mutex::default() }),
        })
    }

    /// The main file's, with the supplementary file's attached.
    pub(crate) fn sections(&self) -> &Arc<Sections> {
        &self.main.sections
    }

    /// The units of the main file, each skeleton replaced by its split unit. This reads every `.dwo` file.
    pub fn units(&self) -> impl Iterator<Item = DwarfUnit> {
        self.main.iter().map(|unit| self.split_unit(&unit).unwrap_or(unit))
    }

    /// The entry to which an attribute of `unit` refers, such as `DW_AT_type` or `DW_AT_import`, in any unit of the
    /// main or the supplementary file. A type's signature is not followed.
    pub fn follow(&self, unit: &DwarfUnit, value: AttributeValue<DwarfReader>) -> Option<(DwarfUnit, UnitOffset)> {
        match value {
            AttributeValue::UnitRef(offset) => Some((unit.clone(), offset)),
            AttributeValue::DebugInfoRefSup(offset) => self.supplementary.as_ref()?.entry(offset),
            AttributeValue::DebugInfoRef(offset) => {
                let mut files = [&self.main].into_iter().chain(&self.supplementary);
                files.find(|file| Arc::ptr_eq(&file.sections, &unit.sections))?.entry(offset)
            }
            _ => None,
        }
    }

    fn split_unit(&self, skeleton: &DwarfUnit) -> Option<DwarfUnit> {
        let skeleton = skeleton.reader();
        let (id, path) = (skeleton.dwo_id?, skeleton.attr_string(skeleton.dwo_name().ok()??).ok());
        let sections = self.split_sections(id, skeleton.comp_dir.as_deref(), path.as_deref())?;
        let mut unit = sections.unit(sections.units().next().ok()??).ok()?;
        unit.copy_relocated_attributes(&skeleton);
        Some(DwarfUnit { sections, unit: Arc::new(unit) })
    }

    /// Those of the split unit with this `id`, from the module's `.dwp` file or else from the `.dwo` file at `path`.
    pub(crate) fn split_sections(
        &self,
        id: DwoId,
        build_folder: Option<&[u8]>,
        path: Option<&[u8]>,
    ) -> Option<Arc<Sections>> {
        let SplitUnits { finder, skeletons, package, loaded } = self.split.as_ref()?;
        let open_package = |file: &DebugFile, elf: &Elf| {
            let package = DwarfFile { bytes: &file.bytes, elf }.load_package()?;
            let holds = |id: DwoId| package.cu_index.find(id.0).is_some();
            let is_own = holds(id) || self.main.iter().any(|skeleton| skeleton.unit.dwo_id.is_some_and(holds));
            if is_own { Ok(package) } else { Err(ANOTHER_BUILD.into()) }
        };
        let from_package = || {
            let package = package.get_or_init(|| finder.package(skeletons, open_package)).as_ref()?;
            package.find_cu(id, self.sections()).ok()?
        };
        let from_own_file = || {
            let open =
                |file: &DebugFile, elf: &Elf| DwarfFile { bytes: &file.bytes, elf }.load_split(id, self.sections());
            finder.split_unit(path_of(build_folder.unwrap_or_default()), path_of(path?), open)
        };
        let mut loaded = loaded.lock().ok()?;
        loaded.entry(id).or_insert_with(|| from_package().or_else(from_own_file).map(Arc::new)).clone()
    }
}
