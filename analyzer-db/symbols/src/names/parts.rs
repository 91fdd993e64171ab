//! Takes a demangled C, C++, Rust or Go name apart.

/// What a compiler adds to the name of its own copy of a function, or of a piece of one, before a number.
const NUMBERED_SUFFIXES: [&str; 9] =
    ["constprop", "isra", "part", "lto_priv", "clone", "specialized", "llvm", "__uniq", "_omp_fn"];
/// These need no number.
const BARE_SUFFIXES: [&str; 7] = ["cold", "localalias", "specialized", "argprom", "argelim", "retelim", "abi0"];
/// Pieces that their function goes to without being called anew.
const INNER_PIECES: [&str; 2] = ["cold", "_omp_fn"];
/// Namespaces that nobody writes.
const UNWRITTEN_SCOPES: [&str; 4] = ["(anonymous namespace)", "__cxx11", "__1", "__ndk1"];

/// One step of a qualified name, such as `find[abi:cxx11]<int>(char*) const`. An absent part is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NameStep<'a> {
    pub word: &'a str,
    pub tags: &'a str,
    /// Template or generic arguments, with their brackets.
    pub arguments: &'a str,
    pub parameters: &'a str,
    /// Whatever follows the parameters, such as `const`.
    pub qualifiers: &'a str,
    /// The Rust trait that the next step is a method of.
    pub implemented: &'a str,
}

impl NameStep<'_> {
    pub fn is_unwritten(&self) -> bool {
        UNWRITTEN_SCOPES.contains(&self.word)
    }
}

/// The function's own name, and what its clone adds to it, such as `.part.0.cold`.
pub fn split_clone(name: &str) -> (&str, String) {
    if let Some((function, suffixes)) = name.split_once(" [clone ") {
        return (function, suffixes.replace("] [clone ", "").trim_end_matches(']').into());
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut function = name;
    while let Some((before, last)) = function.rsplit_once('.').filter(|(before, _)| !before.is_empty()) {
        function = match before.rsplit_once('.') {
            _ if BARE_SUFFIXES.contains(&last) => before,
            _ if !is_number(last) => break,
            Some((function, word)) if NUMBERED_SUFFIXES.contains(&word) || BARE_SUFFIXES.contains(&word) => function,
            // Go numbers its nested closures in this way.
            Some(_) => break,
            None => before,
        };
    }
    (function, name[function.len()..].into())
}

pub fn is_inner_piece(suffixes: &str) -> bool {
    suffixes.split('.').any(|word| INNER_PIECES.contains(&word))
}

/// Splits off the bracket that `text` starts with, or everything if it is never closed.
fn bracket(text: &str) -> (&str, &str) {
    let (mut open, mut previous) = (Vec::new(), 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            // Inside other brackets, angles may be operators.
            b'<' | b'>' if open.last().is_some_and(|last| *last != b'<') => {}
            b'>' if previous == b'-' => {}
            b'<' | b'(' | b'[' | b'{' => open.push(byte),
            b'>' | b')' | b']' | b'}' => drop(open.pop()),
            _ => {}
        }
        if open.is_empty() {
            return text.split_at(at + 1);
        }
        previous = byte;
    }
    (text, "")
}

fn bracket_if(text: &str, is_one: bool) -> (&str, &str) {
    if is_one { bracket(text) } else { ("", text) }
}

/// The length of the C++ operator's name that `text` starts with.
fn operator_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("operator")?.trim_start();
    let symbols = rest.bytes().take_while(|byte| b"+-*/%^&|~!=<>,".contains(byte)).count();
    let length = match symbols {
        0 if rest.starts_with("()") || rest.starts_with("[]") => 2,
        // `new`, `delete` and conversions.
        0 if text.starts_with("operator ") => rest.find('(').unwrap_or(rest.len()),
        0 => return None,
        // Template arguments may follow without a space.
        _ if rest[..symbols].ends_with('<') && rest[symbols..].starts_with(char::is_alphanumeric) => symbols - 1,
        _ => symbols,
    };
    Some(text.len() - rest.len() + length)
}

/// `text` is not empty.
fn step(text: &str) -> (NameStep<'_>, &str) {
    let (word, rest) = match operator_length(text) {
        Some(length) => (&text[..length], text[length..].trim_start()),
        None if text.starts_with(['<', '(', '[', '{']) => bracket(text),
        None => text.split_at(text.find(['<', '(', '[', ':', '.', '/', ' ']).unwrap_or(text.len())),
    };
    let mut after_tags = rest;
    while after_tags.starts_with("[abi:") {
        after_tags = bracket(after_tags).1;
    }
    let tags = &rest[..rest.len() - after_tags.len()];
    let is_turbofish = |rest: &&str| rest.starts_with('<') && !rest.starts_with("<impl ");
    let rest = after_tags.strip_prefix("::").filter(is_turbofish).unwrap_or(after_tags);
    let (arguments, rest) = bracket_if(rest, rest.starts_with(['<', '[']));
    let (parameters, rest) = bracket_if(rest, rest.starts_with('('));
    let qualified = if parameters.is_empty() { 0 } else { rest.find("::").unwrap_or(rest.len()) };
    let (qualifiers, rest) = rest.split_at(qualified);
    (NameStep { word, tags, arguments, parameters, qualifiers: qualifiers.trim(), implemented: "" }, rest)
}

/// The steps of a name that has no clone's suffix, outermost first, and without a return type.
pub fn steps(name: &str) -> Vec<NameStep<'_>> {
    steps_within(name, true)
}

fn steps_within(name: &str, may_nest: bool) -> Vec<NameStep<'_>> {
    let (mut steps, mut rest) = (Vec::new(), name);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(' ') {
            // All that came before was the return type.
            steps.truncate(if after.starts_with('(') && !after.starts_with("(anon") { steps.len() } else { 0 });
            rest = after;
            if rest.starts_with('(') && !rest.starts_with("(anon") {
                rest = bracket(rest).1;
            }
            continue;
        }
        if let Some(after) = rest.strip_prefix([':', '.', '/']) {
            rest = after;
            continue;
        }
        let next;
        (next, rest) = step(rest);
        let inside = |open: &str, close: char| next.word.strip_prefix(open)?.strip_suffix(close).filter(|_| may_nest);
        // Go's `(*Type)`, and Rust's `<Type>` and `<Type as Trait>`.
        match inside("(*", ')').or(inside("<", '>').filter(|inside| !inside.starts_with("impl "))) {
            Some(inside) => {
                let (receiver, implemented) = inside.rsplit_once(" as ").unwrap_or((inside, ""));
                let (first, receiver) =
                    (steps.len(), Some(receiver).filter(|name| name.starts_with(char::is_alphabetic)));
                steps.extend(receiver.map_or_else(|| vec![next], |receiver| steps_within(receiver, false)));
                steps[first..].last_mut().into_iter().for_each(|last| last.implemented = implemented);
            }
            None => steps.push(next),
        }
    }
    steps
}
