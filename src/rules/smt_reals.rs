//! States in SMT-LIB that one instance of a rule is false over the real numbers. Every value is a real or a boolean.

use std::fmt::Write;

use super::instance::Instance;
use super::rule::{NodeId, Predicate, Term};
use crate::ir::{Op, float};

/// The exact decimal expansion of a float. `None` unless it is finite.
fn literal(pattern: u64, size: u8) -> Option<String> {
    let number = Some(float::decode(pattern, size)).filter(|number| size >= 16 && number.is_finite())?;
    let digits = format!("{:.1074}", number.abs());
    let magnitude = format!("{}0", digits.trim_end_matches('0'));
    Some(if number < 0.0 { format!("(- {magnitude})") } else { magnitude })
}

fn floor(term: &str) -> String {
    format!("(to_real (to_int {term}))")
}

/// `None` for an op that means nothing for real numbers.
fn operation(op: Op, [a, b, c]: &[String; 3], takes_booleans: bool) -> Option<String> {
    let ceiling = || format!("(- {})", floor(&format!("(- {a})")));
    Some(match op {
        Op::Fadd => format!("(+ {a} {b})"),
        Op::Fsub => format!("(- {a} {b})"),
        Op::Fmul | Op::Fscale => format!("(* {a} {b})"),
        Op::Ffma => format!("(+ (* {a} {b}) {c})"),
        Op::Fdiv => format!("(/ {a} {b})"),
        Op::Frcp => format!("(/ 1.0 {a})"),
        Op::Fneg => format!("(- {a})"),
        Op::Fabs => format!("(ite (< {a} 0.0) (- {a}) {a})"),
        Op::Fmin | Op::Fminimum => format!("(ite (< {a} {b}) {a} {b})"),
        Op::Fmax | Op::Fmaximum => format!("(ite (> {a} {b}) {a} {b})"),
        Op::Fsat => format!("(ite (< {a} 0.0) 0.0 (ite (> {a} 1.0) 1.0 {a}))"),
        Op::Ffloor => floor(a),
        Op::Fceil => ceiling(),
        Op::Ftrunc => format!("(ite (< {a} 0.0) {} {})", ceiling(), floor(a)),
        Op::Ffract => format!("(- {a} {})", floor(a)),
        Op::F2f => a.clone(),
        Op::Feq => format!("(= {a} {b})"),
        Op::Fneu => format!("(distinct {a} {b})"),
        Op::Flt => format!("(< {a} {b})"),
        Op::Fge => format!("(>= {a} {b})"),
        Op::Bcsel => format!("(ite {a} {b} {c})"),
        Op::Iand if takes_booleans => format!("(and {a} {b})"),
        Op::Ior if takes_booleans => format!("(or {a} {b})"),
        Op::Ixor | Op::Ine if takes_booleans => format!("(xor {a} {b})"),
        Op::Ieq if takes_booleans => format!("(= {a} {b})"),
        Op::Inot if takes_booleans => format!("(not {a})"),
        // Functions of which nothing is known but that they are functions.
        Op::Fexp2 | Op::Flog2 | Op::FsinTurns | Op::FcosTurns | Op::FroundEven => format!("({} {a})", op.name()),
        _ => return None,
    })
}

/// `None` if it says nothing about a real number.
fn predicate(predicate: Predicate, a: &str) -> Option<String> {
    match predicate {
        Predicate::Holds => Some(a.to_owned()),
        Predicate::IsNotNegative => Some(format!("(>= {a} 0.0)")),
        Predicate::IsUnit => Some(format!("(<= 0.0 {a} 1.0)")),
        Predicate::IsIntegral => Some(format!("(is_int {a})")),
        _ => None,
    }
}

/// A question that is being written.
struct Question<'a> {
    instance: &'a Instance<'a>,
    text: String,
    /// By node, whether it has been defined.
    is_stated: Vec<bool>,
}

impl Question<'_> {
    fn assert(&mut self, fact: &str) {
        let _ = writeln!(self.text, "(assert {fact})");
    }

    /// Defines a node, unless it or one of its operands has no meaning for real numbers.
    fn define(&mut self, id: NodeId) -> Option<()> {
        let Instance { rule, sizes, .. } = self.instance;
        let node = &rule.nodes[id];
        let size = sizes[id];
        node.operands.iter().all(|&operand| self.is_stated[operand]).then_some(())?;
        let sort = if size == 1 { "Bool" } else { "Real" };
        let operands = [0, 1, 2].map(|index| format!("n{}", node.operands.get(index).unwrap_or(&0)));
        let term = match node.term {
            Term::Variable(first) if first == id => {
                let _ = writeln!(self.text, "(declare-const n{id} {sort})");
                if let Some(most) = literal(float::infinity(size) - 1, size) {
                    self.assert(&format!("(<= (- {most}) n{id} {most})"));
                }
                return Some(());
            }
            Term::Variable(first) => self.is_stated[first].then(|| format!("n{first}"))?,
            Term::Integer(integer) if size == 1 => (integer != 0).to_string(),
            Term::Integer(integer) => literal(integer as u64, size)?,
            Term::Float(number) => literal(float::encode(number, size), size)?,
            Term::Function(_) => return None,
            Term::Op(op @ (Op::Fsqrt | Op::FsqrtExact | Op::Frsq)) => {
                let square = &operands[0];
                let _ = writeln!(self.text, "(declare-const root{id} Real)");
                self.assert(&format!(
                    "(or (< {square} 0.0) (and (>= root{id} 0.0) (= (* root{id} root{id}) {square})))"
                ));
                if op == Op::Frsq { format!("(/ 1.0 root{id})") } else { format!("root{id}") }
            }
            Term::Op(op) => operation(op, &operands, sizes[node.operands[0]] == 1)?,
        };
        let _ = writeln!(self.text, "(define-fun n{id} () {sort} {term})");
        Some(())
    }

    /// That all ops that an expression's result depends on have operands for which they are defined.
    fn is_defined(&self, id: NodeId) -> String {
        let rule = self.instance.rule;
        let node = &rule.nodes[rule.resolve(id)];
        let own = match (node.term, &node.operands[..]) {
            (Term::Op(Op::Bcsel), &[condition, yes, no]) => {
                let [tested, yes, no] = [condition, yes, no].map(|operand| self.is_defined(operand));
                return format!("(and {tested} (ite n{condition} {yes} {no}))");
            }
            (Term::Op(Op::Frcp | Op::Fdiv), [.., divisor]) => format!("(distinct n{divisor} 0.0)"),
            (Term::Op(Op::Fsqrt | Op::FsqrtExact), [operand]) => format!("(>= n{operand} 0.0)"),
            (Term::Op(Op::Frsq | Op::Flog2), [operand]) => format!("(> n{operand} 0.0)"),
            _ => "true".to_owned(),
        };
        node.operands.iter().fold(own, |all, &operand| format!("(and {all} {})", self.is_defined(operand)))
    }

    /// Whether an expression has the same value for floats as for real numbers.
    fn never_rounds(&self, id: NodeId) -> bool {
        let rule = self.instance.rule;
        let node = &rule.nodes[rule.resolve(id)];
        let Term::Op(op) = node.term else { return true };
        let is_exact = matches!(op, Op::Fneg | Op::Fabs | Op::Fmin | Op::Fmax | Op::Ffloor | Op::Fceil | Op::Ftrunc);
        (is_exact || self.instance.sizes[id] == 1) && node.operands.iter().all(|&operand| self.never_rounds(operand))
    }
}

impl Instance<'_> {
    /// Asks for reals where the rule is false. The answer has a line for each variable. `None` if a side has an op that
    /// is not about real numbers.
    pub fn refutation_over_the_reals(&self) -> Option<String> {
        let rule = self.rule;
        let mut text = "(set-option :pp.decimal true)\n(set-option :pp.decimal_precision 350)\n".to_owned();
        for op in [Op::Fexp2, Op::Flog2, Op::FsinTurns, Op::FcosTurns, Op::FroundEven] {
            let _ = writeln!(text, "(declare-fun {} (Real) Real)", op.name());
        }
        let mut question = Question { instance: self, text, is_stated: Vec::new() };
        for id in 0..rule.nodes.len() {
            let is_stated = question.define(id).is_some();
            question.is_stated.push(is_stated);
        }
        if !question.is_stated[rule.pattern] || !question.is_stated[rule.replacement] {
            return None;
        }
        // A condition that is left out only makes the proof harder.
        for condition in &rule.conditions {
            let subject = condition.arguments[0];
            if question.is_stated[subject]
                && question.never_rounds(subject)
                && let Some(fact) = predicate(condition.predicate, &format!("n{subject}"))
            {
                question.assert(&fact);
            }
        }
        let domain = question.is_defined(rule.pattern);
        let defined = question.is_defined(rule.replacement);
        question.assert(&format!("(and {domain} (not (and {defined} (= n{} n{}))))", rule.pattern, rule.replacement));
        let requests: String = self.variables.iter().map(|id| format!("(eval n{id} :completion true)\n")).collect();
        Some(question.text + "(check-sat)\n" + &requests)
    }
}
