//! The arguments that say how to compile.

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::batch::pipeline::Options;

#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Code generation")]
pub struct CompilerArgs {
    /// -O0 turns the optimizer off
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=1))]
    optimize: u8,
    /// Give a specialization constant a value: 0=64, 1=0.5 or 2=true
    #[arg(long, value_name = "ID=VALUE", value_parser = parse_specialization)]
    specialize: Vec<(u32, String)>,
    /// Leave a pass out
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable: Vec<String>,
    /// Keep every floating-point result as the source computes it
    #[arg(long)]
    exact_float: bool,
    /// Lanes in a wave [default: 64, but 32 for compute workgroups of at most 32]
    #[arg(long, value_name = "LANES", value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|text| text.parse::<u8>()))]
    wave: Option<u8>,
    /// Check the IR after every pass, and name the pass that breaks it
    #[arg(long)]
    validate: bool,
}

impl CompilerArgs {
    pub fn options(&self) -> Result<Options> {
        let options = Options {
            unoptimized: self.optimize == 0,
            exact_float: self.exact_float,
            validate: self.validate,
            specialization: self.specialize.clone(),
            disabled: self.disable.clone(),
            wave_size: self.wave,
            ..Options::default()
        };
        if let Some(name) = options.unknown_names().next() {
            bail!("--disable: nothing is named `{name}`; the passes are {}", crate::opt::PASSES.join(", "));
        }
        Ok(options)
    }
}

/// The value stays text, because only the shader knows the constant's type.
fn parse_specialization(text: &str) -> Result<(u32, String), &'static str> {
    let (id, value) =
        text.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or("expected ID=VALUE, such as 0=64")?;
    Ok((id.trim().parse().map_err(|_| "the ID is the number in constant_id")?, value.trim().to_owned()))
}
