//! Runs the program that a manifest gives for a language that we don't read. No shell ever sees its arguments.

use std::fs::{self, File};
use std::path::{self, Path};
use std::process::{self, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::recipe::{Command, Recipe};
use crate::front::SPIRV_SIZE_LIMIT;
use crate::front::{SourceOptions, glsl};
use crate::support::error::{Error, Result};
use crate::support::helper::too_slow;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(2);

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
    let scratch = tempfile::tempdir()?;
    let [output, printed, errors] = ["output.spv", "printed", "errors"].map(|name| scratch.path().join(name));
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
    let program = &command.arguments[0];
    let folder = path::absolute(&command.manifest)?.with_file_name("");
    let mut child = process::Command::new(if program.contains('/') { folder.join(program) } else { program.into() })
        .args(command.arguments[1..].iter().flat_map(|argument| fill(argument, &single, &repeated)))
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(File::create(&printed)?)
        .stderr(File::create(&errors)?)
        .spawn()?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if started.elapsed() < TIME_LIMIT.min(timeout.unwrap_or(TIME_LIMIT)) => thread::sleep(POLL),
            None => {
                child.kill().and_then(|()| child.wait())?;
                return Ok(Err(too_slow(program, TIME_LIMIT, timeout)));
            }
        }
    };
    let has_output = command.arguments.iter().any(|argument| argument.contains("{output}"));
    let made = if has_output { &output } else { &printed };
    Ok(match fs::metadata(made) {
        _ if !status.success() => {
            let log = [fs::read(&errors)?, fs::read(&printed)?].join(&b'\n');
            let log = glsl::decode(&log);
            let line = log.lines().find(|line| line.to_lowercase().contains("error")).or(log.trim().lines().next());
            Err(Error::invalid(format!("{program} failed ({status}): {}", line.unwrap_or("it printed nothing").trim())))
        }
        Ok(file) if file.len() > SPIRV_SIZE_LIMIT => {
            Err(Error::limit(format!("{program} made more than {} MiB", SPIRV_SIZE_LIMIT >> 20)))
        }
        Ok(_) => Ok(fs::read(made)?),
        Err(_) => Err(Error::invalid(format!("{program} wrote nothing to {{output}}"))),
    })
}
