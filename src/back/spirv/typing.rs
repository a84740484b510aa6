//! Gives the IR's untyped values SPIR-V types, with few bitcasts between them.
//!
//! A backward sweep notes what each value's users want it to be. A forward sweep then settles it:
//! by the op where that decides, else by the operands or the wish. Constants stay open, and are
//! declared in whatever type each user wants.

use super::declarations::Declarations;
use crate::analysis::Uses;
use crate::ir::{Access, Code, Flags, Op, Part, Properties, Shader, Space, Template, Value};

/// A SPIR-V type, given the value's size and lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Bool,
    Unsigned,
    Signed,
    Float,
    /// Any other type, by its id.
    Token(u32),
}

impl Sort {
    pub fn is_integer(self) -> bool {
        matches!(self, Sort::Unsigned | Sort::Signed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wish {
    None,
    Integer,
    Exactly(Sort),
}

#[derive(Default)]
pub struct Typing {
    wishes: Vec<Wish>,
    sorts: Vec<Option<Sort>>,
    /// Of the elements of each private variable and table.
    variables: Vec<Option<Sort>>,
    usual_integer: Option<Sort>,
    integer_sizes: u8,
}

/// The template of an opaque op, or of an access to anything but the IR's own variables.
pub fn template<'a>(shader: &'a Shader, function: &Code, value: Value) -> Option<&'a Template> {
    let index = match function.op(value) {
        Op::Opaque | Op::OpaqueConvergent | Op::OpaqueEffect => function.immediate(value) as usize,
        Op::Load | Op::Store => match function.fields::<Access>(value) {
            Access { space: Space::Private | Space::Constant, .. } => return None,
            access => access.offset as usize,
        },
        _ => return None,
    };
    Some(&shader.carried.templates[index])
}

/// Whether SPIR-V has the op only with an unsigned result.
fn gives_unsigned(op: Op) -> bool {
    matches!(op, Op::Udiv | Op::Umod | Op::U2u | Op::F2u)
}

/// The signedness that a relaxed integer must keep: a driver may cut it short, and then extends it by its type.
fn relaxed_sort(function: &Code, value: Value) -> Option<Sort> {
    let op = function.op(value);
    let flags = function.flags(value);
    let is_integer = op.is(Properties::ARITHMETIC) && !op.is(Properties::FLOAT_RESULT) && function.ty(value).bits > 1;
    if is_integer && flags.contains(Flags::RELAXED_SIGNED) && !gives_unsigned(op) {
        Some(Sort::Signed)
    } else {
        (is_integer && flags.contains(Flags::RELAXED_UNSIGNED)).then_some(Sort::Unsigned)
    }
}

impl Typing {
    /// `None` for a constant, which can have any.
    pub fn sort(&self, value: Value) -> Option<Sort> {
        self.sorts[value.index()]
    }

    pub fn usual_integer(&self) -> Sort {
        self.usual_integer.unwrap_or(Sort::Unsigned)
    }

    /// The value's own sort, or one that suits any value of its size.
    pub fn settled(&self, function: &Code, value: Value) -> Sort {
        self.sort(value).unwrap_or_else(|| self.usual(function.ty(value).bits))
    }

    /// The sort where nothing asks for one. A choice between constant doubles must not need `Int64`.
    fn usual(&self, bits: u8) -> Sort {
        match bits {
            1 => Sort::Bool,
            16 | 64 if self.integer_sizes & bits == 0 => Sort::Float,
            _ => self.usual_integer(),
        }
    }

    /// The sort in which to use a value where any integer will do.
    pub fn integer(&self, value: Value) -> Sort {
        self.sort(value).filter(|sort| sort.is_integer()).unwrap_or(self.usual_integer())
    }

    pub fn element(&self, variable: usize) -> Option<Sort> {
        self.variables[variable]
    }

    pub fn infer(&mut self, shader: &Shader, function: &Code, liveness: &Uses, declarations: &Declarations) {
        self.wishes.clear();
        self.wishes.resize(function.len(), Wish::None);
        self.sorts.clear();
        self.sorts.resize(function.len(), None);
        self.variables.clear();
        self.variables.resize(shader.variables.len(), None);
        self.usual_integer = Some(declarations.usual_integer());
        self.integer_sizes = declarations.integer_sizes;
        for value in function.values().rev().filter(|&value| liveness.is_live(value)) {
            self.pass_wishes(shader, function, declarations, value);
        }
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            self.sorts[value.index()] = match template(shader, function, value) {
                Some(template) => Some(declarations.sort_of(template.ty, function.ty(value))),
                None => self.settle(function, value),
            };
        }
    }

    fn wish(&mut self, value: Value, wish: Wish) {
        let own = &mut self.wishes[value.index()];
        if *own == Wish::None || *own == Wish::Integer && matches!(wish, Wish::Exactly(sort) if sort.is_integer()) {
            *own = wish;
        }
    }

    fn pass_wishes(&mut self, shader: &Shader, function: &Code, declarations: &Declarations, value: Value) {
        let op = function.op(value);
        let mut operands = function.operands(value);
        let own = self.wishes[value.index()];
        if let Some(template) = template(shader, function, value) {
            for part in &template.parts {
                let (taken, wish) = match *part {
                    Part::Word(_) => continue,
                    Part::Value(ty) => (1, Wish::Exactly(declarations.sort_of(ty, function.ty(operands[0])))),
                    Part::Pointer { base, steps, .. } => {
                        self.wish(operands[0], Wish::Exactly(Sort::Token(base)));
                        (1 + usize::from(steps), Wish::Integer)
                    }
                };
                operands[..taken].iter().for_each(|&operand| self.wish(operand, wish));
                operands = &operands[taken..];
            }
            return;
        }
        let wish = match op {
            Op::Phi | Op::Bcsel | Op::Vec | Op::Extract => own,
            Op::Udiv | Op::Umod => Wish::Exactly(Sort::Unsigned),
            Op::Load | Op::Store => return self.wish(operands[1], Wish::Integer),
            _ if op.is(Properties::FLOAT_OPERANDS) => Wish::Exactly(Sort::Float),
            _ => relaxed_sort(function, value).map_or(Wish::Integer, Wish::Exactly),
        };
        operands.iter().for_each(|&operand| self.wish(operand, wish));
    }

    fn settle(&mut self, function: &Code, value: Value) -> Option<Sort> {
        let op = function.op(value);
        let operands = function.operands(value);
        let wished = match self.wishes[value.index()] {
            Wish::Exactly(sort) => Some(sort),
            _ => None,
        };
        let of_operands = |operands: &[Value]| operands.iter().find_map(|&operand| self.sort(operand));
        let sort = match op {
            Op::Const | Op::Undef | Op::Variable => return None,
            Op::Vec => return of_operands(operands),
            Op::Store => {
                let variable = function.immediate(operands[0]) as usize;
                let sort = self.sort(operands[2]);
                self.variables[variable] = self.variables[variable].or(sort);
                return None;
            }
            _ if function.ty(value).bits == 1 => Some(Sort::Bool),
            _ if let Some(sort) = relaxed_sort(function, value) => Some(sort),
            Op::Load => self.variables[function.immediate(operands[0]) as usize].or(wished),
            Op::Bcsel => of_operands(&operands[1..]).or(wished),
            Op::Phi | Op::Extract => {
                let is_float = operands.iter().any(|&operand| function.op(operand).is(Properties::FLOAT_RESULT));
                let relaxed = || operands.iter().find_map(|&operand| relaxed_sort(function, operand));
                of_operands(operands).or(is_float.then_some(Sort::Float)).or_else(relaxed).or(wished)
            }
            _ if op.is(Properties::FLOAT_RESULT) => Some(Sort::Float),
            _ if gives_unsigned(op) => Some(Sort::Unsigned),
            _ => wished.filter(|sort| sort.is_integer()).or(of_operands(operands).filter(|sort| sort.is_integer())),
        }
        .unwrap_or(self.usual(function.ty(value).bits));
        match op {
            Op::Load => self.variables[function.immediate(operands[0]) as usize] = Some(sort),
            // What comes round a loop is still to be settled.
            Op::Phi => operands.iter().for_each(|operand| self.wishes[operand.index()] = Wish::Exactly(sort)),
            _ => {}
        }
        Some(sort)
    }
}
