//! Suggesting what a user meant to type.

/// The time grows with the length of what was typed, so no more than this is compared.
const MAX_COMPARED_CHARACTERS: usize = 200;
/// For a choice of which the user typed only a part, such as `latency` for `lat`.
const BONUS_FOR_PART: f64 = 0.5;
/// For a choice to which the user added something, such as `l2` for `l2_cache`.
const BONUS_FOR_START: f64 = 0.15;

/// A name without regard to letter case, or to whether `-`, `_` or a space joins its words.
pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The choice most like `typed`, and of several that are equally so, the first.
pub fn nearest<Choice: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = Choice>) -> Option<Choice> {
    let typed: String = canonical(typed).chars().take(MAX_COMPARED_CHARACTERS).collect();
    let scored = choices.into_iter().map(|choice| (likeness(&typed, &canonical(choice.as_ref())), choice));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, choice)| choice)
}

fn likeness(typed: &str, name: &str) -> f64 {
    let bonus = match () {
        () if name.contains(typed) => BONUS_FOR_PART,
        () if typed.starts_with(name) => BONUS_FOR_START,
        () => 0.0,
    };
    strsim::normalized_damerau_levenshtein(typed, name) + bonus
}

/// The end of a message about an unknown name: `; the nearest is NAME`, or nothing if there is no choice.
pub fn suggestion<Choice: AsRef<str>>(typed: &str, choices: impl IntoIterator<Item = Choice>) -> String {
    let nearest = nearest(typed, choices);
    nearest.map_or_else(String::new, |name| format!("; the nearest is {}", crate::escape(name.as_ref())))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[track_caller]
    fn assert_nearest(choices: &str, cases: &[(&str, &str)]) {
        for &(typed, meant) in cases {
            assert_eq!(nearest(typed, choices.split(' ')), Some(meant), "{typed}");
        }
    }

    #[test]
    fn board_keys() {
        assert_nearest(
            "name cores clock memory process_memory idle_states ram_errors l1i l1d l2 bus dram extends",
            &[
                ("num_cores", "cores"),
                ("L2 cache", "l2"),
                ("l1d_size", "l1d"),
                ("dram-latency", "dram"),
                ("mem", "memory"),
            ],
        );
        assert_nearest("size latency", &[("siez", "size"), ("cache_size", "size"), ("lat", "latency")]);
        assert_nearest("virt rpi3 rpi3bplus zynqmp", &[("raspi3", "rpi3"), ("qemu-virt", "virt"), ("zynq", "zynqmp")]);
    }

    #[test]
    fn events() {
        assert_nearest(
            "L1D_CACHE L1D_CACHE_REFILL L1D_CACHE_WB L1I_CACHE_REFILL INST_RETIRED ST_RETIRED cycles bus-cycles",
            &[("l1d-cache-rfill", "L1D_CACHE_REFILL"), ("INSTR_RETIRED", "INST_RETIRED"), ("cylces", "cycles")],
        );
    }

    #[test]
    fn functions() {
        assert_nearest(
            "f main matmul matmul_naive Parser::parse_header memcpy",
            &[
                ("mian", "main"),
                ("matmul_nav", "matmul_naive"),
                ("parse_head", "Parser::parse_header"),
                ("memcopy", "memcpy"),
            ],
        );
    }

    #[test]
    fn tables() {
        assert_nearest(
            "run totals bus_totals events pc_events cycle_events cycle_stack",
            &[("total", "totals"), ("runs", "run"), ("pcevents", "pc_events"), ("cycle_event", "cycle_events")],
        );
    }
}
