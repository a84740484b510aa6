//! Asks the z3 program whether a rule can be false.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use super::instance::Instance;
use super::rule::Rule;
use super::smt::Goal;
use super::trial::Trial;
use crate::ir::{Denormals, Type, float};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    /// With values that show it, which the compiler's own evaluator has confirmed.
    False(String),
    /// The solver ran out of time, or lacks the theory of an op.
    Open,
}

enum Answer {
    Impossible,
    /// The text of the values that were asked for.
    Model(String),
    Unknown,
}

impl Rule {
    /// Like `check`, on a case for each size that the solver finds. It is for conditions that drawn values don't meet.
    pub fn check_with_solver(&self, seconds: u32) -> io::Result<Result<u64, String>> {
        let mut cases = 0;
        for instance in self.instances() {
            let Answer::Model(model) = instance.ask(&instance.question(Goal::Example), seconds)? else { continue };
            match instance.try_bits(&model) {
                Some(Trial::Differs(text)) => return Ok(Err(text)),
                Some(Trial::Agrees) => cases += 1,
                Some(Trial::Skipped) | None => {}
            }
        }
        Ok(Ok(cases))
    }
}

impl Instance<'_> {
    pub fn prove(&self, seconds: u32) -> io::Result<Verdict> {
        let is_real = self.rule.is_approximate();
        let question = if is_real { self.refutation_over_the_reals() } else { Some(self.question(Goal::Refutation)) };
        let Some(question) = question else { return Ok(Verdict::Open) };
        // A model may rest on an op that the solver was free to make up, or on reals that no float is near.
        let trial = match self.ask(&question, seconds)? {
            Answer::Impossible => return Ok(Verdict::Proved),
            Answer::Unknown => None,
            Answer::Model(model) if is_real => self.try_reals(&model),
            Answer::Model(model) => self.try_bits(&model),
        };
        Ok(if let Some(Trial::Differs(text)) = trial { Verdict::False(text) } else { Verdict::Open })
    }

    fn ask(&self, question: &str, seconds: u32) -> io::Result<Answer> {
        let mut solver = Command::new("z3")
            .args(["-in", &format!("-T:{seconds}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        solver.stdin.take().expect("it is piped").write_all(question.as_bytes())?;
        let answer = String::from_utf8_lossy(&solver.wait_with_output()?.stdout).into_owned();
        let (first, rest) = answer.split_once('\n').unwrap_or((&answer, ""));
        match first.trim_end() {
            "unsat" => Ok(Answer::Impossible),
            "sat" => Ok(Answer::Model(rest.to_owned())),
            "timeout" | "unknown" | "" => Ok(Answer::Unknown),
            other => Err(io::Error::other(format!("z3 answered `{other}` about {}", self.rule.name))),
        }
    }

    /// Tries a model that gives each variable's bits, and then the denormal modes.
    fn try_bits(&self, model: &str) -> Option<Trial> {
        let mut model = model.split(|c: char| c.is_whitespace() || "()".contains(c)).filter_map(|word| {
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
        Some(self.trial(&values, Denormals(flushed)))
    }

    /// Tries the floats nearest to a model's reals, such as `(- 1.414?)`, and their neighbours. Gives a trial that fails.
    fn try_reals(&self, model: &str) -> Option<Trial> {
        let model = model.replace(['(', ')', '?'], "").replace("-\n", "-").replace(' ', "");
        let mut words = model.lines();
        let mut nearest = vec![0; self.rule.nodes.len()];
        for &variable in &self.variables {
            let word = words.next()?;
            nearest[variable] = match self.sizes[variable] {
                1 => u64::from(word == "true"),
                size => float::encode(word.parse().ok()?, size) & Type::scalar(size).mask(),
            };
        }
        let moves = self.variables.iter().flat_map(|&variable| [0, 1, -1, 8, -8].map(|step| (variable, step)));
        let mut trials = moves.map(|(variable, step)| {
            let mut values = nearest.clone();
            values[variable] = values[variable].wrapping_add_signed(step) & Type::scalar(self.sizes[variable]).mask();
            self.trial(&values, Denormals(0))
        });
        trials.find(|trial| matches!(trial, Trial::Differs(_)))
    }
}
