#!/usr/bin/env python3
"""Measures pmusim's speed, memory and database size, beside QEMU's in the same run.

Needs Debian 12 with gcc-aarch64-linux-gnu, qemu-user and time.
"""

import argparse
import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE.parent.parent / "workloads"
CACHE = Path(os.environ.get("PMUSIM_CACHE", Path(tempfile.gettempdir()) / "pmusim-cache"))
ROOT = CACHE / "arm64"
PACKAGES = "libc6 gzip coreutils sqlite3 libsqlite3-0 libreadline8 libtinfo6 zlib1g xz-utils liblzma5 lua5.4"
MODES = {"default": [], "--trace": ["--trace"], "--fast": ["--fast"]}
SHORT_BOOT = (
    "console=ttyAMA0 quiet nokaslr cryptomgr.notests initcall_blacklist=tracer_init_tracefs,trace_eval_init,"
    "cubictcp_register,kfunc_init,bpf_rstat_kfunc_init,bpf_prog_test_run_init,bpf_tcp_ca_kfunc_init,"
    "bpf_key_sig_kfuncs_init -- true"
)
SQL = """
CREATE TABLE sales (id INTEGER PRIMARY KEY, item TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO sales SELECT i, 'item ' || (i * 7919 % 1009), i % 97 * 1.25 FROM n;
CREATE INDEX by_item ON sales (item);
SELECT item, sum(price) FROM sales GROUP BY item ORDER BY 2 DESC, 1 LIMIT 3;
SELECT count(*) FROM sales a JOIN sales b ON b.id = a.id * 31 % {rows} WHERE a.item LIKE '%1%';
"""
LUA = """
local function tree(depth) return depth == 0 and {{}} or {{tree(depth - 1), tree(depth - 1)}} end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local total = 0
for round = 1, {rounds} do
  local words = {{}}
  for i = 1, 200 do words[i] = tostring(i * round * 7919 % 1009) end
  table.sort(words)
  for i = 1, 3000 do total = total + i % 7 * round // 3 end
  total = total + size(tree(8)) + #table.concat(words)
end
print(total)
"""
Words = list[str | Path]


@dataclass
class Measurement:
    seconds: float
    megabytes: float
    output: bytes
    instructions: int

    @property
    def rate(self) -> float:
        """Millions of instructions a second."""
        return self.instructions / self.seconds / 1e6


@dataclass
class Bench:
    pmusim: Path
    folder: Path
    scale: float
    repeats: int
    only: list[str]
    totals: dict[str, dict[str, int]]

    @property
    def database(self) -> Path:
        return self.folder / "run.db"

    def measure(self, command: Words, repeats: int | None = None) -> Measurement:
        """The quickest of several runs."""
        return min((self.measure_once(command) for _ in range(repeats or self.repeats)), key=lambda run: run.seconds)

    def measure_once(self, command: Words) -> Measurement:
        self.database.unlink(missing_ok=True)
        start = time.perf_counter()
        # A child of this process would inherit its peak memory; a child of GNU time starts small.
        done = subprocess.run(
            ["time", "--format=%M", *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=self.folder,
            env={"PATH": os.defpath},
            check=False,
        )
        seconds, summary = time.perf_counter() - start, done.stderr.decode(errors="replace")
        if done.returncode not in (0, 124):
            sys.exit(f"{command} exited with {done.returncode}: {summary}")
        count = re.search(r"to run ([\d,]+) instructions", summary)
        instructions = int(count[1].replace(",", "")) if count else 0
        return Measurement(seconds, int(summary.split()[-1]) / 1024, done.stdout, instructions)

    def simulate(self, *arguments: str | Path, repeats: int | None = None) -> Measurement:
        return self.measure([self.pmusim, "run", "-o", self.database, *arguments], repeats)

    def keep_totals(self, name: str) -> None:
        with closing(sqlite3.connect(self.database)) as database:
            self.totals[name] = dict(database.execute("SELECT event, sum(count) FROM totals GROUP BY event"))

    def text_file(self, name: str, size: int) -> str:
        """Lines of made-up words, some much commoner than others, as in prose."""
        chance = random.Random(name)
        words = ["".join(chance.choices("eeettaaooiinnshrdlcumwfgypbvk", k=chance.randint(2, 9))) for _ in range(5000)]
        chosen = chance.choices(words, [1 / rank for rank in range(1, 5001)], k=int(size * self.scale) // 6)
        lines = (" ".join(chosen[start : start + 8]) for start in range(0, len(chosen), 8))
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return name

    def compile(self, name: str) -> Path:
        flags = ["-O2", "-mcpu=cortex-a53", "-Wall", "-Wextra", "-Werror", "-static"]
        subprocess.run(
            ["aarch64-linux-gnu-gcc", *flags, HERE / f"{name}.c", "-o", self.folder / name, "-lm"], check=True
        )
        return Path(name)

    def programs(self) -> dict[str, Words]:
        subprocess.run([WORKLOADS / "arm64-packages", ROOT, *PACKAGES.split()], check=True)
        tools, scale = ROOT / "usr/bin", self.scale
        all_programs: dict[str, Callable[[], Words]] = {
            "gzip": lambda: [ROOT / "bin/gzip", "-nc", self.text_file("gzip.txt", 800_000)],
            "sort": lambda: [tools / "sort", "--parallel=1", self.text_file("sort.txt", 4_000_000)],
            "sha256sum": lambda: [tools / "sha256sum", self.text_file("sha.txt", 4_000_000)],
            "sqlite3": lambda: [tools / "sqlite3", ":memory:", SQL.format(rows=int(10_000 * scale))],
            "lua5.4": lambda: [tools / "lua5.4", "-e", LUA.format(rounds=int(60 * scale))],
            "xz": lambda: [tools / "xz", "-T1", "-c", self.text_file("xz.txt", 120_000)],
            "floating": lambda: [self.compile("floating"), str(int(6_000 * scale))],
            "neon": lambda: [self.compile("neon"), str(int(1_600 * scale))],
        }
        return {name: make() for name, make in all_programs.items() if not self.only or name in self.only}


def print_row(*cells: object) -> None:
    print("| " + " | ".join(f"{cell!s:>12}" for cell in cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---:"] * len(cells))


def programs(bench: Bench) -> None:
    """Ordinary Linux programs against qemu-aarch64: seconds, the ratio to QEMU's, and peak memory."""
    print_heading("program", "M instr.", "QEMU", *MODES, "trace B/instr.")
    ratios: dict[str, list[float]] = {mode: [] for mode in MODES}
    rates: dict[str, list[float]] = {mode: [] for mode in MODES}
    densities = []
    for name, (program, *arguments) in bench.programs().items():
        qemu = bench.measure(["qemu-aarch64", "-cpu", "cortex-a53", "-L", ROOT, program, *arguments], 3 * bench.repeats)
        cells = []
        for mode, options in MODES.items():
            run = bench.simulate(*options, "--sysroot", ROOT, program, "--", *arguments)
            if run.output != qemu.output:
                sys.exit(f"{name} prints something else than under QEMU")
            if mode == "--trace":
                densities.append(bench.database.stat().st_size / run.instructions)
                bench.keep_totals(name)
            ratios[mode].append(run.seconds / qemu.seconds)
            rates[mode].append(run.rate)
            cells.append(f"{run.seconds:.2f} s, {ratios[mode][-1]:.1f}x, {run.megabytes:.0f} MB")
        print_row(
            name,
            run.instructions // 10**6,
            f"{qemu.seconds:.2f} s, {qemu.megabytes:.0f} MB",
            *cells,
            f"{densities[-1]:.2f}",
        )
    mean = statistics.geometric_mean
    means = (f"{mean(ratios[mode]):.1f}x, {mean(rates[mode]):.0f} M/s" for mode in MODES)
    print_row("mean", "", "", *means, f"{statistics.mean(densities):.2f}")


def workloads(bench: Bench) -> None:
    """The bare-metal workloads: millions of instructions a second, and peak memory when ten times longer."""
    print_heading("workload", "default M/s", "--trace M/s", "trace B/instr.", "MB", "MB at 10x")
    for path in [WORKLOADS / "bare_metal.elf", *sorted(WORKLOADS.glob("bench/*.elf"))]:
        if bench.only and path.stem not in bench.only:
            continue
        length = max(1, int(15 * bench.scale))
        plain, traced = (bench.simulate(*MODES[mode], path, "--", str(length)) for mode in ("default", "--trace"))
        density = bench.database.stat().st_size / traced.instructions
        bench.keep_totals(path.stem)
        scales = path.parent.name == "bench"
        longer = f"{bench.simulate('--trace', path, '--', str(10 * length), repeats=1).megabytes:.0f}" if scales else ""
        print_row(
            path.stem, f"{plain.rate:.0f}", f"{traced.rate:.0f}", f"{density:.2f}", f"{traced.megabytes:.0f}", longer
        )


def scaling(bench: Bench) -> None:
    """A trivial program, four busy cores against one, and a sweep on two of the host's cores against one."""
    print_heading("case", "figure")
    print_row(
        "trivial program", f"{1000 * bench.simulate(WORKLOADS / 'system/stretches.elf', repeats=9).seconds:.0f} ms"
    )
    subprocess.run([WORKLOADS / "arm64-packages", ROOT, "pigz", *PACKAGES.split()], check=True)
    print_row(
        "Debian's true", f"{1000 * bench.simulate('--sysroot', ROOT, ROOT / 'bin/true', repeats=9).seconds:.0f} ms"
    )
    pigz: Words = [
        "--sysroot",
        ROOT,
        ROOT / "usr/bin/pigz",
        "--",
        "-p4",
        "-b32",
        "-nc",
        bench.text_file("pigz.txt", 500_000),
    ]
    one, four = (bench.simulate("--cores", cores, *pigz).rate for cores in "14")
    print_row("pigz -p4, 4 cores against 1", f"{four:.0f} and {one:.0f} M/s: {four / one:.0%}")
    sweep = {
        "programs": [str(WORKLOADS / "bare_metal.elf")],
        "vary": {"l1d.size": ["16k", "32k"], "l2.size": ["256k", "1M"]},
    }
    (bench.folder / "sweep.yaml").write_text(json.dumps(sweep))
    alone, paired = (bench.measure([bench.pmusim, "sweep", "sweep.yaml", "-j", jobs]).seconds for jobs in "12")
    print_row("sweep, -j 2 against -j 1", f"{alone / paired:.2f} times as fast")


def memory(bench: Bench) -> None:
    """Peak memory of an endless Lua program after 1 and 10 billion instructions."""
    subprocess.run([WORKLOADS / "arm64-packages", ROOT, *PACKAGES.split()], check=True)
    print_heading("instructions", "MB")
    for count in (int(1e9 * bench.scale), int(1e10 * bench.scale)):
        lua: Words = [ROOT / "usr/bin/lua5.4", "--", "-e", LUA.format(rounds=10**9)]
        print_row(
            f"{count:,}",
            f"{bench.simulate('--max-instructions', str(count), '--sysroot', ROOT, *lua, repeats=1).megabytes:.0f}",
        )


def boot(bench: Bench) -> None:
    """Debian's kernel from reset to power-off, with --fast and the shortened arguments."""
    guest = CACHE / "linux"
    if not (guest / "initrd.cpio").exists():
        subprocess.run([WORKLOADS / "make-linux", guest], check=True)
    print_heading("cores", "M instr.", "seconds")
    for cores in "14":
        run = bench.simulate(
            "--fast", "--cores", cores, guest / "Image", "--initrd", guest / "initrd.cpio", "--append", SHORT_BOOT
        )
        print_row(cores, run.instructions // 10**6, f"{run.seconds:.1f}")


def compare_totals(path: Path, totals: dict[str, dict[str, int]]) -> None:
    kept = json.loads(path.read_text()) if path.exists() else {}
    changed = [name for name, counts in totals.items() if kept.setdefault(name, counts) != counts]
    path.write_text(json.dumps(kept, indent=1))
    if changed:
        sys.exit(f"the counts of {', '.join(changed)} differ from those in {path}")


def main() -> None:
    parts = {part.__name__: part for part in (programs, workloads, scaling, memory, boot)}
    listing = "\n".join(f"  {name:10} {part.__doc__}" for name, part in parts.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: programs")
    parser.add_argument("--pmusim", type=Path, help="default: build it with cargo")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the length of every run")
    parser.add_argument("--repeats", type=int, default=1, help="take the quickest of so many runs")
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help="just this program or workload")
    parser.add_argument(
        "--totals", type=Path, metavar="FILE", help="keep the counts here, and fail if they have changed"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(parts)}")
    if not options.pmusim:
        subprocess.run(["cargo", "build", "--release"], cwd=WORKLOADS.parent, check=True)
    pmusim = (options.pmusim or WORKLOADS.parent / "target/release/pmusim").resolve()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(pmusim, Path(folder), options.scale, options.repeats, options.only, {})
        for name in options.parts or ["programs"]:
            parts[name](bench)
    if options.totals:
        compare_totals(options.totals, bench.totals)


if __name__ == "__main__":
    main()
