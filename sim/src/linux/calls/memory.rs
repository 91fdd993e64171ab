//! Calls that change the address space.

use crate::linux::Process;
use crate::linux::errno::{Answer, EACCES, EEXIST, EFAULT, EINVAL, ENODEV, ENOMEM, EOVERFLOW, EPERM, require};
use crate::linux::files::{Device, Kind};
use crate::linux::memory::{
    ADDRESS_LIMIT, Area, Backing, HUGE_PAGE, LOWEST_ADDRESS, MAPPING_CEILING, PAGE, Protection, Touch, untagged,
};
use std::ops::Range;

const MAP_SHARED: u32 = 0x1;
const MAP_TYPE: u32 = 0xf;
const MAP_FIXED: u32 = 0x10;
const MAP_ANONYMOUS: u32 = 0x20;
const MAP_NORESERVE: u32 = 0x4000;
const MAP_POPULATE: u32 = 0x8000;
const MAP_STACK: u32 = 0x20000;
const MAP_HUGETLB: u32 = 0x40000;
const MAP_FIXED_NOREPLACE: u32 = 0x100000;

const MREMAP_MAYMOVE: u32 = 1;
const MREMAP_FIXED: u32 = 2;

const MADV_DONTNEED: u32 = 4;
const MADV_HUGEPAGE: u32 = 14;
const MADV_NOHUGEPAGE: u32 = 15;
const MADV_POPULATE_READ: u32 = 22;
const MADV_POPULATE_WRITE: u32 = 23;

fn whole_pages(bytes: u64) -> Answer {
    require(bytes <= ADDRESS_LIMIT, ENOMEM)?;
    Ok(bytes.next_multiple_of(PAGE))
}

fn pages(address: u64, bytes: u64) -> Answer<Range<u64>> {
    let start = untagged(address);
    require(start.is_multiple_of(PAGE), EINVAL)?;
    let end = start.saturating_add(whole_pages(bytes)?);
    require(end <= ADDRESS_LIMIT, ENOMEM).and(Ok(start..end))
}

impl Process {
    /// Linux's default heuristic: it refuses only a request that could never be met.
    fn may_commit(&mut self, bytes: u64) -> Answer<()> {
        let total = self.memory.total_bytes();
        if bytes > total {
            self.warn_once(format!(
                "the program asked for more than its {} MiB of memory, and was refused; \
                 raise that with --set process_memory=SIZE",
                total >> 20
            ));
        }
        require(bytes <= total, ENOMEM)
    }

    fn add_area(&mut self, area: Area) -> Answer<()> {
        self.memory.map(area.clone())?;
        self.note_mapping(&area);
        Ok(())
    }

    fn remove_areas(&mut self, range: Range<u64>) -> Answer<()> {
        self.memory.unmap(range.clone())?;
        self.note_unmapping(range);
        Ok(())
    }

    pub(super) fn brk(&mut self, wanted: u64) -> Answer {
        if (self.image.heap.start..MAPPING_CEILING).contains(&wanted) && self.resize_heap(wanted).is_ok() {
            self.image.heap.end = wanted;
        }
        Ok(self.image.heap.end)
    }

    fn resize_heap(&mut self, wanted: u64) -> Answer<()> {
        let (old, new) = (self.image.heap.end.next_multiple_of(PAGE), wanted.next_multiple_of(PAGE));
        if new < old {
            self.remove_areas(new..old)?;
        } else if new > old {
            require(self.memory.areas.is_free(old..new + PAGE), ENOMEM)?;
            self.may_commit(new - old)?;
            self.add_area(Area::anonymous(old..new, Protection::DATA, "[heap]"))?;
        }
        Ok(())
    }

    pub(super) fn mmap(
        &mut self,
        hint: u64,
        bytes: u64,
        rights: u64,
        flags: u32,
        descriptor: u64,
        offset: u64,
    ) -> Answer {
        require(bytes != 0 && offset.is_multiple_of(PAGE) && (1..=3).contains(&(flags & MAP_TYPE)), EINVAL)?;
        let (protection, shared, huge) =
            (Protection::from_bits(rights), flags & MAP_SHARED != 0, flags & MAP_HUGETLB != 0);
        let alignment = if huge { HUGE_PAGE } else { PAGE };
        let bytes = whole_pages(bytes)?.next_multiple_of(alignment);
        let mut backing = Backing::Anonymous(if flags & MAP_STACK == 0 { "" } else { "[thread stack]" }.to_owned());
        if flags & MAP_ANONYMOUS == 0 {
            match &self.files.get(descriptor)?.kind {
                Kind::Host(file) => {
                    require(file.readable && (file.writable || !(shared && protection.write)), EACCES)?;
                    require(offset.saturating_add(bytes) as i64 >= 0, EOVERFLOW)?;
                    backing = Backing::File { file: file.clone(), offset };
                }
                Kind::Device(Device::Zero) => {}
                _ => return Err(ENODEV),
            }
        } else if protection.write && flags & MAP_NORESERVE == 0 {
            self.may_commit(bytes)?;
        }

        let range = if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            let range = pages(hint, bytes)?;
            require(range.start >= LOWEST_ADDRESS, EPERM)?;
            require(flags & MAP_FIXED_NOREPLACE == 0 || self.memory.areas.is_free(range.clone()), EEXIST)?;
            range
        } else {
            let hinted = pages(hint & !(alignment - 1), bytes).ok().filter(|range| self.is_available(range));
            hinted.map_or_else(|| self.find_room(bytes, alignment), Ok)?
        };
        self.add_area(Area { start: range.start, end: range.end, protection, backing, shared, huge })?;
        if flags & MAP_POPULATE != 0 {
            self.populate(range.clone(), if protection.write { Touch::Write } else { Touch::Read }).ok();
        }
        Ok(range.start)
    }

    fn is_available(&self, range: &Range<u64>) -> bool {
        range.start >= LOWEST_ADDRESS && self.memory.areas.is_free(range.clone())
    }

    fn find_room(&self, bytes: u64, alignment: u64) -> Answer<Range<u64>> {
        let gap = self.memory.areas.find_gap(MAPPING_CEILING, bytes + alignment - PAGE).ok_or(ENOMEM)?;
        let start = gap.next_multiple_of(alignment);
        Ok(start..start + bytes)
    }

    fn populate(&mut self, range: Range<u64>, touch: Touch) -> Answer<()> {
        require(range.end - range.start <= self.memory.total_bytes(), ENOMEM)?;
        range.step_by(PAGE as usize).try_for_each(|page| self.memory.touch(page, touch).map(drop).or(Err(EFAULT)))
    }

    pub(super) fn munmap(&mut self, address: u64, bytes: u64) -> Answer {
        let range = pages(address, bytes).ok().filter(|range| !range.is_empty()).ok_or(EINVAL)?;
        self.remove_areas(range).and(Ok(0))
    }

    pub(super) fn mprotect(&mut self, address: u64, bytes: u64, rights: u64) -> Answer {
        const PROT_GROWSDOWN: u64 = 0x0100_0000;
        require(rights & !(7 | PROT_GROWSDOWN) == 0, EINVAL)?;
        let (mut range, protection) = (pages(address, bytes)?, Protection::from_bits(rights));
        if rights & PROT_GROWSDOWN != 0 {
            range.start = self.memory.areas.find(range.start).ok_or(ENOMEM)?.start;
        }
        let is_read_only =
            |area: &Area| area.shared && matches!(&area.backing, Backing::File { file, .. } if !file.writable);
        require(!(protection.write && self.memory.areas.within(range.clone()).iter().any(is_read_only)), EACCES)?;
        self.memory.protect(range, protection).and(Ok(0))
    }

    pub(super) fn mremap(&mut self, address: u64, old_bytes: u64, new_bytes: u64, flags: u32, target: u64) -> Answer {
        const MOVES_TO_TARGET: u32 = MREMAP_MAYMOVE | MREMAP_FIXED;
        require(old_bytes != 0 && new_bytes != 0 && matches!(flags, 0 | MREMAP_MAYMOVE | MOVES_TO_TARGET), EINVAL)?;
        let (old, new_bytes) = (pages(address, old_bytes)?, whole_pages(new_bytes)?);
        let area = self.memory.areas.find(old.start).filter(|area| old.end <= area.end).ok_or(EFAULT)?.clone();
        let in_place = old.start..old.start + new_bytes;
        if area.protection.write && in_place.end > old.end {
            self.may_commit(in_place.end - old.end)?;
        }
        let new = if flags == MOVES_TO_TARGET {
            let new = pages(target, new_bytes)?;
            require(new.start >= LOWEST_ADDRESS && (new.end <= old.start || old.end <= new.start), EINVAL)?;
            new
        } else if in_place.end == old.end {
            return Ok(old.start);
        } else if in_place.end < old.end {
            return self.remove_areas(in_place.end..old.end).and(Ok(old.start));
        } else if in_place.end <= MAPPING_CEILING && self.memory.areas.is_free(old.end..in_place.end) {
            self.memory.map(area.part(old.end..in_place.end))?;
            self.note_mapping(&area.part(in_place));
            return Ok(old.start);
        } else {
            require(flags == MREMAP_MAYMOVE, ENOMEM)?;
            self.find_room(new_bytes, PAGE)?
        };
        self.add_area(Area { start: new.start, end: new.end, ..area.part(old.clone()) })?;
        self.memory.move_pages(old.start..old.end.min(in_place.end), new.start)?;
        self.remove_areas(old).and(Ok(new.start))
    }

    pub(super) fn madvise(&mut self, address: u64, bytes: u64, advice: u32) -> Answer {
        let range = pages(address, bytes)?;
        match advice {
            MADV_DONTNEED => {
                for area in self.memory.areas.within(range.clone()).iter().filter(|area| !area.shared) {
                    self.memory.discard(area.start..area.end)?;
                }
            }
            MADV_HUGEPAGE | MADV_NOHUGEPAGE => self.memory.advise_huge(range.clone(), advice == MADV_HUGEPAGE)?,
            MADV_POPULATE_READ => self.populate(range.clone(), Touch::Read)?,
            MADV_POPULATE_WRITE => self.populate(range.clone(), Touch::Write)?,
            // The rest concern paging, forking and core dumps.
            0..=3 | 8 | 10..=13 | 16..=21 => {}
            _ => return Err(EINVAL),
        }
        require(self.memory.areas.covers(range), ENOMEM).and(Ok(0))
    }

    pub(super) fn msync(&mut self, address: u64, bytes: u64) -> Answer {
        require(self.memory.areas.covers(pages(address, bytes)?), ENOMEM)?;
        self.memory.write_back().and(Ok(0))
    }

    pub(super) fn mincore(&mut self, address: u64, bytes: u64, result: u64) -> Answer {
        let range = pages(address, bytes)?;
        require(self.memory.areas.covers(range.clone()), ENOMEM)?;
        for (index, page) in (0..).zip(range.step_by(PAGE as usize)) {
            self.memory.write(result.wrapping_add(index), &[self.memory.is_resident(page).into()])?;
        }
        Ok(0)
    }
}
