//! Reads the compressed symbol table that a kernel carries for its own backtraces.
//!
//! Nothing points at its parts, so each is found by its shape. In order, aligned to 8 bytes, they are: the count,
//! the names, a marker for every 256th name, perhaps an index by name, the tokens, and the tokens' index.
//! The offsets and their base come first of all, or since Linux 6.4 last.

use super::word;
use memchr::memmem;

/// A character that occurs in names is its own token.
const DIGIT_TOKENS: &[u8] = b"0\x001\x002\x003\x004\x005\x006\x007\x008\x009\x00";
const GROUP: usize = 256;
const GROUP_BYTES: std::ops::Range<usize> = 2 * GROUP..128 * GROUP;
const LONGEST_NAME: usize = 512;
const MAX_ATTEMPTS: usize = 16;

/// Code symbols in rising order, as offsets from a base that the file does not give.
pub fn read(image: &[u8]) -> Option<Vec<(u32, String)>> {
    memmem::find_iter(image, DIGIT_TOKENS).take(MAX_ATTEMPTS).find_map(|digits| {
        let (start, tokens, end) = tokens(image, digits)?;
        let markers = (0..start).step_by(8).rev().filter(|at| starts_markers(image, *at));
        let (count_at, names) = markers.take(MAX_ATTEMPTS).find_map(|markers| names(image, markers))?;
        let before = count_at.checked_sub(8 + (4 * names.len()).next_multiple_of(8));
        let offsets = before.into_iter().chain([end]).find_map(|at| offsets(image, at, names.len()))?;
        Some(
            offsets
                .into_iter()
                .zip(names)
                .filter_map(|(offset, name)| Some((offset, code_name(name, &tokens)?)))
                .collect(),
        )
    })
}

/// Where the table starts, its tokens, and where its index ends.
fn tokens(image: &[u8], digits: usize) -> Option<(usize, Vec<&[u8]>, usize)> {
    let last_end = memchr::memchr_iter(0, &image[digits..]).nth(255 - usize::from(b'0'))?;
    let index_at = (digits + last_end + 1).next_multiple_of(8);
    let index = image.get(index_at..index_at + 512)?.as_chunks().0;
    let index: Vec<usize> = index.iter().map(|entry| u16::from_le_bytes(*entry).into()).collect();
    let start = digits.checked_sub(index[usize::from(b'0')]).filter(|_| index[0] == 0 && index.is_sorted())?;
    let token = |offset: &usize| image.get(start + offset..)?.split(|byte| *byte == 0).next();
    Some((start, index.iter().map(token).collect::<Option<_>>()?, index_at + 512))
}

/// Each marker after the first, while they rise as those of real names do.
fn markers(image: &[u8], at: usize) -> impl Iterator<Item = usize> {
    (0..).map_while(move |index| {
        let (previous, next) = (word(image, at + 4 * index)?, word(image, at + 4 * index + 4)?);
        GROUP_BYTES.contains(&(next.checked_sub(previous)? as usize)).then_some(next as usize)
    })
}

fn starts_markers(image: &[u8], at: usize) -> bool {
    word(image, at) == Some(0) && markers(image, at).nth(1).is_some()
}

/// Where the count is, and each name as a list of tokens.
fn names(image: &[u8], markers_at: usize) -> Option<(usize, Vec<&[u8]>)> {
    let markers: Vec<usize> = markers(image, markers_at).collect();
    let latest = markers_at.checked_sub(markers.last()? + 8)? / 8 * 8;
    let places = (latest.saturating_sub(GROUP_BYTES.end) / 8..=latest / 8).map(|place| 8 * place);
    let counted =
        places.filter_map(|at| Some((at, word(image, at)? as usize)).filter(|_| word(image, at + 4) == Some(0)));
    counted.filter(|(_, count)| count.div_ceil(GROUP) == markers.len() + 1).take(MAX_ATTEMPTS).find_map(
        |(at, count)| {
            let (all, mut names) = (&image[at + 8..markers_at], Vec::new());
            let mut rest = all;
            for index in 0..count {
                if index > 0 && index % GROUP == 0 && markers[index / GROUP - 1] != all.len() - rest.len() {
                    return None;
                }
                let (length, after) = match rest {
                    [low @ 0x80..=0xff, high, after @ ..] => (usize::from(low & 0x7f) | usize::from(*high) << 7, after),
                    _ => (usize::from(*rest.first()?), &rest[1..]),
                };
                let (name, after) = after.split_at_checked(length)?;
                names.push(name);
                rest = after;
            }
            Some((at, names))
        },
    )
}

fn offsets(image: &[u8], at: usize, count: usize) -> Option<Vec<u32>> {
    let words = image.get(at..at + 4 * count)?.as_chunks().0;
    let offsets: Vec<u32> = words.iter().map(|offset| u32::from_le_bytes(*offset)).collect();
    (offsets.is_sorted() && offsets.first() != offsets.last()).then_some(offsets)
}

/// A name starts with the letter that `nm` would give it.
fn code_name(name: &[u8], tokens: &[&[u8]]) -> Option<String> {
    let text: Vec<u8> = name.iter().flat_map(|token| tokens[usize::from(*token)]).copied().take(LONGEST_NAME).collect();
    let (letter, name) = text.split_first()?;
    b"tTwW".contains(letter).then(|| String::from_utf8_lossy(name).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzzing::{SEEDED, damage, damaged};
    use proptest::prelude::*;

    const COUNT: u32 = 600;

    /// Function N is `function_N`, at 16N. Every tenth symbol is data. Token 1 is `function_`.
    fn sample(offsets_last: bool) -> Vec<u8> {
        let (mut names, mut markers) = (Vec::new(), Vec::new());
        for number in 0..COUNT {
            if number % 256 == 0 {
                markers.extend((names.len() as u32).to_le_bytes());
            }
            let name = format!("{}\x01{number}", if number % 10 == 9 { 'D' } else { 'T' });
            names.extend([name.len() as u8].into_iter().chain(name.bytes()));
        }
        let (mut tokens, mut index) = (Vec::new(), Vec::new());
        for token in 0..=255u8 {
            index.extend((tokens.len() as u16).to_le_bytes());
            tokens.extend(if token <= 1 { b"function_\0".to_vec() } else { vec![token, 0] });
        }
        let offsets = (0..COUNT).flat_map(|number| (16 * number).to_le_bytes()).collect();
        let mut parts = [offsets, vec![0; 8], COUNT.to_le_bytes().to_vec(), names, markers, tokens, index];
        parts.rotate_left(if offsets_last { 2 } else { 0 });
        parts.iter_mut().for_each(|part| part.resize(part.len().next_multiple_of(8), 0));
        [vec![0xaa; 64], parts.concat()].concat()
    }

    #[test]
    fn both_layouts_give_the_code_symbols() {
        let expected =
            (0..COUNT).filter(|number| number % 10 != 9).map(|number| (16 * number, format!("function_{number}")));
        let expected = Some(expected.collect());
        assert_eq!([false, true].map(|offsets_last| read(&sample(offsets_last))), [expected.clone(), expected]);
    }

    proptest! {
        #![proptest_config(SEEDED.clone())]

        #[test]
        fn no_damage_panics_the_reader(damage in damage(), offsets_last: bool) {
            read(&damaged(sample(offsets_last), &damage));
        }
    }
}
