//! What each instruction of a function counted in a range.
//!
//! No summary holds that, so every span in the range is read. To keep that quick, other functions' pieces are passed
//! over by their outlines, and the function's own are only counted, then expanded once each.

use super::TraceRange;
use crate::counts::TotalsWithBus;
use crate::function::NamedFunction;
use anyhow::Result;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

impl TraceRange<'_> {
    /// The events and cycle stack of each instruction of one function, by pc.
    pub fn instructions(&self, module: &str, function: &str) -> Result<BTreeMap<u64, TotalsWithBus>> {
        Ok(self.instructions_of(&[&NamedFunction { module: module.into(), name: function.into() }])?.swap_remove(0))
    }

    /// [`TraceRange::instructions`] for several functions, in one reading.
    pub fn instructions_of(&self, functions: &[&NamedFunction]) -> Result<Vec<BTreeMap<u64, TotalsWithBus>>> {
        let (db, mut reader) = self.open();
        let place = |known: &NamedFunction| functions.iter().position(|wanted| *wanted == known);
        let places: Vec<Option<usize>> = reader.functions.iter().map(|known| place(known)).collect();
        let mut sums: Vec<FxHashMap<u64, Box<TotalsWithBus>>> = vec![FxHashMap::default(); functions.len()];
        // Pieces that start at the same point of the bus clock count the same.
        let phases = reader.dictionary.bus_clock.map_or(1, |clock| clock.divider);
        let mut repeats_by_base: BTreeMap<u64, Vec<u64>> = BTreeMap::new();

        reader.spans(db, &self.cycles, &self.chosen, |span, dictionary| {
            let repeats = repeats_by_base.entry(dictionary.base).or_default();
            let mut end = span.origin;
            for character in span.pieces.chars() {
                let (outline, start) = (dictionary.outline(character)?, end);
                end += u64::from(outline.cycles);
                let Some(&Some(place)) = places.get(outline.function as usize) else { continue };
                if start > self.cycles.start && end <= self.cycles.end {
                    let phase = if phases.is_power_of_two() { start & (phases - 1) } else { start % phases };
                    let slot = (u64::from(character) * phases + phase) as usize;
                    if slot >= repeats.len() {
                        repeats.resize(slot + 1, 0);
                    }
                    repeats[slot] += 1;
                } else {
                    let add = |pc, id, count| sums[place].entry(pc).or_default().add(id, count);
                    dictionary.piece(character)?.add_steps(start, &self.cycles, add);
                }
            }
            Ok(())
        })?;

        for (base, repeats) in repeats_by_base {
            let mut dictionary = reader.dictionary.edition(db, base);
            for (slot, times) in (0..).zip(repeats).filter(|(_, times)| *times > 0) {
                let piece = dictionary.piece(char::try_from((slot / phases) as u32)?)?;
                let Some(place) = places[piece.shape.function] else { continue };
                let add = |pc, id, count| sums[place].entry(pc).or_default().add(id, count * times);
                piece.add_steps(phases + slot % phases, &(0..u64::MAX), add);
            }
        }
        Ok(sums.into_iter().map(|sums| sums.into_iter().map(|(pc, counts)| (pc, *counts)).collect()).collect())
    }
}
