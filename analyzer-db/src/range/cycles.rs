//! Arithmetic on ranges of cycles.

use std::ops::Range;

#[inline]
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// `cycles`, cut at each multiple of `1 << shift`.
#[inline]
pub fn bins(mut cycles: Range<u64>, shift: u32) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let end = cycles.end.min((cycles.start | ((1 << shift) - 1)).saturating_add(1));
        (!cycles.is_empty()).then(|| std::mem::replace(&mut cycles.start, end)..end)
    })
}

/// In order, with those that touch joined.
pub fn union(mut parts: Vec<Range<u64>>) -> Vec<Range<u64>> {
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|part, kept| {
        let touches = part.start <= kept.end;
        if touches {
            kept.end = kept.end.max(part.end);
        }
        touches
    });
    parts
}
