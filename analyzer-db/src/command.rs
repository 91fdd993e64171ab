//! The command line that a database keeps in `run.command`.

/// How many words an option takes up, as far as that matters: the value of these may look like an option.
fn words_of(option: &str) -> usize {
    if ["--append", "--pass-on", "--fail-on"].contains(&option) { 2 } else { 1 }
}

/// The places of the words that may be options.
fn option_places(command: &[String]) -> impl Iterator<Item = usize> {
    let after = |&place: &usize| Some(place + words_of(command.get(place)?));
    std::iter::successors(Some(0), after).take_while(|&place| command.get(place).is_some_and(|word| word != "--"))
}

/// Turns each `--env KEY=VALUE` into `--env KEY`. An environment often holds secrets, and a database is for sharing.
pub fn without_env_values(mut command: Vec<String>) -> Vec<String> {
    for place in Vec::from_iter(option_places(&command)) {
        let (place, key_start) = match command[place].as_str() {
            "--env" => (place + 1, 0),
            word if word.starts_with("--env=") => (place, "--env=".len()),
            _ => continue,
        };
        if let Some(word) = command.get_mut(place) {
            word.truncate(word[key_start..].find('=').map_or(word.len(), |length| key_start + length));
        }
    }
    command
}

/// Whether `option`, such as `--fast`, was given.
pub fn has(command: &[String], option: &str) -> bool {
    option_places(command).any(|place| command[place].split('=').next() == Some(option))
}

/// The value that was given to `option`, such as `--from`.
pub fn value<'a>(command: &'a [String], option: &str) -> Option<&'a str> {
    values(command, option).next()
}

/// Those of an option that may be repeated.
pub fn values<'a>(command: &'a [String], option: &str) -> impl Iterator<Item = &'a str> {
    option_places(command).filter_map(move |place| match command[place].strip_prefix(option)? {
        "" => command.get(place + 1).map(String::as_str),
        attached => attached.strip_prefix('='),
    })
}

pub fn guest_arguments(command: &[String]) -> &[String] {
    let last_option = option_places(command).last().unwrap_or_default();
    let separator = last_option + command.get(last_option).map_or(1, |word| words_of(word));
    command.get(separator + 1..).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn only_the_values_of_env_are_dropped() {
        assert_eq!(
            without_env_values(words("pmusim run --env A=1=2 --append -- x --env=B=3 --set c=4 -- --env D=5")),
            words("pmusim run --env A --append -- x --env=B --set c=4 -- --env D=5")
        );
    }

    #[test]
    fn options_are_told_from_values_and_arguments() {
        let command = words("pmusim run x --from main --until=cycle:5 --append --fast -- --function f");
        let values = ["--from", "--until", "--function"].map(|option| value(&command, option));
        assert_eq!(values, [Some("main"), Some("cycle:5"), None]);
        assert!(has(&command, "--until") && !has(&command, "--fast"));
        assert_eq!(guest_arguments(&command), ["--function", "f"]);
    }
}
