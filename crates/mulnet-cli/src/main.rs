//! The `mulnet` command.

fn main() -> std::process::ExitCode {
    mulnet_cli::run(std::env::args_os()).into()
}
