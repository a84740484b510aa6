//! Asks the z3 program whether a rule can be false.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::check::{Instance, Trial};
use crate::ir::Denormals;

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// With values that show it, which the compiler's own evaluator has confirmed.
    False(String),
    /// The solver ran out of time, or lacks the theory of an op.
    Open,
}

impl Instance<'_> {
    pub fn prove(&self, seconds: u32) -> io::Result<Verdict> {
        let mut solver = Command::new("z3")
            .args(["-in", &format!("-T:{seconds}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        solver.stdin.take().expect("it is piped").write_all(self.refutation().as_bytes())?;
        let answer = String::from_utf8_lossy(&solver.wait_with_output()?.stdout).into_owned();
        match answer.lines().next() {
            Some("unsat") => Ok(Verdict::Proved),
            Some("sat") => Ok(self.confirm(&answer).map_or(Verdict::Open, Verdict::False)),
            Some("timeout" | "unknown") | None => Ok(Verdict::Open),
            Some(other) => Err(io::Error::other(format!("z3 answered `{other}` about {}", self.rule.name))),
        }
    }

    /// A model may rest on an op that the solver was free to make up.
    fn confirm(&self, answer: &str) -> Option<String> {
        let mut model = answer.split(|c: char| c.is_whitespace() || "()".contains(c)).filter_map(|word| {
            match word.split_at_checked(2)? {
                ("#x", digits) => u64::from_str_radix(digits, 16).ok(),
                ("#b", digits) => u64::from_str_radix(digits, 2).ok(),
                _ => word.parse::<bool>().ok().map(u64::from),
            }
        });
        let mut values = vec![0; self.rule.nodes.len()];
        for &variable in &self.variables {
            values[variable] = model.next()?;
        }
        let flushed = [16, 32, 64].into_iter().zip(model).map(|(bits, flushes)| bits * flushes as u8).sum();
        if let Trial::Differs(text) = self.trial(&values, Denormals(flushed)) { Some(text) } else { None }
    }
}
