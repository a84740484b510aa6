//! How a sweep builds the replacements that a user's pass has asked for.

use super::Copier;
use crate::ir::{Code, Flags, Op, Properties, Value, Values};
use crate::opt::Edits;
use crate::support::error::{Error, Result};

/// Refuses the edits that a sweep would never come to, and so would drop without a word.
pub(super) fn check(code: &Code, edits: &Edits) -> Result<()> {
    let is_out_of_reach =
        |&value: &Value| code.op(value) == Op::Phi || code.op(value).is(Properties::CONTROL | Properties::FLOATING);
    match edits.replaced().filter(is_out_of_reach).min() {
        Some(value) => {
            Err(Error::internal(format!("an edit cannot replace {value:?}, which is `{}`", code.op(value).name())))
        }
        None => Ok(()),
    }
}

impl Copier<'_> {
    pub(super) fn replace(&mut self, old: Value, replacement: Value) -> Result<()> {
        if replacement == Value::NONE {
            return Ok(());
        }
        let edits = self.plan.edits;
        let ty = edits.new_instruction(replacement).map_or_else(|| self.old.ty(replacement), |new| new.ty);
        if ty != self.old.ty(old) {
            return Err(Error::internal(format!("the replacement for {old:?} has another size")));
        }
        let new = self.build(old, replacement)?;
        self.set(old, new);
        Ok(())
    }

    fn build(&mut self, old: Value, part: Value) -> Result<Value> {
        crate::support::work::spend(1);
        let Some(new) = self.plan.edits.new_instruction(part) else { return self.earlier_value(old, part) };
        let operands: Values = new.operands.iter().map(|&operand| self.build(old, operand)).collect::<Result<_>>()?;
        self.builder.imitate(self.old, old);
        // That a sum does not wrap says nothing of the parts of its replacement.
        self.builder.flags -= Flags::NO_UNSIGNED_WRAP;
        Ok(self.builder.emit(new.op, new.ty, &operands, new.immediate))
    }

    fn earlier_value(&mut self, old: Value, part: Value) -> Result<Value> {
        if self.old.op(part).is(Properties::FLOATING) {
            return Ok(self.get(part));
        }
        let copied = self.sweep.map[part];
        if part < old && copied != Value::NONE && self.builder.is_visible(copied) {
            return Ok(copied);
        }
        Err(Error::internal(format!(
            "the replacement for {old:?} uses {part:?}, which is dead or is not visible there"
        )))
    }
}
