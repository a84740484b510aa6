//! Runs the program that a manifest gives for a language that we don't read.

use std::io;
use std::path::{self, Path};
use std::time::Duration;

use super::process::Process;
use super::recipe::{Command, Recipe};
use crate::front::SourceOptions;
use crate::support::error::{Error, Result};

/// An argument with its placeholders filled in. One with `{define}` or `{include}` is repeated for each of those.
fn fill(argument: &str, single: &[(&str, String)], repeated: &[(&str, Vec<String>)]) -> Vec<String> {
    // In one pass, so that braces in a file's name stay as they are.
    let spell = |extra: Option<(&str, &String)>| {
        let piece = |piece: &str| {
            let mut known = single.iter().map(|(name, value)| (*name, value)).chain(extra);
            known
                .find_map(|(name, value)| Some(format!("{}{value}", piece.strip_suffix(name)?)))
                .unwrap_or_else(|| piece.to_owned())
        };
        argument.split_inclusive('}').map(piece).collect()
    };
    match repeated.iter().find(|(name, _)| argument.contains(name)) {
        Some((name, values)) => values.iter().map(|value| spell(Some((name, value)))).collect(),
        None => vec![spell(None)],
    }
}

/// The SPIR-V that the command makes of a file.
pub fn run(
    command: &Command,
    input: &Path,
    recipe: &Recipe,
    options: &SourceOptions,
    timeout: Option<Duration>,
) -> Result<Vec<u8>> {
    if !command.is_trusted {
        let manifest = command.manifest.display();
        return Err(Error::unsupported(format!(
            "it needs a command, which runs only if you name {manifest} as an input"
        )));
    }
    let program = &command.arguments[0];
    start(command, input, recipe, options, timeout)
        .map_err(|error| Error::invalid(format!("cannot run {program}: {error}")))?
}

fn start(
    command: &Command,
    input: &Path,
    recipe: &Recipe,
    options: &SourceOptions,
    timeout: Option<Duration>,
) -> io::Result<Result<Vec<u8>>> {
    let program = &command.arguments[0];
    let process = Process::new(program, timeout)?;
    let output = process.file("output.spv")?;
    // An absolute path can't be taken for a flag.
    let absolute = |path: &Path| path::absolute(path).map(|path| path.to_string_lossy().into_owned());
    let single = [
        ("{input}", absolute(input)?),
        ("{output}", absolute(&output)?),
        ("{entry}", recipe.entry.as_deref().unwrap_or("main").to_owned()),
        ("{stage}", recipe.stage.map_or("", |stage| stage.name()).to_owned()),
        ("{variant}", recipe.variant.clone()),
    ];
    let includes = options.include_paths.iter().map(|path| absolute(path)).collect::<io::Result<_>>()?;
    let repeated = [("{define}", options.defines.clone()), ("{include}", includes)];
    let folder = path::absolute(&command.manifest)?.with_file_name("");
    let mut child =
        std::process::Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    child.args(command.arguments[1..].iter().flat_map(|argument| fill(argument, &single, &repeated)));
    if let Err(error) = process.run(child.current_dir(folder))? {
        return Ok(Err(error));
    }
    let has_output = command.arguments.iter().any(|argument| argument.contains("{output}"));
    process.read_output(&if has_output { output } else { process.printed()? })
}
