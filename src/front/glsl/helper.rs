//! The process in which glslang runs: this same program, started with a hidden command.
//!
//! Requests and replies travel over a socket that stands in for the helper's standard input. Its standard output and
//! error lead nowhere, because glslang prints to them, sometimes by the thousand lines.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stage::{self, Reply, Request};
use crate::error::{Error, Result};

/// The argument that makes this program a helper.
pub const COMMAND: &str = "glslang-helper";

/// The largest real shaders take glslang a second or two. Macros that double at each level take it for ever.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Answers requests until the parent hangs up.
pub fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    loop {
        match receive::<Request>(&mut socket) {
            Ok(request) => send(&mut socket, &stage::compile(&request))?,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

/// The parent's end. It starts a process when it needs one, and another when that one has died.
#[derive(Default)]
pub struct Helper {
    process: Option<Process>,
}

impl Helper {
    /// The error is the helper's own. A fault in the shader is inside the reply.
    pub fn compile(&mut self, request: &Request) -> Result<Reply> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start().map_err(|error| Error::internal(format!("cannot start glslang: {error}")))?,
        };
        match send(&mut process.socket, request).and_then(|()| receive(&mut process.socket)) {
            Ok(reply) => {
                self.process = Some(process);
                Ok(reply)
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Err(Error::limit(format!("glslang took more than {} seconds", TIME_LIMIT.as_secs())))
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Err(Error::invalid(format!("cannot pass the shader to glslang: {error}")))
            }
            Err(_) => Err(Error::internal(match process.child.wait() {
                Ok(status) => format!("glslang crashed ({status})"),
                Err(error) => format!("glslang crashed ({error})"),
            })),
        }
    }
}

struct Process {
    child: Child,
    socket: UnixStream,
}

impl Process {
    fn start() -> io::Result<Self> {
        let (socket, other_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIME_LIMIT))?;
        let child = Command::new(std::env::current_exe()?)
            .arg(COMMAND)
            .stdin(OwnedFd::from(other_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, socket })
    }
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
