//! A Perfetto trace: for each core, counters of events over time, its interrupts, and the calls of each process.

mod proto;

use super::{USUAL_EVENTS, chosen_or};
use crate::analysis::{Analysis, Scope};
use crate::text::thousands;
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use pmusim_model::Event;
use prost::Message;
use proto::*;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

/// Perfetto's viewer runs in a browser tab, which holds a few million slices at best.
const MAX_CALLS: usize = 1_000_000;
/// A counter runs on through gaps that are shorter than this part of a sample.
const MAX_GAPS_IN_SAMPLE: u64 = 64;

#[derive(Clone, Copy)]
struct Slice {
    core: u8,
    /// `None` for an interrupt.
    pid: Option<u32>,
    start: u64,
    end: u64,
    depth: u32,
    /// A place among the names.
    name: usize,
}

struct Timeline<'out> {
    out: &'out mut dyn Write,
    clock_hz: u64,
    /// The path of each track, whose uuid is its place plus one.
    tracks: IndexSet<(Option<u64>, String)>,
}

/// Returns what the user should know about what was left out.
pub fn perfetto(out: &mut dyn Write, analysis: &Analysis, events: &[Event]) -> Result<Option<String>> {
    let mut timeline = Timeline { out, clock_hz: analysis.run().clock_hz.max(1), tracks: IndexSet::new() };
    timeline.packet(TracePacket { sequence_flags: INCREMENTAL_STATE_CLEARED, ..TracePacket::default() })?;
    counters(&mut timeline, analysis, &chosen_or(analysis, events, &USUAL_EVENTS)?)?;

    let mut names = IndexSet::new();
    let (mut slices, shortest) = calls(analysis, &mut names)?;
    slices.extend(interrupts(analysis, &mut names)?);
    for (iid, name) in (1..).zip(names) {
        let interned_data = Some(InternedData { event_names: Some(EventName { iid, name }) });
        timeline.packet(TracePacket {
            interned_data,
            sequence_flags: NEEDS_INCREMENTAL_STATE,
            ..TracePacket::default()
        })?;
    }
    let processes = analysis.process_names()?;
    slices.sort_by_key(|slice| (slice.core, slice.pid, slice.start, Reverse(slice.end), slice.depth));
    for group in slices.chunk_by(|a, b| (a.core, a.pid) == (b.core, b.pid)) {
        let title = match group[0].pid.map(|pid| (pid, processes.get(&pid))) {
            None => "interrupts".into(),
            Some((pid, Some(name))) => format!("{name} {pid}"),
            Some((_, None)) => "calls".into(),
        };
        timeline.slices(&title, group)?;
    }
    Ok(match shortest {
        _ if !analysis.run().trace => {
            let missing = match analysis.unlisted_interrupts()? {
                0 => "",
                _ => ", and only the first and the worst interrupts",
            };
            Some(format!("the export has no calls{missing}: for all, run the program again with --trace"))
        }
        0 => None,
        cycles => Some(format!(
            "calls under {} cycles were left out: for all, choose less with --from and --until",
            thousands(cycles)
        )),
    })
}

/// Each event's count per thousand recorded cycles, in the intervals of `samples`.
fn counters(timeline: &mut Timeline, analysis: &Analysis, events: &[Event]) -> Result<()> {
    let Range { start, end } = analysis.cycles();
    let sql = format!(
        "SELECT core, start_cycle, end_cycle, sum(count) FROM samples
         WHERE event = ? AND end_cycle > {start} AND start_cycle < {end} AND {} GROUP BY 1, 2, 3",
        analysis.scope().who()
    );
    for event in events {
        let mut points: BTreeMap<(u8, u64), f64> = BTreeMap::new();
        for (core, from, until, count) in
            analysis.select(&sql, &[&event.name()], |row| <(u8, u64, u64, f64)>::try_from(row))?
        {
            let (database, shown) = (analysis.database(), from.max(start)..until.min(end));
            let rate = 1000.0 * count / database.recorded_cycles(&(from..until))?.max(1) as f64;
            points.insert((core, shown.start), rate);
            for gap in database.gaps(&shown, (until - from) / MAX_GAPS_IN_SAMPLE)? {
                points.extend([((core, gap.start), 0.0), ((core, gap.end), rate)]);
            }
            points.insert((core, shown.end), 0.0);
        }
        for ((core, cycle), value) in points {
            let counter = CounterDescriptor { unit_name: "per 1000 cycles".into() };
            let track_uuid = timeline.core_track(core, event.name(), Some(counter))?;
            timeline.event(
                cycle,
                TrackEvent { r#type: COUNTER, track_uuid, double_counter_value: Some(value), name_iid: None },
            )?;
        }
    }
    Ok(())
}

/// The calls that overlap the range, cut to it, and the least length kept if there were too many.
fn calls(analysis: &Analysis, names: &mut IndexSet<String>) -> Result<(Vec<Slice>, u64)> {
    let Range { start, end } = analysis.cycles();
    let (mut slices, mut shortest) = (Vec::new(), 0);
    if !analysis.run().trace {
        return Ok((slices, shortest));
    }
    analysis.each_call(&mut |call| {
        let (start, end) = (call.cycles.start.clamp(start, end), call.cycles.end.clamp(start, end));
        if end - start >= shortest {
            let name = names.insert_full(call.function.name.clone()).0;
            slices.push(Slice { core: call.who.core, pid: Some(call.who.pid), start, end, depth: call.depth, name });
        }
        while slices.len() > MAX_CALLS {
            shortest = (2 * shortest).max(1);
            slices.retain(|slice| slice.end - slice.start >= shortest);
        }
    })?;
    Ok((slices, shortest))
}

fn interrupts(analysis: &Analysis, names: &mut IndexSet<String>) -> Result<Vec<Slice>> {
    let Range { start, end } = analysis.cycles();
    let sql = format!(
        "SELECT core, taken_cycle, min(coalesce(return_cycle, taken_cycle), ?2), 'interrupt ' || intid FROM interrupts
         WHERE taken_cycle >= ?1 AND taken_cycle < ?2 AND {}",
        Scope { core: analysis.scope().core, ..Scope::default() }.who()
    );
    let rows = analysis.select(&sql, &[&start, &end], |row| row.try_into())?;
    let slice =
        |(core, start, end, name)| Slice { core, pid: None, start, end, depth: 0, name: names.insert_full(name).0 };
    Ok(rows.into_iter().map(slice).collect())
}

impl Timeline<'_> {
    fn packet(&mut self, packet: TracePacket) -> io::Result<()> {
        let packet = Some(TracePacket { trusted_packet_sequence_id: 1, ..packet });
        self.out.write_all(&Trace { packet }.encode_to_vec())
    }

    fn event(&mut self, cycle: u64, event: TrackEvent) -> io::Result<()> {
        let timestamp = Some((u128::from(cycle) * 1_000_000_000 / u128::from(self.clock_hz)) as u64);
        let sequence_flags = if event.name_iid.is_some() { NEEDS_INCREMENTAL_STATE } else { 0 };
        self.packet(TracePacket { timestamp, track_event: Some(event), sequence_flags, ..TracePacket::default() })
    }

    fn track(&mut self, parent_uuid: Option<u64>, name: &str, counter: Option<CounterDescriptor>) -> io::Result<u64> {
        let (index, is_new) = self.tracks.insert_full((parent_uuid, name.into()));
        let uuid = index as u64 + 1;
        if is_new {
            let track_descriptor = Some(TrackDescriptor { uuid, name: name.into(), parent_uuid, counter });
            self.packet(TracePacket { track_descriptor, ..TracePacket::default() })?;
        }
        Ok(uuid)
    }

    fn core_track(&mut self, core: u8, name: &str, counter: Option<CounterDescriptor>) -> io::Result<u64> {
        let parent = self.track(None, &format!("core {core}"), None)?;
        self.track(Some(parent), name, counter)
    }

    /// Slices on a track must nest, and those of two tasks do not, so each goes in the first lane where it does.
    fn slices(&mut self, title: &str, slices: &[Slice]) -> io::Result<()> {
        let mut lanes: IndexMap<u64, Vec<Slice>> = IndexMap::new();
        for slice in slices {
            for (&track, open) in &mut lanes {
                self.close(track, open, slice.start)?;
            }
            let under = |open: &Vec<Slice>, steps: Range<u32>| {
                open.last()
                    .is_some_and(|top| top.end >= slice.end && steps.contains(&slice.depth.saturating_sub(top.depth)))
            };
            let lane = lanes.values().position(|open| under(open, 1..2));
            let lane = lane.or_else(|| lanes.values().position(|open| open.is_empty() || under(open, 1..u32::MAX)));
            let lane = match lane {
                Some(lane) => lane,
                None => {
                    let name = if lanes.is_empty() { title.into() } else { format!("{title} ({})", lanes.len() + 1) };
                    lanes.insert_full(self.core_track(slice.core, &name, None)?, Vec::new()).0
                }
            };
            let (track_uuid, name_iid) = (lanes.keys()[lane], Some(slice.name as u64 + 1));
            self.event(
                slice.start,
                TrackEvent { r#type: SLICE_BEGIN, track_uuid, name_iid, double_counter_value: None },
            )?;
            lanes[lane].push(*slice);
        }
        lanes.iter_mut().try_for_each(|(&track, open)| self.close(track, open, u64::MAX))
    }

    /// Ends the open slices of a lane that are over by `cycle`.
    fn close(&mut self, track_uuid: u64, open: &mut Vec<Slice>, cycle: u64) -> io::Result<()> {
        while let Some(slice) = open.pop_if(|slice| slice.end <= cycle) {
            self.event(slice.end, TrackEvent { r#type: SLICE_END, track_uuid, ..TrackEvent::default() })?;
        }
        Ok(())
    }
}
