//! `shadermill completions`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::back::Target;

const EXAMPLES: &str = "Examples:
  shadermill completions bash > ~/.local/share/bash-completion/completions/shadermill
  shadermill completions zsh > ~/.zfunc/_shadermill
  shadermill completions fish > ~/.config/fish/completions/shadermill.fish";

/// Print the script that completes commands, flags and targets in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(args: &Args, all: &Command) -> Result<ExitCode> {
    let mut command = offered(all).version(env!("CARGO_PKG_VERSION"));
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "shadermill", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// A copy without what is hidden, which the scripts would offer too, and with the targets' names, which clap does not
/// know since they have a parser of their own.
fn offered(command: &Command) -> Command {
    let interpreter = (command.get_name() == "test").then_some("interp");
    let targets = PossibleValuesParser::new(Target::all().map(Target::name).chain(interpreter));
    let argument = |arg: Arg| if arg.get_long() == Some("target") { arg.value_parser(targets.clone()) } else { arg };
    // clap takes only names that last, and the process ends with the script.
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(command.get_arguments().filter(|arg| !arg.is_hide_set()).cloned().map(argument))
        .subcommands(command.get_subcommands().filter(|each| !each.is_hide_set()).map(offered))
}
