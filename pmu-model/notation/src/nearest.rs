//! Suggesting what a user meant to type.

/// The choice most like `typed`, in any letter case. One that contains it beats one that does not.
pub fn nearest<Choice: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = Choice>) -> Option<Choice> {
    let typed: String = typed.to_lowercase().chars().take(200).collect();
    let scored = choices.into_iter().map(|choice| {
        let name = choice.as_ref().to_lowercase();
        let bonus = if name.contains(&typed) { 0.5 } else { 0.0 };
        (strsim::normalized_damerau_levenshtein(&typed, &name) + bonus, choice)
    });
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, choice)| choice)
}

/// The end of a message about an unknown name: `; the nearest is NAME`, or nothing if there is no choice.
pub fn suggestion<Choice: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = Choice>) -> String {
    let nearest = nearest(typed, choices);
    nearest.map_or_else(String::new, |name| format!("; the nearest is {}", crate::escape(name.as_ref())))
}
