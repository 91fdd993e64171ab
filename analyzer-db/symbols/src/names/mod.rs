//! Functions' names: how they are shown, and what a user may type for them.

mod parts;
mod typed;

pub use typed::TypedName;
pub use typed::{Fit, best_fitting};

use std::borrow::Cow;

/// A name up to this long is shown as it is.
const READABLE_LENGTH: usize = 60;

pub fn demangle(name: &str) -> Cow<'_, str> {
    match name.strip_suffix("@plt") {
        Some(target) => format!("{}@plt", demangle(target)).into(),
        // The C++ demangler would also take `f` or `i` for a type.
        None if name.starts_with("_Z") || name.starts_with("_R") => addr2line::demangle_auto(name.into(), None),
        None => name.into(),
    }
}

/// Whether it is the piece of a function that a compiler set aside as rarely run. It may be mangled.
pub fn is_cold(name: &str) -> bool {
    name.contains(".cold") && parts::split_clone(name).1.split('.').any(|word| word == "cold")
}

/// The function that a compiler made this clone or piece of, or else the name itself.
pub fn original(name: &str) -> &str {
    parts::split_clone(name).0
}

/// With `replacement` for each list of template arguments.
fn replace_templates(name: &str, replacement: &str) -> String {
    let (mut short, mut depth) = (String::new(), 0);
    for character in name.chars() {
        let follows_name =
            || short.ends_with(|c: char| c.is_alphanumeric() || c == '_') && !short.ends_with("operator");
        match character {
            '<' if depth > 0 || follows_name() => depth += 1,
            '>' if depth > 0 => {
                depth -= 1;
                short.push_str(if depth == 0 { replacement } else { "" });
            }
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    if depth == 0 { short } else { name.into() }
}

fn parameters_start(name: &str) -> Option<usize> {
    name.match_indices('(').map(|(at, _)| at).find(|&at| at > 0 && !name[at..].starts_with("(anonymous"))
}

/// Without template arguments if it is long, and if it still is, without parameters.
pub fn abbreviated(name: &str) -> String {
    if name.len() <= READABLE_LENGTH {
        return name.into();
    }
    let mut short = replace_templates(name, "<>");
    if let (Some(open), Some(close)) = (parameters_start(&short), short.rfind(')'))
        && short.len() > READABLE_LENGTH
        && open + 1 < close
    {
        short.replace_range(open + 1..close, "...");
    }
    short
}

/// The least that a user would type for it.
pub fn plain(name: &str) -> String {
    let short = replace_templates(name, "");
    let Some(open) = parameters_start(&short) else { return name.into() };
    let unadorned = short[..open]
        .rsplit(' ')
        .next()
        .filter(|word| !short.contains("operator") && TypedName::new(word).fit(name).is_some());
    unadorned.unwrap_or(name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: &str =
        "int std::tree<std::pair<int, long>, std::less<int> >::find<char>(std::pair<int, long> const&) const";

    #[test]
    fn a_long_name_is_shortened_to_forms_that_still_find_it() {
        assert_eq!(abbreviated(LONG), "int std::tree<>::find<>(std::pair<> const&) const");
        assert_eq!(plain(LONG), "std::tree::find");
        for name in [
            LONG,
            "core::ptr::drop_in_place::<app::Unit<app::Reader<app::LittleEndian>>>",
            "operator<<(std::ostream&, int)",
            "operator new(unsigned long)",
            "<Vec<T> as Drop>::drop",
            "f(<",
        ] {
            let fits = [plain(name), abbreviated(name)].map(|typed| TypedName::new(&typed).fit(name));
            assert_eq!(fits, [Some(Fit::Whole); 2], "{name}");
        }
    }
}
