//! Reads one line of a rule file: `name: pattern [if condition, ...] => replacement`.

use std::ops::Range;

use smallvec::SmallVec;

use super::constants::{FUNCTIONS, Function};
use super::rule::Fault;
use super::rule::{Condition, Node, NodeId, PREDICATES, Phase, Predicate, Rule, Size, Term, Traits};
use crate::ir::{Flags, Op, Properties};

/// The most nodes in a rule, which also bounds its depth.
pub const MAX_NODES: usize = 64;

struct Parser<'a> {
    line: &'a str,
    /// The current token, which is empty at the end of the line.
    token: Range<usize>,
    rule: Rule,
    in_pattern: bool,
    depth: usize,
}

/// `None` for a line with no rule on it.
pub fn parse(line: &str, file: &str, number: usize) -> Result<Option<Rule>, Fault> {
    let line = line.trim_end();
    if line.is_empty() || line.trim_start().starts_with('#') {
        return Ok(None);
    }
    let mut parser = Parser { line, token: 0..0, rule: Rule::default(), in_pattern: true, depth: 0 };
    parser.advance();
    parser.whole_rule()?;
    Ok(Some(Rule { place: format!("{file}:{number}"), ..parser.rule }))
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn number(word: &str) -> Option<Term> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    match digits.to_ascii_lowercase().as_str() {
        "true" => Some(Term::Integer(1)),
        "false" => Some(Term::Integer(0)),
        digits if !digits.starts_with(|first: char| first.is_ascii_digit()) => None,
        digits if digits.contains(['.', 'e']) && !digits.starts_with("0x") => word.parse().ok().map(Term::Float),
        digits => digits
            .strip_prefix("0x")
            .map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16))
            .ok()
            .map(|value| Term::Integer(sign * i128::from(value))),
    }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        &self.line[self.token.clone()]
    }

    fn advance(&mut self) -> &'a str {
        let taken = self.peek();
        let rest = self.line[self.token.end..].trim_start();
        let start = self.line.len() - rest.len();
        let word = rest.find(|c: char| c.is_whitespace() || "():,=@#".contains(c)).unwrap_or(rest.len());
        // `#` makes a variable constant, unless a space follows: then it starts a comment.
        let is_end = rest.is_empty() || rest == "#" || rest.starts_with("# ");
        self.token = start
            ..start
                + if is_end {
                    0
                } else if rest.starts_with("=>") {
                    2
                } else {
                    word.max(1)
                };
        taken
    }

    fn accept(&mut self, token: &str) -> bool {
        self.peek().eq_ignore_ascii_case(token) && !self.advance().is_empty()
    }

    fn fault<T>(&self, message: impl Into<String>) -> Result<T, Fault> {
        Err(Fault { span: self.token.clone(), message: message.into() })
    }

    fn expect(&mut self, token: &str) -> Result<(), Fault> {
        if self.accept(token) { Ok(()) } else { self.fault(format!("expected `{token}`")) }
    }

    fn whole_rule(&mut self) -> Result<(), Fault> {
        if !is_name(self.peek()) {
            return self.fault("a rule starts with its name");
        }
        self.rule.name = self.advance().to_owned();
        self.expect(":")?;
        if self.peek() != "(" {
            return self.fault("a pattern starts with an op, in parentheses");
        }
        self.rule.nodes.reserve(12);
        self.rule.pattern = self.expression()?;
        self.in_pattern = false;
        if self.accept("if") {
            self.condition()?;
            while self.accept(",") || self.accept("and") {
                self.condition()?;
            }
        }
        if self.rule.phase == Phase::Lowering && !self.rule.permissions.is_empty() {
            return self.fault("a lowering rule must hold without permissions");
        }
        self.expect("=>")?;
        self.rule.replacement = self.expression()?;
        if self.peek().is_empty() { Ok(()) } else { self.fault("the rule has ended before this") }
    }

    fn condition(&mut self) -> Result<(), Fault> {
        if self.peek() == "(" {
            return self.arguments(Predicate::Holds, &[true]);
        }
        let word = self.peek().to_ascii_uppercase();
        let phases =
            [("EARLY", Phase::Early), ("MAIN", Phase::Main), ("LATE", Phase::Late), ("LOWERING", Phase::Lowering)];
        if let Some(&(_, predicate, constants)) = PREDICATES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(&word))
        {
            self.advance();
            self.expect("(")?;
            self.arguments(predicate, constants)?;
            return self.expect(")");
        } else if let Some(permission) = Flags::from_name(&word).filter(|&flag| Flags::FAST_FLOAT.contains(flag)) {
            self.rule.permissions |= permission;
        } else if let Some(traits) = Traits::from_name(&word) {
            self.rule.traits |= traits;
        } else if let Some(&(_, phase)) = phases.iter().find(|(name, _)| *name == word) {
            self.rule.phase = phase;
        } else {
            return self.fault("this is no predicate, permission, target or phase");
        }
        self.advance();
        Ok(())
    }

    fn arguments(&mut self, predicate: Predicate, must_be_constant: &[bool]) -> Result<(), Fault> {
        let mut arguments = SmallVec::new();
        for (index, &must_be_constant) in must_be_constant.iter().enumerate() {
            if index > 0 {
                self.expect(",")?;
            }
            let id = self.expression()?;
            let node = &self.rule.nodes[id];
            if !node.is_constant && (must_be_constant || !matches!(node.term, Term::Variable(_))) {
                return Err(Fault {
                    span: node.span.clone(),
                    message: "this must be made of constants and `#` variables".to_owned(),
                });
            }
            arguments.push(id);
        }
        self.rule.conditions.push(Condition { predicate, arguments });
        Ok(())
    }

    fn expression(&mut self) -> Result<NodeId, Fault> {
        self.depth += 1;
        if self.depth > MAX_NODES || self.rule.nodes.len() >= MAX_NODES {
            return self.fault(format!("a rule can have at most {MAX_NODES} terms"));
        }
        let start = self.token.start;
        let id = if self.accept("(") { self.call(start) } else { self.atom(start) };
        self.depth -= 1;
        id
    }

    fn size(&mut self, end: &mut usize) -> Result<Option<u8>, Fault> {
        if !self.accept("@") {
            return Ok(None);
        }
        let Ok(bits @ (1 | 8 | 16 | 32 | 64)) = self.peek().parse() else {
            return self.fault("a size is 1, 8, 16, 32 or 64");
        };
        *end = self.token.end;
        self.advance();
        Ok(Some(bits))
    }

    fn push(
        &mut self,
        term: Term,
        operands: SmallVec<[NodeId; 3]>,
        is_constant: bool,
        given_size: Option<u8>,
        span: Range<usize>,
    ) -> NodeId {
        self.rule.nodes.push(Node { term, operands, is_constant, given_size, size: Size::Fixed(0), span });
        self.rule.nodes.len() - 1
    }

    fn call(&mut self, start: usize) -> Result<NodeId, Fault> {
        let name = self.peek().to_ascii_lowercase();
        let function = FUNCTIONS.iter().find(|(other, _)| *other == name && !self.in_pattern);
        let (term, arity) = match (function, Op::from_name(&name).filter(|op| op.is(Properties::ARITHMETIC))) {
            (Some(&(_, function)), _) => (Term::Function(function), 1),
            (_, Some(op)) => (Term::Op(op), op.operand_sizes().len()),
            _ => return self.fault("this is not an arithmetic op"),
        };
        self.advance();
        let size = self.size(&mut 0)?;
        let mut operands = SmallVec::new();
        while !matches!(self.peek(), ")" | "" | "=>") {
            operands.push(self.expression()?);
        }
        let span = start..self.token.end;
        self.expect(")")?;
        let is_constant = term == Term::Function(Function::Width)
            || operands.iter().all(|&operand: &NodeId| self.rule.nodes[operand].is_constant);
        let message = match term {
            _ if operands.len() != arity => format!("`{name}` takes {arity} operands"),
            Term::Function(_) if !is_constant => format!("`{name}` takes constants and `#` variables"),
            _ if is_constant && self.in_pattern => "an op on constants is folded before any rule sees it".to_owned(),
            _ => return Ok(self.push(term, operands, is_constant, size, span)),
        };
        Err(Fault { span, message })
    }

    fn atom(&mut self, start: usize) -> Result<NodeId, Fault> {
        let is_constant = self.accept("#");
        let word = self.peek();
        let mut end = self.token.end;
        let known = self.rule.variables.iter().find(|(name, _)| name == word).map(|&(_, first)| first);
        let term = match (number(word), known) {
            (Some(number), _) => number,
            _ if !is_name(word) => return self.fault("expected a variable, a number or `(`"),
            (_, Some(first)) => Term::Variable(first),
            _ if self.in_pattern => Term::Variable(self.rule.nodes.len()),
            _ => return self.fault("the pattern has no such variable"),
        };
        if is_constant && known.is_some_and(|first| !self.rule.nodes[first].is_constant) {
            return self.fault("`#` goes where a variable first stands");
        }
        self.advance();
        let id = if known.is_none() && matches!(term, Term::Variable(_)) && self.accept("=") {
            let start = self.token.start;
            self.expect("(")?;
            self.call(start)?
        } else {
            let size = self.size(&mut end)?;
            let is_constant = is_constant
                || !matches!(term, Term::Variable(_))
                || known.is_some_and(|first| self.rule.nodes[first].is_constant);
            self.push(term, SmallVec::new(), is_constant, size, start..end)
        };
        if known.is_none() && matches!(term, Term::Variable(_)) {
            self.rule.variables.push((word.to_owned(), id));
        }
        Ok(id)
    }
}
