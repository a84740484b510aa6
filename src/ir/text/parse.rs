//! Reads the text form.

use rustc_hash::FxHashMap;

use super::{MAGIC, Syntax, VERSION};
use crate::ir::instruction::Instruction;
use crate::ir::{
    Denormals, Field, Flags, Function, Link, Location, Op, Packed, Properties, Shader, Type, Value, Values, Variable,
    float, validate,
};
use crate::support::error::{Error, Result};

/// Reads and validates a shader.
pub fn parse(text: &str) -> Result<(Shader, Function)> {
    let fault = |line: usize, message: String| Error::invalid(format!("line {line}: {message}"));
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let mut lines = lines.by_ref().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let (first, header) = lines.next().unwrap_or((1, ""));
    if !header.split_whitespace().eq([MAGIC, &VERSION.to_string()]) {
        return Err(fault(first, format!("this is not version {VERSION} of the IR's text form")));
    }

    let mut parser = Parser::default();
    parser.shader.workgroup_size = [1; 3];
    for (number, line) in lines {
        parser.line(line).map_err(|message| fault(number, message))?;
        parser.line_of_value.resize(parser.function.len(), number);
    }
    let Parser { shader, mut function, names, references, line_of_value, .. } = parser;
    for (user, index, name) in references {
        let undefined = || fault(line_of_value[user.index()], format!("{name} is not defined"));
        function.set_operand(user, index, *names.get(name).ok_or_else(undefined)?);
    }
    shader.check_primitives()?;
    validate(&shader, &function).map_err(|(value, message)| fault(line_of_value[value.index()], message))?;
    Ok((shader, function))
}

#[derive(Default)]
struct Parser<'a> {
    shader: Shader,
    function: Function,
    names: FxHashMap<&'a str, Value>,
    /// Each named operand, filled in last because a loop's phis name later values.
    references: Vec<(Value, usize, &'a str)>,
    line_of_value: Vec<usize>,
    open: Vec<Open>,
    /// The depths of the open blocks and loops.
    breakable: Vec<usize>,
    unreachable: bool,
}

struct Open {
    opening: Value,
    latest: Value,
    edges: u32,
}

fn unreadable(word: &str) -> String {
    format!("cannot read `{word}`")
}

/// Gives each `name=value` word to `set`.
fn settings<'a>(
    words: impl Iterator<Item = &'a str>,
    mut set: impl FnMut(&str, &str) -> Option<()>,
) -> Result<(), String> {
    for word in words {
        word.split_once('=').and_then(|(name, text)| set(name, text)).ok_or_else(|| unreadable(word))?;
    }
    Ok(())
}

fn parse_type(text: &str) -> Option<Type> {
    let (bits, lanes) = text.split_once('x').unwrap_or((text, "1"));
    let ty = Type::new(bits.parse().ok()?, lanes.parse().ok()?);
    (matches!(ty.bits, 1 | 8 | 16 | 32 | 64) && (1..=16).contains(&ty.lanes)).then_some(ty)
}

fn parse_constant(text: &str, ty: Type) -> Option<u64> {
    if let Some(digits) = text.strip_prefix("0x") {
        u64::from_str_radix(digits, 16).ok()
    } else if text.contains('.') {
        text.parse().ok().filter(|_| ty.bits >= 16).map(|number| float::encode(number, ty.bits))
    } else if text.starts_with('-') {
        text.parse::<i64>().ok().filter(|number| number >> (ty.bits - 1) == -1).map(|number| number as u64 & ty.mask())
    } else {
        text.parse().ok()
    }
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Result<(), String> {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        match words.next().unwrap_or_default() {
            "shader" => settings(words, |name, text| set_shader(&mut self.shader, name, text)),
            "primitives" => settings(words, |name, text| self.shader.primitives.set(name, text)),
            "file" => {
                self.shader.files.push(serde_json::from_str(&line[4..]).map_err(|_| unreadable(line))?);
                Ok(())
            }
            "variable" => {
                let mut variable = Variable::default();
                settings(words, |name, text| set_variable(&mut variable, name, text))?;
                self.shader.variables.push(variable);
                Ok(())
            }
            result if result.starts_with('%') => {
                let (name, ty) = result.split_once(':').ok_or_else(|| unreadable(result))?;
                let ty = parse_type(ty).filter(|_| words.next() == Some("=")).ok_or_else(|| unreadable(result))?;
                let value = self.instruction(words.next().unwrap_or_default(), ty, words)?;
                self.names.insert(name, value).map_or(Ok(()), |_| Err(format!("{name} is defined twice")))
            }
            op => self.instruction(op, Type::VOID, words).map(drop),
        }
    }

    fn instruction(&mut self, name: &str, ty: Type, words: impl Iterator<Item = &'a str>) -> Result<Value, String> {
        let op = Op::from_name(name).ok_or_else(|| format!("`{name}` is not an op"))?;
        if op.is(Properties::WRAPPED) {
            return Err(format!("`{name}` is the back end's own, and cannot be read"));
        }
        let mut operands = Values::new();
        let mut named = Vec::new();
        let mut flags = Flags::empty();
        let mut immediate = 0;
        let mut location = Location::default();
        let mut link = Link::default();
        let mut crossed = 0;
        for word in words {
            let mut read = || {
                if word.starts_with('%') {
                    named.push((operands.len(), word));
                    operands.push(Value::NONE);
                } else if let Some((name, text)) = word.split_once('=') {
                    match name {
                        "line" => {
                            let (file, line) = text.split_once(':')?;
                            location = Location::new(file.parse().ok()?, line.parse().ok()?);
                        }
                        "hint" => link.hint = Field::parse(text)?,
                        _ => immediate = (Syntax::of(op).set)(immediate, name, text)?,
                    }
                } else if word.contains([':', '@']) {
                    operands.push(self.floating(word)?);
                } else if op == Op::Break {
                    crossed = word.parse().ok()?;
                } else {
                    flags |= if word == "fast" { Flags::FAST_FLOAT } else { Flags::from_name(&word.to_uppercase())? };
                }
                Some(())
            };
            read().ok_or_else(|| unreadable(word))?;
        }
        if op.is(Properties::CONTROL) {
            immediate = self.link(op, link, crossed)?.pack();
        }
        let value =
            self.function.push(Instruction { op, ty, flags: flags.on(op), immediate, operands: &operands }, location);
        self.references.extend(named.into_iter().map(|(index, name)| (value, index, name)));
        Ok(value)
    }

    fn floating(&mut self, word: &str) -> Option<Value> {
        let (op, ty, immediate) = match word.split_once(':') {
            None => (Op::Variable, Type::B32, word.strip_prefix('@')?.parse().ok()?),
            Some(("undef", ty)) => (Op::Undef, parse_type(ty)?, 0),
            Some((number, ty)) => (Op::Const, parse_type(ty)?, parse_constant(number, parse_type(ty)?)?),
        };
        let instruction = Instruction { op, ty, flags: Flags::empty(), immediate, operands: &[] };
        Some(self.function.push(instruction, Location::default()))
    }

    /// Ties the marker that comes next to its construct.
    fn link(&mut self, op: Op, link: Link, crossed: usize) -> Result<Link, String> {
        let marker = self.function.end();
        let function = &mut self.function;
        if matches!(op, Op::If | Op::Block | Op::Loop) {
            self.breakable.extend((op != Op::If).then_some(self.open.len()));
            self.open.push(Open { opening: marker, latest: marker, edges: 0 });
            return Ok(link);
        }
        if op == Op::Break {
            let depth = self.breakable.iter().nth_back(crossed).ok_or("there is no such block or loop to leave")?;
            let left = &mut self.open[*depth];
            left.edges += 1;
            self.unreachable = true;
            return Ok(Link { target: left.opening, edge: left.edges - 1, ..link });
        }
        let mut open = self.open.pop().ok_or("there is nothing to close")?;
        self.breakable.pop_if(|depth| *depth == self.open.len());
        let falls_through = !self.unreachable;
        let latest = Link { target: marker, ..function.link(open.latest) };
        function.set_immediate(open.latest, latest.pack());
        open.edges += u32::from(falls_through && op != Op::EndLoop);
        open.edges += u32::from(op == Op::EndIf && open.latest == open.opening);
        self.unreachable = op != Op::Else && open.edges == 0;
        if op == Op::Else {
            self.open.push(Open { latest: marker, ..open });
            return Ok(Link { falls_through, ..link });
        }
        Ok(Link { target: open.opening, edge: open.edges, falls_through, ..link })
    }
}

fn set_shader(shader: &mut Shader, name: &str, text: &str) -> Option<()> {
    match name {
        "stage" => shader.stage = Field::parse(text)?,
        "form" => shader.form = Field::parse(text)?,
        "flush" => shader.denormals = Denormals(text.parse().ok()?),
        "workgroup" => {
            let sizes: Option<Vec<u32>> = text.split(',').map(|size| size.parse().ok()).collect();
            shader.workgroup_size = sizes?.try_into().ok()?;
        }
        _ => return None,
    }
    Some(())
}

fn set_variable(variable: &mut Variable, name: &str, text: &str) -> Option<()> {
    match name {
        "space" => variable.space = Field::parse(text)?,
        "size" => variable.size = text.parse().ok()?,
        "set" => variable.set = text.parse().ok()?,
        "binding" => variable.binding = text.parse().ok()?,
        "count" => variable.count = text.parse().ok()?,
        "source" => variable.source = text.parse().ok()?,
        "element" => variable.element = Some(parse_type(text)?),
        "data" => {
            let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            variable.data = (0..text.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        }
        _ => return None,
    }
    Some(())
}
