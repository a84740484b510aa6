//! The command line: one file per command.

#[cfg(not(feature = "report"))]
mod absent;
mod bench;
mod budgets;
mod compile;
mod completions;
#[cfg(feature = "report")]
mod dashboard;
#[cfg(feature = "report")]
mod diff;
mod drivers;
mod extract;
mod inputs;
mod opt;
mod options;
mod passes_page;
#[cfg(feature = "report")]
mod query;
#[cfg(feature = "report")]
mod report;
mod rules;
mod run_args;
mod show;
mod summary;
mod tally;
mod test;
mod verify;
mod warnings;
mod watch;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[cfg(not(feature = "report"))]
use self::{absent as dashboard, absent as diff, absent as query, absent as report};
use crate::check::vulkan;
use crate::driver;
use crate::front::{glsl, wgsl};
use crate::pipeline::Extensions;
use crate::support::keep_panics_quiet;

const EXIT_CODES: &str = "Exit codes:
  0  success
  1  a unit or a test failed, a rule is false or a gate tripped; the output is still complete
  2  wrong usage, or nothing could be done";

/// A batch optimizing compiler for shader corpora. It needs no GPU and no driver.
#[derive(Parser)]
#[command(name = "shadermill", version, after_help = EXIT_CODES)]
enum Command {
    Compile(compile::Args),
    Show(show::Args),
    Report(report::Args),
    Diff(diff::Args),
    Dashboard(dashboard::Args),
    Query(query::Args),
    Test(test::Args),
    Verify(verify::Args),
    Extract(extract::Args),
    Opt(opt::Args),
    Rules(rules::Args),
    Bench(bench::Args),
    Completions(completions::Args),
    #[command(name = glsl::HELPER_COMMAND, hide = true)]
    Glslang,
    #[command(name = wgsl::HELPER_COMMAND, hide = true)]
    Naga,
    #[command(name = vulkan::HELPER_COMMAND, hide = true)]
    Driver,
    #[command(name = driver::HELPER_COMMAND, hide = true)]
    CompilingDriver,
}

/// Runs the command that the process's arguments name.
pub fn main(extensions: Extensions) -> ExitCode {
    options::EXTENSIONS.set(extensions).expect("a process runs one command");
    // Past `ulimit -f`, a write then fails as on a full disk.
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    keep_panics_quiet();
    crate::support::helper::announce_commands();
    let outcome = match Command::parse() {
        Command::Compile(args) => compile::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Dashboard(args) => dashboard::run(&args),
        Command::Query(args) => query::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Extract(args) => extract::run(&args),
        Command::Opt(args) => opt::run(&args),
        Command::Rules(args) => rules::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Completions(args) => completions::run(&args, &Command::command()),
        Command::Driver => vulkan::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into),
        Command::CompilingDriver => driver::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into),
        Command::Naga => wgsl::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into),
        Command::Glslang => glsl::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into),
    };
    outcome.unwrap_or_else(|error| {
        // The reader has had enough, as `head` does.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
