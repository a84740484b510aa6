//! A process for code that may crash or hang, such as glslang: this same program, started with a hidden command.
//!
//! Requests and replies travel over a socket that stands in for the helper's standard input. Its standard output and
//! error lead nowhere, because glslang prints to them, sometimes by the thousand lines.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use super::watchdog;

/// Whether this program has the hidden commands. One that only uses the library has not.
static HAS_COMMANDS: AtomicBool = AtomicBool::new(false);

pub fn announce_commands() {
    HAS_COMMANDS.store(true, Ordering::Relaxed);
}

/// Answers requests until the parent hangs up.
pub fn serve<Request: DeserializeOwned, Reply: Serialize>(mut answer: impl FnMut(Request) -> Reply) -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        match receive(&mut socket) {
            Ok(request) => send(&mut socket, &answer(request))?,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// The parent's end. It starts a process when it needs one, and another when that one has died.
pub struct Helper {
    /// What messages call it.
    name: &'static str,
    command: &'static str,
    time_limit: Duration,
    /// The user's, which can only shorten that.
    pub timeout: Option<Duration>,
    variables: Vec<(&'static str, String)>,
    process: Option<Process>,
}

impl Helper {
    pub fn new(name: &'static str, command: &'static str, time_limit: Duration) -> Self {
        Self { name, command, time_limit, timeout: None, variables: Vec::new(), process: None }
    }

    /// Sets a variable in the process's environment.
    pub fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Has a process call `answer`, or calls it here if this program cannot be a helper.
    pub fn ask_or_answer<Request: Serialize, Reply: DeserializeOwned>(
        &mut self,
        request: &Request,
        answer: fn(&Request) -> Reply,
    ) -> Result<Reply> {
        if HAS_COMMANDS.load(Ordering::Relaxed) { self.ask(request) } else { Ok(answer(request)) }
    }

    /// The error is the helper's own. A fault in the shader is inside the reply.
    pub fn ask<Reply: DeserializeOwned>(&mut self, request: &impl Serialize) -> Result<Reply> {
        let name = self.name;
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.start().map_err(|error| Error::internal(format!("cannot start {name}: {error}")))?,
        };
        let limit = self.time_limit.min(self.timeout.unwrap_or(Duration::MAX)).max(Duration::from_micros(1));
        let sent = process.socket.set_read_timeout(Some(limit)).and_then(|()| send(&mut process.socket, request));
        match sent.and_then(|()| receive(&mut process.socket)) {
            Ok(reply) => {
                self.process = Some(process);
                Ok(reply)
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Err(too_slow(name, self.time_limit, self.timeout))
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Err(Error::invalid(format!("cannot pass the shader to {name}: {error}")))
            }
            Err(_) => Err(match process.child.wait() {
                Ok(status) => watchdog::verdict(name, status).unwrap_or_else(|| crashed(name, status)),
                Err(error) => crashed(name, error),
            }),
        }
    }

    fn start(&self) -> io::Result<Process> {
        let (socket, other_end) = UnixStream::pair()?;
        let child = Command::new(std::env::current_exe()?)
            .arg(self.command)
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .stdin(OwnedFd::from(other_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Process { child, socket })
    }
}

fn crashed(name: &str, how: impl std::fmt::Display) -> Error {
    Error::internal(format!("{name} crashed ({how})"))
}

/// The failure of a program that has passed the shorter of its own limit and `--timeout`.
pub fn too_slow(program: &str, limit: Duration, timeout: Option<Duration>) -> Error {
    Error::limit(match timeout.filter(|&timeout| timeout < limit) {
        Some(timeout) => format!("{program} takes longer than the --timeout of {} s", timeout.as_secs_f64()),
        None => format!("{program} took more than {} seconds", limit.as_secs()),
    })
}

struct Process {
    child: Child,
    socket: UnixStream,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only when the child is already gone. Waiting also adds its CPU time to ours.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn send(socket: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
    socket.write_all(&[&body.len().to_le_bytes()[..], &body].concat())
}

fn receive<T: DeserializeOwned>(socket: &mut UnixStream) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let mut body = vec![0; usize::from_le_bytes(length)];
    socket.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}
