//! Shorter ways to write and to type a C++ or Rust function's name.

/// A name up to this long is shown as it is.
const READABLE_LENGTH: usize = 60;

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
pub(crate) fn abbreviated(name: &str) -> String {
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
pub(crate) fn plain(name: &str) -> String {
    let short = replace_templates(name, "");
    let Some(open) = parameters_start(&short) else { return name.into() };
    let unadorned =
        short[..open].rsplit(' ').next().filter(|word| !short.contains("operator") && answers_to(name, word));
    unadorned.unwrap_or(name).into()
}

/// Whether `typed` is `name` without some of its decoration: `sort` for `void std::sort<int>(int*)` or `sort.part.0`.
pub(crate) fn answers_to(name: &str, typed: &str) -> bool {
    let is_core = |name: &str| {
        name.match_indices(typed).any(|(at, _)| {
            let (before, after) = (&name[..at], &name[at + typed.len()..]);
            let is_outermost =
                parameters_start(before).is_none() && before.matches('<').count() == before.matches('>').count();
            let starts_name = before.is_empty() || before.ends_with(' ') || before.ends_with("::");
            is_outermost && starts_name && (after.is_empty() || after.starts_with(['(', '<', '.', '[']))
        })
    };
    !typed.is_empty() && (is_core(name) || is_core(&replace_templates(name, "")) || abbreviated(name) == typed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: &str =
        "int std::tree<std::pair<int, long>, std::less<int> >::find<char>(std::pair<int, long> const&) const";

    #[test]
    fn a_plain_name_finds_its_decorated_forms() {
        for name in
            ["sort(int*)", "void sort<int>(int*)", "sort.part.0", "(anonymous namespace)::sort(int*)", "app::sort"]
        {
            assert!(answers_to(name, "sort"), "{name}");
        }
        for name in ["qsort", "sort_keys", "run(util::sort<int>)", "void run<util::sort<int> >()", "sort@plt"] {
            assert!(!answers_to(name, "sort"), "{name}");
        }
    }

    #[test]
    fn a_long_name_is_shortened_to_forms_that_still_find_it() {
        assert_eq!(abbreviated(LONG), "int std::tree<>::find<>(std::pair<> const&) const");
        assert_eq!(plain(LONG), "std::tree::find");
        for name in
            [LONG, "operator<<(std::ostream&, int)", "operator new(unsigned long)", "<Vec<T> as Drop>::drop", "f(<"]
        {
            assert!(answers_to(name, &plain(name)) && answers_to(name, &abbreviated(name)), "{name}");
        }
    }
}
