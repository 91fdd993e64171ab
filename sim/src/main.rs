fn main() -> std::process::ExitCode {
    pmusim::cli::main()
}
