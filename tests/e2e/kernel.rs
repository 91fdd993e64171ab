//! Debian's own kernel, booted on the `virt` board.

use pmusim_tests::linux::{FOLDER, QUICK_BOOT, boot_options, image, write_initrd};
use pmusim_tests::{Database, Outcome, Scratch, succeed, workload};
use std::path::PathBuf;
use std::process::Command;

fn compile(scratch: &Scratch, source: &str, name: &str) -> PathBuf {
    let mut gcc = Command::new("aarch64-linux-gnu-gcc");
    gcc.args(["-O2", "-g", "-pthread", "-o"]).arg(scratch.path(name)).arg(workload("kernel").join(source));
    succeed(&mut gcc);
    scratch.path(name)
}

/// Boots a guest whose command must succeed. It may read counters outside the stretch.
fn boot(scratch: &Scratch, options: &str, command: &str) -> (String, Database) {
    let outcome = scratch.run("a.db", image(), &format!("--fast {options} {}", boot_options(command))).expect_status(0);
    assert!(outcome.stdout.contains("init: exit status 0"), "{}", outcome.stdout);
    let database = scratch.open("a.db");
    assert!(database.rows("SELECT * FROM findings WHERE code != 'counter-untimed'").is_empty(), "{}", outcome.stderr);
    (outcome.stdout, database)
}

/// `condition` may use the columns of `pc_events`, and the process's `name`.
fn count(database: &Database, event: &str, condition: &str) -> i64 {
    let from = "FROM pc_events JOIN processes USING (pid)";
    database.value(&format!("SELECT coalesce(sum(count), 0) {from} WHERE event = '{event}' AND {condition}"))
}

/// The counts that `perf stat -x,` printed for an event, in order.
fn perf_counts(console: &str, event: &str) -> Vec<i64> {
    let rows = console.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let rows = rows.filter(|fields| fields.get(2).is_some_and(|name| name.trim_end_matches(":u") == event));
    rows.map(|fields| fields[0].parse().unwrap_or_else(|_| panic!("{console}"))).collect()
}

#[track_caller]
fn assert_near(measured: i64, expected: i64, percent: i64) {
    assert!(expected > 0 && 100 * (measured - expected).abs() <= percent * expected, "{measured} against {expected}");
}

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_shell_on_one_core_takes_piped_commands_and_repeats_exactly() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[]);
    let input = scratch.write("input", "echo $((6 * 7)) on $(nproc)\nexit\n");
    let runs = [(); 2].map(|()| {
        let mut command = scratch.command(&format!("run -o a.db --fast --initrd initrd.cpio --append '{QUICK_BOOT}'"));
        command.arg(image()).stdin(std::fs::File::open(&input).unwrap());
        Outcome::from(command.output().unwrap()).expect_status(0).stdout
    });
    assert!(runs[0].contains("42 on 1") && runs[0].contains("Power down"), "{}", runs[0]);
    assert_eq!(runs[0], runs[1], "the kernel's time stamps show any difference");
}

#[test]
#[ignore = "needs Debian's arm64 packages and the cross compiler"]
fn perf_in_the_guest_agrees_with_the_database() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[&compile(&scratch, "walk.c", "walk")]);
    let command = "nproc; perf stat -x, -e instructions:u,cycles:u,L1-dcache-load-misses:u,branch-misses:u,rE7:u walk";
    let (console, database) = boot(&scratch, "--cores 4 --from process:walk --until process:walk", command);
    assert!(console.lines().any(|line| line.trim() == "4"), "{console}");
    for (alias, event) in [
        ("instructions", "INST_RETIRED"),
        ("cycles", "CPU_CYCLES"),
        ("L1-dcache-load-misses", "L1D_CACHE_REFILL"),
        ("branch-misses", "BR_MIS_PRED"),
        ("rE7", "LD_DEP_STALL"),
    ] {
        assert_near(perf_counts(&console, alias)[0], count(&database, event, "name = 'walk' AND el = 0"), 1);
    }
    assert_eq!(count(&database, "INST_RETIRED", "name IN ('init', 'poweroff')"), 0, "they ran outside the stretch");

    // The program calls rand once for each entry of its table, and the kernel hands it zeroed pages.
    let calls = "SELECT calls FROM function_calls WHERE module = 'libc.so.6' AND function = 'rand'";
    assert_eq!(database.value::<i64>(calls), 1 << 15);
    assert!(count(&database, "INST_RETIRED", "name = 'walk' AND el = 1 AND function = 'clear_page'") > 0);
    let most_missed =
        "SELECT object FROM data_events WHERE event = 'L1D_CACHE_REFILL' GROUP BY 1 ORDER BY sum(count) DESC";
    assert_eq!(database.value::<String>(most_missed), "table");
    // The tick comes every 4 ms, which is 4.8 million cycles.
    let ticks: i64 = database.value("SELECT count(*) FROM interrupts WHERE intid = 27 AND return_cycle > taken_cycle");
    assert!(ticks >= database.value::<i64>("SELECT cycles FROM run") / 4_800_000 - 1, "{ticks}");
}

#[test]
#[ignore = "needs Debian's arm64 packages and the cross compiler"]
fn perf_multiplexes_samples_and_lets_a_program_read_its_counter() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[&compile(&scratch, "walk.c", "walk"), &compile(&scratch, "own_counter.c", "own_counter")]);
    let command = "perf stat -x, -e r08:u,r03:u,r04:u,r06:u,r07:u,r0c:u,r10:u,r12:u,r13:u walk 3000000 && \
        perf record -q -e instructions:u -c 100000 -o /tmp/data walk && perf script -i /tmp/data -F ip,sym | grep -c walk && \
        sysctl -q kernel.perf_user_access=1 && own_counter";
    let (console, database) = boot(&scratch, "--from process:walk --until process:walk", command);
    // Nine events share six counters, so perf scales each from part of the time.
    assert!(console.lines().any(|line| line.contains("r08") && !line.contains(",100.00")), "{console}");
    assert_near(perf_counts(&console, "r08")[0], count(&database, "INST_RETIRED", "name = 'walk' AND el = 0"), 15);
    // The second walk takes a third of the first one's steps.
    let samples = console.lines().find_map(|line| line.trim().parse().ok()).unwrap_or_else(|| panic!("{console}"));
    assert_near(samples, count(&database, "INST_RETIRED", "function = 'walk'") / 3 / 100_000, 3);
    assert!(console.contains("instructions: 2001"), "{console}");
}

#[test]
#[ignore = "needs Debian's arm64 packages and the cross compiler"]
fn programs_that_run_together_get_their_own_counts_and_false_sharing_shows() {
    let scratch = Scratch::default();
    let programs = [("walk.c", "short"), ("walk.c", "long"), ("sharing.c", "shared"), ("sharing.c", "padded")];
    let programs = programs.map(|(source, name)| compile(&scratch, source, name));
    write_initrd(&scratch, &programs.each_ref().map(PathBuf::as_path));
    let command = "sleep 0; taskset 1 short 300000 & taskset 1 long 600000; wait; shared; padded padded";
    let (_, database) = boot(&scratch, "--cores 4 --from process:sleep --until process:padded", command);

    // Each step of the walk loads once from the table and tests it, whoever else has the core.
    let branches = |name: &str| count(&database, "BR_COND", &format!("name = '{name}' AND function = 'walk'"));
    assert_eq!(branches("long") - branches("short"), 2 * 300_000);
    let starts_and_ends = "SELECT max(first) < min(last) FROM (SELECT min(start_cycle) first, max(end_cycle) last \
        FROM samples JOIN processes USING (pid) WHERE name IN ('short', 'long') AND el = 0 GROUP BY pid)";
    assert!(database.value::<bool>(starts_and_ends));

    let counting =
        |name: &str, event: &str| count(&database, event, &format!("name = '{name}' AND function = 'count'"));
    assert_eq!(counting("shared", "INST_RETIRED"), counting("padded", "INST_RETIRED"));
    let [shared, padded] = ["shared", "padded"].map(|name| (counting(name, "EXT_SNOOP"), counting(name, "CPU_CYCLES")));
    assert!(shared.0 > 10_000 && padded.0 < 100 && 10 * shared.1 > 11 * padded.1, "{shared:?} against {padded:?}");
}

#[test]
#[ignore = "needs Debian's arm64 packages and the cross compiler"]
fn a_restore_while_threads_run_changes_no_count() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[&compile(&scratch, "sharing.c", "sharing")]);
    let (console, whole) = boot(&scratch, "--cores 4 --from process:sharing", "sharing");
    let options =
        format!("--fast --cores 4 --from process:sharing --until count --save saved {}", boot_options("sharing"));
    let first = scratch.run("first.db", image(), &options).expect_status(0);
    let second = scratch.pmusim("run --restore saved -o second.db").expect_status(0);
    assert_eq!(first.stdout + &second.stdout, console);
    let restored = scratch.open("second.db");
    whole.assert_sum_of(&[&scratch.open("first.db"), &restored]);
    restored.assert_consistent();
    let cycles = |database| count(database, "CPU_CYCLES", "name = 'sharing' AND function = 'count'");
    assert!(cycles(&restored) > 0 && cycles(&restored) == cycles(&whole));
}

/// Single steps would take too long over the boot, so they start from a checkpoint.
#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_kernel_shows_the_same_views_in_every_way() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[]);
    let boot = |name: &str, way: &str| {
        let options = format!("--fast --cores 4 --from run_init_process --until exec:init {}", boot_options("true"));
        scratch.record(name, image(), &format!("{way} {options}"))
    };
    // Compiled code does not warm on the way to a checkpoint, so only the interpreted run saves one.
    boot("compiled.db", "--debug-eager-jit").assert_same_counts(&boot("interpreted.db", "--debug-no-jit --save saved"));

    let (_, rest) = scratch.run_in_every_way("--restore saved --max-instructions 200k");
    assert_eq!(rest.value::<i64>("SELECT count(DISTINCT el) FROM pc_events"), 2);
    scratch.run_in_every_way("--restore saved --trace --max-instructions 5k");
}

#[test]
#[ignore = "needs Debian's arm64 packages and qemu-system-arm"]
fn symbols_follow_a_kernel_that_qemus_tree_moves_and_a_module_that_it_loads() {
    let scratch = Scratch::default();
    let mut qemu = Command::new("qemu-system-aarch64");
    let dump = "-M virt,gic-version=2,dumpdtb=qemu.dtb -cpu cortex-a53 -m 256 -nic none -display none";
    succeed(qemu.args(dump.split(' ')).current_dir(scratch.path("")));
    let modules = succeed(Command::new("find").arg(FOLDER.join("debian")).args(["-name", "dummy.ko"]));
    write_initrd(&scratch, &[modules.lines().max().unwrap().as_ref()]);
    let command = "dmesg | grep -e KASLR -e KPTI; insmod /dummy.ko";
    let (console, database) = boot(&scratch, "--dtb qemu.dtb --from process:insmod --until process:insmod", command);
    assert!(console.contains("KASLR enabled") && console.contains("KPTI"), "{console}");
    for (module, function) in [("Image", "load_module"), ("dummy.ko", "dummy_setup")] {
        let calls = format!("SELECT calls FROM function_calls WHERE module = '{module}' AND function = '{function}'");
        assert_eq!(database.value::<i64>(&calls), 1);
    }
}

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn idle_cores_power_down_and_come_back_on_a_zynq() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[]);
    let options = "--board zynqmp --set memory.ram.size=256MiB --set idle_states.off={} --from process:sleep --until process:sleep";
    let command = "cd /sys/devices/system/cpu; echo 0 > cpu3/online && echo 1 > cpu3/online && sleep 1";
    let (_, database) = boot(&scratch, options, command);
    let off: i64 = database.value("SELECT sum(cycles) FROM cycle_stack WHERE cause = 'off'");
    assert_near(off, 4 * 1_200_000_000, 5);
}

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_gicv3_carries_the_timer_the_pmus_overflows_and_signals_between_cores() {
    let scratch = Scratch::default();
    write_initrd(&scratch, &[]);
    let command = "perf record -q -e instructions -c 50000 -o /tmp/data taskset 8 true; cat /proc/interrupts";
    let (console, _) = boot(&scratch, "--cores 4 --set devices.gic.type=gicv3 --set entry.el=2", command);
    let on_last_core = |name: &str| {
        let row = console.lines().find(|line| line.contains(name)).unwrap_or_else(|| panic!("{console}"));
        row.split_whitespace().nth(4).unwrap().parse::<u64>().unwrap()
    };
    assert!(["GICv3  30", "GICv3  23", "Function call"].map(on_last_core).iter().all(|taken| *taken > 0), "{console}");
}

#[test]
#[ignore = "needs Debian's arm64 packages"]
fn a_panic_ends_the_run() {
    let outcome = Scratch::default().run("a.db", image(), &format!("--fast --append '{QUICK_BOOT}'"));
    outcome.expect_status(123).expect_stderr(&["panicked", "--initrd"]);
}
