//! Runs machine code in a child process: a small C program around the same runtime that users get.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use tempfile::TempDir;

use super::{Engine, MEMORY_BYTES, ModuleProgram, Stop};
use crate::back::x86::{RUNTIME, Width};
use crate::ir::module::{Sort, Trap};
use crate::support::error::{Error, Result};

/// The CPU time that one call may take.
const SECONDS: u32 = 20;

/// The child's program for each width, built when it is first needed.
#[derive(Default)]
pub struct Runners([OnceLock<Result<TempDir>>; 2]);

fn build_runner(width: Width) -> Result<TempDir> {
    let compiler = std::env::var("CC").unwrap_or_else(|_| "cc".to_owned());
    let flag = if width == Width::Bits64 { "-m64" } else { "-m32" };
    let build = || {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("runner.c"), [RUNTIME, include_str!("runner.c")].concat())?;
        let output =
            Command::new(&compiler).args([flag, "-O1", "runner.c", "-o", "runner"]).current_dir(&folder).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let first_error = complaint.lines().find(|line| line.contains("error")).unwrap_or_default();
        if output.status.success() { Ok(folder) } else { Err(io::Error::other(first_error.to_owned())) }
    };
    build().map_err(|error| {
        Error::unsupported(format!("running {} code needs `{compiler} {flag}`: {error}", width.name()))
    })
}

enum Request {
    Instantiate,
    Evaluate,
    ReadMemory,
    Release,
}

pub struct Native {
    child: Child,
    programs: Vec<Arc<ModuleProgram>>,
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn word(mut self, word: usize) -> Self {
        self.0.extend((word as u32).to_le_bytes());
        self
    }

    fn bytes(self, bytes: &[u8]) -> Self {
        let mut message = self.word(bytes.len());
        message.0.extend_from_slice(bytes);
        message
    }

    fn new(request: Request, instance: usize) -> Self {
        Self::default().word(request as usize).word(instance)
    }
}

impl Native {
    pub fn start(runners: &Runners, width: Width) -> Result<Self> {
        let folder = runners.0[width as usize].get_or_init(|| build_runner(width)).as_ref().map_err(Clone::clone)?;
        let mut command = Command::new(folder.path().join("runner"));
        command.args([MEMORY_BYTES.to_string(), SECONDS.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command
            .spawn()
            .map_err(|error| Error::unsupported(format!("cannot run {} code: {error}", width.name())))?;
        Ok(Self { child, programs: Vec::new() })
    }

    fn ask(&mut self, message: Message) -> Result<Vec<u8>, Stop> {
        let mut exchange = || {
            let (input, output) =
                self.child.stdin.as_mut().zip(self.child.stdout.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
            input.write_all(&message.0)?;
            let mut head = [0u32; 2];
            output.read_exact(bytemuck::cast_slice_mut(&mut head))?;
            let mut bytes = vec![0; head[1] as usize];
            output.read_exact(&mut bytes).map(|()| (head[0] as usize, bytes))
        };
        // The statuses are those of `shadermill_status`.
        match exchange() {
            Ok((0, bytes)) => Ok(bytes),
            Ok((status, _)) if let Some(&trap) = Trap::ALL.iter().find(|trap| trap.status() as usize == status) => {
                Err(Stop::Trap(trap))
            }
            Ok((19, _)) => Err(Stop::Exception),
            Ok((12, _)) => Err(Stop::UnknownImport),
            Ok((13, _)) => Err(Stop::IncompatibleImport),
            Ok((14, _)) => Err(Stop::Lacks("more memory")),
            Ok(_) => Err(Stop::Lacks("a processor of the level that --cpu names")),
            Err(_) => Err(Stop::Crash(match self.child.wait() {
                Ok(status) if status.signal() == Some(rustix::process::Signal::XCPU.as_raw()) => {
                    format!("a call took over {SECONDS} s")
                }
                Ok(status) if status.signal() == Some(rustix::process::Signal::ALARM.as_raw()) => {
                    "a call waited for another thread, and there is none".to_owned()
                }
                Ok(status) => status.to_string(),
                Err(error) => error.to_string(),
            })),
        }
    }

    pub fn memory(&mut self, instance: usize) -> Result<Vec<u8>, Stop> {
        self.ask(Message::new(Request::ReadMemory, instance))
    }
}

impl Engine for Native {
    fn instantiate(&mut self, program: &Arc<ModuleProgram>, registry: &[(String, usize)]) -> Result<usize, Stop> {
        let instance = self.programs.len();
        self.programs.push(program.clone());
        let head =
            Message::new(Request::Instantiate, instance).bytes(&program.image.code).bytes(&program.image.descriptor);
        let add = |message: Message, (name, from): &(String, usize)| message.bytes(name.as_bytes()).word(*from);
        self.ask(registry.iter().rev().fold(head.word(registry.len()), add)).map(|_| instance)
    }

    fn evaluate(&mut self, instance: usize, export: usize, arguments: &[u128]) -> Result<Vec<u128>, Stop> {
        let module = &self.programs[instance].module;
        let kinds = match module.exports[export] {
            ref global if global.sort == Sort::Global => vec![module.globals[global.index as usize].kind],
            ref function => module.signature(function.index).results.clone(),
        };
        let message = Message::new(Request::Evaluate, instance).word(export).word(kinds.len());
        let bytes = self.ask(message.bytes(bytemuck::cast_slice(arguments)))?;
        let cells = bytes.as_chunks().0.iter().map(|&cell| u128::from_le_bytes(cell));
        Ok(cells.zip(kinds).map(|(cell, kind)| cell & u128::MAX >> (128 - 8 * kind.ty().bytes())).collect())
    }

    fn release(&mut self, instance: usize) -> Result<(), Stop> {
        self.ask(Message::new(Request::Release, instance)).map(drop)
    }
}

impl Drop for Native {
    /// The child ends when its input does.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
