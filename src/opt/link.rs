//! Fits a stage's inputs and outputs to the other stage of its program, and to its pipeline's formats.

use super::Sweep;
use crate::analysis::Uses;
use crate::ir::{
    Builder, Code, CodeMut, ColorTarget, Encoding, Formats, Layout, Op, Packed, Shader, Slot, Stage, Type, Value,
};
use crate::support::error::Result;

/// What one stage knows about the rest of its pipeline.
#[derive(Clone, Debug, Default)]
pub struct Linkage {
    /// The varyings that the fragment shader reads, if it is known.
    pub read: Option<Vec<Slot>>,
    /// The varyings that the vertex shader makes constant.
    pub constants: Vec<(Slot, u32)>,
    pub formats: Formats,
}

/// Whether a varying is seen by the fragment shader alone.
fn is_private(slot: Slot) -> bool {
    slot.location < Slot::GENERIC
}

/// The constant varyings of an optimized vertex shader.
pub fn constant_outputs(function: &Code) -> Vec<(Slot, u32)> {
    let outputs =
        function.values().filter(|&value| function.op(value) == Op::Output && is_private(function.fields(value)));
    outputs
        .filter_map(|value| Some((function.fields(value), function.constant(function.operand(value, 0))? as u32)))
        .collect()
}

/// The inputs that an optimized fragment shader reads.
pub fn live_inputs(function: &Code) -> Vec<Slot> {
    let liveness = Uses::of(function);
    let is_input = |&value: &Value| {
        liveness.is_live(value) && matches!(function.op(value), Op::Input | Op::Interpolate | Op::Corner)
    };
    function.values().filter(is_input).map(|value| function.fields(value)).collect()
}

fn output(builder: &mut Builder, location: u8, component: u8, data: Value) -> Value {
    builder.emit(Op::Output, Type::VOID, &[data], Slot { location, component }.pack())
}

/// One component of an attribute, from the dwords that hold it.
fn decode(builder: &mut Builder, slot: Slot, layout: Layout) -> Value {
    use Encoding::*;
    let channel = usize::from(if layout.is_bgra && slot.component.is_multiple_of(2) {
        2 - slot.component
    } else {
        slot.component
    });
    let offset = layout.bits[..channel].iter().sum::<u8>();
    let bits = layout.bits[channel];
    if bits == 0 {
        let one = if matches!(layout.encoding, Uint | Sint) { 1 } else { 1f32.to_bits() };
        return builder.u32(if slot.component == 3 { one } else { 0 });
    }
    let is_signed = matches!(layout.encoding, Snorm | Sscaled | Sint);
    let mut field = builder.emit(Op::Input, Type::B32, &[], Slot { component: offset / 32, ..slot }.pack());
    if bits < 32 {
        let [offset, bits] = [offset % 32, bits].map(|count| builder.u32(count.into()));
        field = builder.op(if is_signed { Op::Ibfe } else { Op::Ubfe }, &[field, offset, bits]);
    }
    match layout.encoding {
        Float if bits == 16 => {
            let half = builder.convert(Op::U2u, 16, field);
            builder.convert(Op::F2f, 32, half)
        }
        Uint | Sint | Float => field,
        encoding => {
            let mut number = builder.convert(if is_signed { Op::I2f } else { Op::U2f }, 32, field);
            if matches!(encoding, Unorm | Snorm) {
                let scale = builder.float(Type::B32, 1.0 / f64::from((1u32 << (bits - u8::from(is_signed))) - 1));
                number = builder.op(Op::Fmul, &[number, scale]);
            }
            if encoding == Snorm { builder.op_constant(Op::Fmax, number, (-1f32).to_bits().into()) } else { number }
        }
    }
}

impl Linkage {
    /// Rewrites a function in the scalar form, as the front end has left it.
    pub fn apply(&self, shader: &Shader, code: &mut CodeMut, liveness: &mut Uses, builder: &mut Builder) -> Result<()> {
        let function = &*code.read();
        liveness.compute(function);
        let is_output = |&value: &Value| function.op(value) == Op::Output;
        let last_output = function.values().rfind(is_output);
        // Both colours of dual-source blending would have to be packed alike.
        let has_second_color = function
            .values()
            .filter(is_output)
            .any(|value| function.fields::<Slot>(value).location == Slot::SECOND_COLOR);
        let targets = self.formats.colors.filter(|_| shader.stage == Stage::Fragment && !has_second_color);
        let mut halves = [[Value::NONE; 4]; 8];
        Sweep::default().run(shader, function, liveness, builder, &mut |builder, old, value, operands| {
            let slot: Slot = old.fields(value);
            let replacement = match (old.op(value), shader.stage) {
                (Op::Input, Stage::Vertex) => {
                    let found = self.formats.attributes.iter().find(|&&(location, _)| location == slot.location);
                    found.map(|&(_, layout)| decode(builder, slot, layout))
                }
                (op @ (Op::Input | Op::Interpolate), Stage::Fragment) => {
                    // Interpolation would flush a denormal, and make NaN of an infinity.
                    let is_kept = |bits: u32| op == Op::Input || bits == 0 || f32::from_bits(bits).is_normal();
                    self.constants
                        .iter()
                        .find(|&&(other, bits)| other == slot && is_kept(bits))
                        .map(|&(_, bits)| builder.u32(bits))
                }
                (Op::Output, Stage::Vertex) => {
                    self.read.as_ref().filter(|read| is_private(slot) && !read.contains(&slot)).map(|_| Value::NONE)
                }
                (Op::Output, _) => match targets.as_ref().and_then(|targets| targets.get(usize::from(slot.location))) {
                    Some(ColorTarget { channels, .. }) if channels >> slot.component & 1 == 0 => Some(Value::NONE),
                    Some(ColorTarget { takes_halves: true, .. }) => {
                        halves[usize::from(slot.location)][usize::from(slot.component)] = operands[0];
                        Some(Value::NONE)
                    }
                    _ => None,
                },
                _ => None,
            };
            let new = replacement.unwrap_or_else(|| Sweep::copy(builder, old, value, operands));
            if Some(value) == last_output {
                self.end_outputs(builder, shader.stage, &halves);
            }
            new
        })?;
        builder.finish_into(code);
        Ok(())
    }

    fn end_outputs(&self, builder: &mut Builder, stage: Stage, halves: &[[Value; 4]; 8]) {
        let is_id = |slot: &Slot| slot.location == Slot::PRIMITIVE_ID;
        if stage == Stage::Vertex && self.read.as_ref().is_some_and(|read| !read.iter().any(is_id)) {
            let nothing = builder.undef(Type::B32);
            output(builder, Slot::PRIMITIVE_ID, 0, nothing);
        }
        for (location, channels) in (Slot::HALF_COLORS..).zip(halves) {
            for (component, pair) in (0..).zip(channels.chunks(2)).filter(|(_, pair)| *pair != [Value::NONE; 2]) {
                let pair =
                    [pair[0], pair[1]].map(|channel| if channel == Value::NONE { builder.u32(0) } else { channel });
                let packed = builder.op(Op::PackHalf, &pair);
                output(builder, location, component, packed);
            }
        }
    }
}
