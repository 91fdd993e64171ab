fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    map_large_blocks_apart();
    pmusim::cli::main()
}

/// Left alone, glibc moves ever larger blocks into its heap, which keeps the memory of each table that has been outgrown.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn map_large_blocks_apart() {
    // SAFETY: no other thread exists yet.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20) };
}
