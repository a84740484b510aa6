//! A worklist for facts that spread from values to their users, along back edges too.

use crate::ir::{Code, Value};

const NONE: u32 = u32::MAX;

/// Who is to be looked at again when a value's fact changes. Each fact changes once, so the time is linear.
#[derive(Default)]
pub struct Dependents {
    /// By value, its latest entry in `users`.
    latest: Vec<u32>,
    /// A user, and the same value's entry before this one.
    users: Vec<(Value, u32)>,
    /// The values that are to be looked at.
    pub stale: Vec<Value>,
}

impl Dependents {
    pub fn reset(&mut self, function: &Code) {
        self.latest.clear();
        self.latest.resize(function.len(), NONE);
        self.users.clear();
        self.stale.clear();
    }

    #[inline]
    pub fn add(&mut self, user: Value, sources: &[Value]) {
        for source in sources {
            let earlier = std::mem::replace(&mut self.latest[source.index()], self.users.len() as u32);
            self.users.push((user, earlier));
        }
    }

    /// Makes the users of a value stale.
    pub fn changed(&mut self, value: Value) {
        let mut entry = self.latest[value.index()];
        while let Some(&(user, earlier)) = self.users.get(entry as usize) {
            self.stale.push(user);
            entry = earlier;
        }
    }
}
