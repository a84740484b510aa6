//! The text form, which `docs/ir.md` describes. Printing what was parsed gives the same text.

mod parse;
mod print;

pub use parse::parse;
#[cfg(test)]
pub use print::print;
pub use print::{numbers, print_part};

use super::{Access, Barrier, Binding, ImageAccess, Op, Packed, Reduction, Slot, SystemValue, module};

/// The first word of the text.
pub const MAGIC: &str = "shadermill-ir";
/// The version of the format, which follows it.
const VERSION: u32 = 1;

/// How an op's immediate is written and read, as `name=value` words.
struct Syntax {
    print: fn(u64, &mut String),
    set: fn(u64, &str, &str) -> Option<u64>,
}

impl Syntax {
    fn of(op: Op) -> Syntax {
        match op {
            Op::Load | Op::Store | Op::Atomic => Self::packed::<Access>(),
            Op::Descriptor => Self::packed::<Binding>(),
            Op::Barrier => Self::packed::<Barrier>(),
            Op::Image | Op::ImageWrite => Self::packed::<ImageAccess>(),
            Op::Builtin => Self::packed::<SystemValue>(),
            Op::Input | Op::Interpolate | Op::Corner | Op::Output => Self::packed::<Slot>(),
            Op::Argument => Self::packed::<super::Passed>(),
            Op::Reduce => Self::packed::<Reduction>(),
            Op::CallShader => Self::packed::<super::ray::Call>(),
            Op::MatrixMultiply => Self::packed::<super::matrix::Matrices>(),
            Op::Parameter | Op::Get | Op::Set => Self::packed::<module::Cell>(),
            Op::Trap => Self::packed::<module::Cause>(),
            Op::CallIndirect | Op::TailCallIndirect => Self::packed::<module::Indirect>(),
            Op::Service => Self::packed::<module::Request>(),
            Op::LinearLoad | Op::LinearStore | Op::LinearAtomic => Self::packed::<module::Linear>(),
            Op::Simd => Self::packed::<module::Simd>(),
            _ => Syntax {
                print: |immediate, out| {
                    if immediate != 0 {
                        *out += &format!(" n={immediate}");
                    }
                },
                set: |_, name, text| text.parse().ok().filter(|_| name == "n"),
            },
        }
    }

    fn packed<P: Packed>() -> Syntax {
        Syntax {
            print: |immediate, out| P::unpack(immediate).print(out),
            set: |immediate, name, text| {
                let mut fields = P::unpack(immediate);
                fields.set(name, text).map(|()| fields.pack())
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "\
shadermill-ir 1
shader stage=compute form=scalar workgroup=64,1,1 flush=32
file \"a b.comp\"
variable space=storage binding=1 count=1
variable space=constant size=4 element=32 data=0100ff00
%0:32 = builtin name=local_id line=0:7
%1:32 = descriptor 0:32
loop hint=never
  %2:32 = phi 0:32 %5
  %3:1 = uge %2 %0
  if %3
    break 0
  end_if
  %4:32x2 = load @1 %2 space=constant read_only=true
  %5:32 = iadd %2 1:32 no_unsigned_wrap
end_loop
%6:32 = phi %2
%7:32 = fmul %6 0x3f000000:32 fast
%8:32 = fadd %7 undef:32 no_nan contract
store %1 0:32 %8 offset=16 space=storage
";

    #[test]
    fn round_trips() {
        let (shader, function) = parse(SAMPLE).unwrap();
        assert_eq!(print(&shader, &function), SAMPLE);
    }

    #[test]
    fn reads_a_byte_order_mark_and_carriage_returns() {
        let (shader, function) = parse(&format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n\r\n"))).unwrap();
        assert_eq!(print(&shader, &function), SAMPLE);
    }

    #[test]
    fn names_the_line_of_a_fault() {
        for (from, to, message) in [
            ("fmul %6", "fmul %5", "line 18: fmul: an operand is out of scope"),
            ("phi %2\n", "phi %2 %2\n", "line 17: phi: needs one operand for each edge"),
            ("uge %2 %0", "uge %2 1:16", "line 10: uge: has an operand of the wrong type"),
            ("break 0", "break 1", "line 12: there is no such block or loop to leave"),
            ("ir 1", "ir 2", "line 1: this is not version 1 of the IR's text form"),
        ] {
            assert_eq!(parse(&SAMPLE.replace(from, to)).unwrap_err().message, message);
        }
    }

    #[test]
    fn refuses_fields_that_have_no_meaning() {
        let head = "shadermill-ir 1\nvariable space=sampled_image count=1\n%d:32 = descriptor 0:32\n%a:32 = builtin name=local_id";
        for (good, bad, message) in [
            ("32 = quad_swizzle %a n=255", "32 = quad_swizzle %a n=257", "quad_swizzle: has no such pattern"),
            ("32 = reduce %a cluster=4", "32 = reduce %a cluster=6", "reduce: has no such cluster"),
            ("32 = reduce %a scan=inclusive", "32 = reduce %a scan=inclusive cluster=4", "reduce: has no such cluster"),
            ("32x2 = image %d op=size operands=1", "32x3 = image %d op=size operands=1", "image: has the wrong result"),
        ] {
            parse(&format!("{head}\n%b:{good}")).unwrap();
            assert_eq!(parse(&format!("{head}\n%b:{bad}")).unwrap_err().message, format!("line 5: {message}"));
        }
    }
}
