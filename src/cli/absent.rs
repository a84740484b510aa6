//! What stands in for `report`, `diff`, `dashboard` and `query` in a build without them.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

/// Not in this build, which lacks the cargo feature `report`
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _ignored: Vec<OsString>,
}

pub fn run(_: &Args) -> Result<ExitCode> {
    bail!(
        "this build has no `report`, `diff`, `dashboard` or `query`; install again with `cargo install --features report`"
    )
}
