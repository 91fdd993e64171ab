//! The tutorial's commands, and the output that it shows.

use pmusim_tests::{Scratch, repository};

/// Whether `printed` has the words of `shown` in order. Numbers move with the timing model; the story must not.
fn has_words_of(printed: &str, shown: &str) -> bool {
    let is_figure =
        |word: &str| word.trim_start_matches(['(', '+', '-']).starts_with(|c: char| c.is_ascii_digit() || c == '#');
    let mut words = printed.split_whitespace();
    shown.split_whitespace().filter(|word| !is_figure(word)).all(|word| words.any(|other| other == word))
}

#[test]
fn the_tutorial_finds_the_cache_problem_and_shows_the_gain() {
    let scratch = Scratch::default();
    std::os::unix::fs::symlink(repository().join("workloads"), scratch.path("workloads")).unwrap();
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let blocks = page.split("```console").skip(1).map(|block| block.split("```").next().unwrap());
    let mut commands = 0;
    for session in blocks.flat_map(|block| block.split("\n$ pmusim ").skip(1)) {
        let (session, status) = session.split_once("$ echo $?").unwrap_or((session, "0"));
        let mut lines = session.lines();
        let outcome = scratch.pmusim(lines.next().unwrap()).expect_status(status.trim().parse().unwrap());
        let printed = outcome.stdout + &outcome.stderr;
        for shown in lines.filter(|line| !matches!(line.trim(), "" | "...")) {
            assert!(
                printed.lines().any(|line| has_words_of(line, shown)),
                "the tutorial shows\n{shown}\nbut got\n{printed}"
            );
        }
        commands += 1;
    }
    assert_eq!(commands, page.matches("$ pmusim ").count());

    let (naive, blocked) = (scratch.open("matmul_naive.db"), scratch.open("matmul_blocked.db"));
    assert!(naive.total("L1D_CACHE_REFILL") > 10 * blocked.total("L1D_CACHE_REFILL"));
    assert!(2 * naive.total("CPU_CYCLES") > 3 * blocked.total("CPU_CYCLES"));
}
