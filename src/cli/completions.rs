//! `shadermill completions`

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use crate::target::Target;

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

pub fn run(args: &Args) -> Result<ExitCode> {
    let all = super::Command::command();
    // The scripts would offer the hidden commands too.
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned().map(offer_targets);
    let mut command = Command::new("shadermill").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "shadermill", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// Targets have aliases and a parser of their own, so clap does not know their names.
fn offer_targets(command: Command) -> Command {
    let interpreter = (command.get_name() == "test").then_some("interp");
    let names = PossibleValuesParser::new(Target::ALL.iter().map(|(target, _)| target.name()).chain(interpreter));
    command.mut_args(|arg: Arg| if arg.get_long() == Some("target") { arg.value_parser(names.clone()) } else { arg })
}
