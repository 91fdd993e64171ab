//! The text of a span's lists, in which each character stands for a number.

use crate::write::insert::{Field, Value};

/// In UTF-8 from the low end, so that adding one to a text takes no branch on its length.
#[derive(Clone, Copy, Default)]
pub struct Character(u32);

/// One for each number, leaving out those that SQLite would not hand back: NUL, surrogates, U+FFFE and U+FFFF.
#[inline]
pub fn code_point(number: usize) -> u32 {
    match number as u32 + 1 {
        code @ ..0xd800 => code,
        code @ ..0xf7fe => code + 0x800,
        code => code + 0x802,
    }
}

impl Character {
    #[inline]
    pub fn of(number: usize) -> Character {
        // Lengths and offsets of calls are short, but of one byte or two in no order that the host could predict.
        if let code @ ..0x800 = number as u32 + 1 {
            return Character(std::hint::select_unpredictable(
                code < 0x80,
                code,
                0x80c0 | code >> 6 | (code & 0x3f) << 8,
            ));
        }
        let mut bytes = [0; 4];
        char::from_u32(code_point(number))
            .expect("an edition ends long before the characters do")
            .encode_utf8(&mut bytes);
        Character(u32::from_le_bytes(bytes))
    }
}

/// A span has no more: three for each entry.
const MAX_CHARACTERS: usize = 3 * super::spans::NUMBERS;
const CHARACTER_BYTES: usize = size_of::<Character>();

pub struct Text {
    bytes: Box<[u8; (MAX_CHARACTERS + 1) * CHARACTER_BYTES]>,
    length: usize,
}

impl Default for Text {
    fn default() -> Text {
        Text {
            bytes: vec![0; (MAX_CHARACTERS + 1) * CHARACTER_BYTES].try_into().expect("the length is right"),
            length: 0,
        }
    }
}

impl Text {
    #[inline(always)]
    pub fn push(&mut self, Character(bytes): Character) {
        let length = self.length;
        self.bytes[length..length + CHARACTER_BYTES].copy_from_slice(&bytes.to_le_bytes());
        self.length = length + ((bytes | 1).ilog2() / u8::BITS) as usize + 1;
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn clear(&mut self) {
        self.length = 0;
    }
}

impl<'a> From<&'a Text> for Field<'a> {
    fn from(text: &'a Text) -> Field<'a> {
        Value::Text(text.bytes[..text.length].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_the_utf8_of_its_characters() {
        let (numbers, mut text) = ([0, 126, 127, 0x7fe, 0x7ff, 0xd7fe, 0xd7ff, 0xf7fd, 400_000], Text::default());
        numbers.into_iter().for_each(|number| text.push(Character::of(number)));
        let expected = String::from_iter(numbers.map(|number| char::from_u32(code_point(number)).unwrap()));
        assert_eq!(text.bytes[..text.length], *expected.as_bytes());
    }
}
