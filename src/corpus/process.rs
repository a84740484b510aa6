//! Runs another compiler for a limited time. No shell ever sees its arguments.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crate::front::{SPIRV_SIZE_LIMIT, glsl};
use crate::support::error::{Error, Result};
use crate::support::helper::too_slow;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(2);
/// Of what it prints to each stream.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// One program, with a folder for what it writes.
pub struct Process<'a> {
    name: &'a str,
    scratch: tempfile::TempDir,
    timeout: Option<Duration>,
}

impl<'a> Process<'a> {
    pub fn new(name: &'a str, timeout: Option<Duration>) -> io::Result<Self> {
        Ok(Self { name, scratch: tempfile::tempdir()?, timeout })
    }

    /// An absolute path, which can't be taken for a flag.
    pub fn file(&self, name: &str) -> io::Result<PathBuf> {
        std::path::absolute(self.scratch.path().join(name))
    }

    /// The file that holds what it has printed to stdout.
    pub fn printed(&self) -> io::Result<PathBuf> {
        self.file("printed")
    }

    /// The inner error has the program's first error on its first line, and then all that it has printed.
    pub fn run(&self, command: &mut Command) -> io::Result<Result<()>> {
        let logs = [self.file("errors")?, self.printed()?];
        command.stdin(Stdio::null()).stderr(File::create(&logs[0])?).stdout(File::create(&logs[1])?);
        let mut child = command.spawn()?;
        let started = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() < TIME_LIMIT.min(self.timeout.unwrap_or(TIME_LIMIT)) => thread::sleep(POLL),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    return Ok(Err(too_slow(self.name, TIME_LIMIT, self.timeout)));
                }
            }
        };
        if status.success() {
            return Ok(Ok(()));
        }
        let mut log = Vec::new();
        for path in logs {
            File::open(path)?.take(MAX_LOG_BYTES).read_to_end(&mut log)?;
            log.push(b'\n');
        }
        let log = glsl::decode(&log);
        let log = log.trim();
        let rest = if log.contains('\n') { format!("\n{log}") } else { String::new() };
        Ok(Err(Error::invalid(format!("{} failed ({status}): {}{rest}", self.name, first_error(log)))))
    }

    pub fn read_output(&self, path: &Path) -> io::Result<Result<Vec<u8>>> {
        let name = self.name;
        Ok(match fs::metadata(path) {
            Ok(file) if file.len() > SPIRV_SIZE_LIMIT => {
                Err(Error::limit(format!("{name} made more than {} MiB", SPIRV_SIZE_LIMIT >> 20)))
            }
            Ok(_) => Ok(fs::read(path)?),
            Err(_) => Err(Error::invalid(format!("{name} wrote nothing to {{output}}"))),
        })
    }
}

fn first_error(log: &str) -> String {
    let mut lines = log.lines().skip_while(|line| !line.to_lowercase().contains("error"));
    let Some(error) = lines.next() else { return log.lines().next().unwrap_or("it printed nothing").to_owned() };
    // Slang gives the place on the next line.
    match lines.next().and_then(|line| line.trim().strip_prefix("--> ")) {
        Some(place) => format!("{place}: {}", error.trim()),
        None => error.trim().to_owned(),
    }
}
