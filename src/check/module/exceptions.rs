//! The interpreter's exceptions.

use std::sync::Arc;

use super::{Interpreter, Stop};
use crate::ir::module::{Request, Service, Trap};

/// By the instance that defines it, and its index there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Tag {
    pub instance: usize,
    pub index: usize,
}

#[derive(Clone, Default)]
struct Exception {
    tag: Tag,
    payload: Arc<[u128]>,
}

#[derive(Default)]
pub(super) struct Exceptions {
    current: Exception,
    /// A reference is an index here, plus one.
    captured: Vec<Exception>,
}

impl Interpreter {
    /// Does the services from `throw` on, and gives their results.
    pub(super) fn serve_exceptions(
        &mut self,
        instance: usize,
        request: Request,
        operands: Vec<u128>,
    ) -> Result<Vec<u128>, Stop> {
        let Exceptions { current, captured } = &mut self.exceptions;
        let tag = || self.instances[instance].tags[request.first as usize];
        match request.name {
            Service::Throw => *current = Exception { tag: tag(), payload: operands.into() },
            Service::Rethrow => {
                let index = operands[0].checked_sub(1).ok_or(Stop::Trap(Trap::NullException))?;
                current.clone_from(&captured[index as usize]);
            }
            Service::Unwind => return Err(Stop::Exception),
            Service::HasTag => return Ok(vec![(current.tag == tag()).into()]),
            Service::Payload => return Ok(current.payload.to_vec()),
            Service::Capture => {
                captured.push(current.clone());
                return Ok(vec![captured.len() as u128]);
            }
            _ => {}
        }
        if request.second == 1 { Err(Stop::Exception) } else { Ok(Vec::new()) }
    }
}
