//! The arguments that say how to compile.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::back::Target;
use crate::back::x86::Cpu;
use crate::pipeline::{Extensions, Options, Schedule};
use crate::rules::{LIBRARY, RuleSet};

/// What the program's crate has added to the pipeline.
pub static EXTENSIONS: OnceLock<Extensions> = OnceLock::new();

pub fn extensions() -> Extensions {
    EXTENSIONS.get().cloned().unwrap_or_default()
}

#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Code generation")]
pub struct CompilerArgs {
    /// -O0 turns the optimizer off
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=1))]
    optimize: u8,
    /// Give a specialization constant a value: 0=64, 1=0.5 or 2=true
    #[arg(long, value_name = "ID=VALUE", value_parser = parse_specialization)]
    specialize: Vec<(u32, String)>,
    /// Add the algebraic rules in a file, ahead of the built-in ones
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Leave a pass or a rule out
    #[arg(long, value_name = "PASS_OR_RULE", value_delimiter = ',')]
    disable: Vec<String>,
    /// Keep every floating-point result as the source computes it
    #[arg(long)]
    exact_float: bool,
    /// Optimize the vertex and fragment shader of a program together, and use a pipeline's recorded formats
    #[arg(long)]
    link: bool,
    /// Drop names, lines and source text from SPIR-V
    #[arg(long)]
    strip: bool,
    /// Lanes in a wave [default: 64, but from gfx1010 on 32 for compute workgroups of at most 32]
    #[arg(long, value_name = "LANES", value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|text| text.parse::<u8>()))]
    wave: Option<u8>,
    /// The instructions that x86 code may use
    #[arg(long, value_name = "LEVEL", value_enum, default_value_t)]
    cpu: Cpu,
    /// Check the IR after every pass, and name the pass that breaks it
    #[arg(long)]
    validate: bool,
    /// Give a unit that takes longer than this for one target a `limit` row
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<f64>,
}

impl CompilerArgs {
    pub fn options(&self, targets: &[Target]) -> Result<Options> {
        let lacks_wave32 = |target: &&Target| matches!(target, Target::Amd(generation) | Target::Radv(generation) if !generation.limits().wave32);
        if let Some(target) = targets.iter().find(lacks_wave32).filter(|_| self.wave == Some(32)) {
            bail!("--wave 32: {} has only waves of 64 lanes; those of 32 exist from gfx1010 on", target.name());
        }
        if self.link && targets.contains(&Target::Spirv) {
            bail!("--link is for the AMD targets: SPIR-V keeps its interface");
        }
        if let Some(target) = targets.iter().find(|target| target.is_driver() && self.link) {
            bail!("--link is for our own AMD targets: {} is given each stage alone", target.name());
        }
        let options = Options {
            unoptimized: self.optimize == 0,
            exact_float: self.exact_float,
            strip: self.strip,
            link: self.link,
            validate: self.validate,
            specialization: self.specialize.clone(),
            extensions: extensions(),
            disabled: self.disable.clone(),
            rules: (!self.rules.is_empty()).then(|| read_rules(&self.rules, LIBRARY).map(Arc::new)).transpose()?,
            wave_size: self.wave,
            cpu: self.cpu,
            timeout: self.timeout.map(Duration::from_secs_f64),
            ..Options::default()
        };
        if !options.disabled.is_empty() {
            check_disabled(&options)?;
        }
        Ok(options)
    }
}

fn check_disabled(options: &Options) -> Result<()> {
    let schedule = Schedule::new(options);
    let optional = schedule.optional_passes();
    for name in &options.disabled {
        if !schedule.has_name(name) {
            bail!("--disable: no rule or pass is named `{name}`; the passes are {}", optional.join(", "));
        } else if schedule.pass_names().contains(&name.as_str()) && !optional.contains(&name.as_str()) {
            bail!("--disable: there is no code without `{name}`; the passes that can go are {}", optional.join(", "));
        }
    }
    Ok(())
}

/// The rules of some files, and then of others that are given as name and text.
pub fn read_rules(paths: &[PathBuf], others: &[(&str, &str)]) -> Result<RuleSet> {
    let read = |path: &PathBuf| {
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((path.display().to_string(), crate::front::glsl::decode(&bytes).to_string()))
    };
    let files: Vec<(String, String)> = paths.iter().map(read).collect::<Result<_>>()?;
    let given = files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    RuleSet::parse(given.chain(others.iter().copied()))
        .map_err(|diagnostic| anyhow!("{}", diagnostic.trim_start_matches("error: ").trim_end()))
}

fn parse_timeout(text: &str) -> Result<f64, &'static str> {
    let is_usable = |&seconds: &f64| seconds > 0.0 && Duration::try_from_secs_f64(seconds).is_ok();
    text.parse().ok().filter(is_usable).ok_or("expected a number of seconds above 0, such as 10 or 0.5")
}

/// The value stays text, because only the shader knows the constant's type.
pub fn parse_specialization(text: &str) -> Result<(u32, String), &'static str> {
    let (id, value) =
        text.split_once('=').filter(|(_, value)| !value.is_empty()).ok_or("expected ID=VALUE, such as 0=64")?;
    Ok((id.trim().parse().map_err(|_| "the ID is the number in constant_id")?, value.trim().to_owned()))
}
