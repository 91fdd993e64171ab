//! Looks for texts in what a guest prints, however it divides its writes.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A shared handle. The default one looks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Lookout(Option<Arc<Sought>>);

#[derive(Debug)]
struct Sought {
    /// None is empty. Each has whether it has been seen.
    texts: Vec<(String, OnceLock<()>)>,
    /// The latest bytes of the output and of the errors, in which a text may have begun.
    tails: Mutex<[Vec<u8>; 2]>,
}

impl Lookout {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> Lookout {
        let texts = texts.into_iter().filter(|text| !text.is_empty());
        let texts = Vec::from_iter(texts.map(|text| (text.clone(), OnceLock::new())));
        Lookout((!texts.is_empty()).then(|| Arc::new(Sought { texts, tails: Mutex::default() })))
    }

    pub fn read_output(&self, bytes: &[u8]) {
        self.read(0, bytes);
    }

    pub fn read_errors(&self, bytes: &[u8]) {
        self.read(1, bytes);
    }

    fn read(&self, stream: usize, bytes: &[u8]) {
        let Some(sought) = &self.0 else { return };
        let tail = &mut sought.tails.lock().unwrap_or_else(PoisonError::into_inner)[stream];
        tail.extend(bytes);
        let mut longest = 0;
        for (text, seen) in &sought.texts {
            let fresh = &tail[tail.len().saturating_sub(bytes.len() + text.len() - 1)..];
            if fresh.windows(text.len()).any(|window| window == text.as_bytes()) {
                seen.get_or_init(|| ());
            }
            longest = longest.max(text.len());
        }
        tail.drain(..tail.len().saturating_sub(longest));
    }

    /// The texts that it has seen.
    #[inline]
    pub fn seen(&self) -> impl Iterator<Item = &str> {
        let texts = self.0.iter().flat_map(|sought| &sought.texts);
        texts.filter(|(_, seen)| seen.get().is_some()).map(|(text, _)| text.as_str())
    }

    #[inline]
    pub fn has_seen_any(&self) -> bool {
        self.0.is_some() && self.seen().next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_seen_at_its_last_byte_however_the_writes_fall() {
        let (texts, printed) = (["aab".to_owned(), "never to be seen".to_owned()], b"xaaab");
        for size in 1..=printed.len() {
            let lookout = Lookout::new(&texts);
            for piece in printed.chunks(size) {
                assert!(!lookout.has_seen_any());
                lookout.read_errors(b"b");
                lookout.read_output(piece);
            }
            assert_eq!(Vec::from_iter(lookout.seen()), ["aab"]);
        }
    }
}
