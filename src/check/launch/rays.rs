//! A launch of one shader of a ray tracing pipeline, with stand-ins for all that it calls.
//!
//! A stand-in writes what it is given to a log, which is compared as any buffer is, and answers with data that was
//! drawn beforehand. So an answer depends on the invocation and on how many calls that has made, and on nothing else.

use super::Buffer;
use crate::ir::ray::{Callee, handed, word};
use crate::ir::{Shader, Space};

/// The calls of one invocation that the log keeps, and that have answers of their own. Later ones start over.
pub const CALLS: u32 = 8;
/// The shaders in the table of callables.
pub const CALLABLES: u32 = 16;
/// An entry of the log has the number of the call and its callee, the operands, and here the data.
pub const LOGGED_DATA: u32 = 4 * (2 + 12);

#[derive(Clone, Copy, Debug)]
pub struct Invocation {
    pub id: [u32; 3],
    pub words: [u32; word::COUNT],
    /// For each call, whether it is accepted if it is a report.
    pub accepts: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Rays {
    pub size: [u32; 3],
    pub invocations: Vec<Invocation>,
    /// By [`handed`]: the bytes of that variable, and a buffer with those of each invocation.
    pub sizes: [u32; 3],
    pub handed: [Buffer; 3],
    /// These have `CALLS` entries for each invocation.
    pub answers: Buffer,
    pub log: Buffer,
}

/// The bytes of each variable on the stack, by [`handed`].
pub fn handed_sizes(shader: &Shader) -> [u32; 3] {
    let mut sizes = [0; 3];
    for variable in shader.variables.iter().filter(|variable| variable.space == Space::Stack) {
        sizes[variable.binding as usize] = variable.size;
    }
    sizes
}

/// One call of one invocation.
pub struct Exchange {
    /// The address of its entry in the log, and the two dwords that this starts with.
    pub entry: u64,
    pub heading: [u32; 2],
    /// The address of what the callee leaves in the data, if it changes that.
    pub answer: Option<u64>,
    pub is_accepted: bool,
}

impl Rays {
    pub fn place(&self, binding: u32, invocation: usize) -> u64 {
        self.handed[binding as usize].address + invocation as u64 * u64::from(self.sizes[binding as usize])
    }

    pub fn data_size(&self) -> u32 {
        self.sizes[handed::OUTGOING as usize]
    }

    /// `earlier` counts the calls that the invocation has made before.
    pub fn exchange(&self, invocation: usize, earlier: u32, callee: Callee) -> Exchange {
        let index = invocation as u64 * u64::from(CALLS) + u64::from(earlier % CALLS);
        let answer = self.answers.address + index * u64::from(self.data_size());
        Exchange {
            entry: self.log.address + index * u64::from(LOGGED_DATA + self.data_size()),
            heading: [earlier + 1, callee as u32],
            answer: (callee != Callee::Report).then_some(answer),
            is_accepted: self.invocations[invocation].accepts >> (earlier % CALLS) & 1 != 0,
        }
    }

    /// What the buffer at an address is, in the user's words.
    pub fn describe(&self, address: u64, offset: usize) -> Option<String> {
        let entry = (LOGGED_DATA + self.data_size()) as usize;
        let incoming = self.sizes[handed::INCOMING as usize] as usize;
        if address == self.log.address {
            let [invocation, call] = [offset / entry / CALLS as usize, offset / entry % CALLS as usize];
            let part = match offset % entry / 4 {
                0 | 1 => "the callee".to_owned(),
                dword @ 2..14 => format!("operand {}", dword - 2),
                dword => format!("dword {} of the data", dword - 14),
            };
            return Some(format!("{part} in call {call} of invocation {invocation}"));
        }
        let is_incoming = address == self.handed[handed::INCOMING as usize].address;
        is_incoming.then(|| format!("byte {} of the payload of invocation {}", offset % incoming, offset / incoming))
    }
}
