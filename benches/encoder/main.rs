//! Times iced-x86's encoder beside ours, on the same instructions of real x86-64 code. Their bytes must agree.
//!
//! ```sh
//! objcopy -O binary -j .text module.o code.bin
//! cargo run --release --manifest-path benches/encoder/Cargo.toml --example encoder code.bin
//! ```

#![allow(dead_code, reason = "only a part of the included files is used")]

use std::hint::black_box;
use std::time::{Duration, Instant};

use iced_x86::{Decoder, Instruction, OpKind, Register};

#[path = "../../src/back/x86/encode.rs"]
mod encode;
#[path = "../../src/back/x86/isa.rs"]
mod isa;
mod stand_ins;

use encode::{Address, Encoder, Rm};
use isa::{Opcode, Trait};
use stand_ins::*;

// For the path of a derive macro in `encode.rs`.
extern crate self as bevy_ecs;

const ROUNDS: usize = 20;

struct Operands {
    opcode: Opcode,
    register: u8,
    rm: Rm,
}

/// Our form of a move, a `lea` or integer arithmetic between a register and a register or memory.
fn translate(instruction: &Instruction, bytes: &[u8]) -> Option<Operands> {
    let has_rex = bytes[0] & 0xf0 == 0x40;
    let code = bytes[usize::from(has_rex)];
    let is_arithmetic = code < 0x40 && matches!(code & 7, 1 | 3);
    if !is_arithmetic && ![0x85, 0x89, 0x8b, 0x8d].contains(&code) || instruction.is_ip_rel_memory_operand() {
        return None;
    }
    let number =
        |register: Register| if register == Register::None { abi::NO_REGISTER } else { register.number() as u8 };
    let place_of_rm = u32::from(code & 2 != 0 || code == 0x8d);
    let rm = match instruction.op_kind(place_of_rm) {
        OpKind::Register => Rm::Register(number(instruction.op_register(place_of_rm))),
        _ => Rm::Memory(Address {
            base: number(instruction.memory_base()),
            index: number(instruction.memory_index()),
            scale: instruction.memory_index_scale().ilog2() as u8,
            offset: instruction.memory_displacement32() as i32,
            fixup: None,
        }),
    };
    // A displacement that was filled in later is longer than it needs to be.
    if instruction.memory_displ_size() > 1 && i8::try_from(instruction.memory_displacement32() as i32).is_ok() {
        return None;
    }
    let opcode =
        Opcode { prefix: 0, map: 0, code, digit: 0, traits: Trait::empty() }.wide(has_rex && bytes[0] & 8 != 0);
    Some(Operands { opcode, register: number(instruction.op_register(1 - place_of_rm)), rm })
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn main() {
    let code = std::fs::read(std::env::args().nth(1).expect("give a file of code")).unwrap();
    let all = Vec::from_iter(Decoder::new(64, &code, 0));
    let both = |it: &Instruction| Some((*it, translate(it, &code[it.ip() as usize..])?));
    let (instructions, operands): (Vec<_>, Vec<_>) = all.iter().filter_map(both).unzip();

    let mut ours = Encoder::default();
    let mut theirs = iced_x86::Encoder::new(64);
    let mut our_time = Duration::MAX;
    let mut their_time = Duration::MAX;
    for _ in 0..ROUNDS {
        ours.reset(Machine::default());
        our_time =
            our_time.min(time(|| black_box(&operands).iter().for_each(|it| ours.emit(it.opcode, it.register, it.rm))));
        their_time = their_time.min(time(|| black_box(&instructions).iter().for_each(|it| _ = theirs.encode(it, 0))));
        let mut bytes = theirs.take_buffer();
        assert!(bytes == ours.bytes, "the encodings differ");
        bytes.clear();
        theirs.set_buffer(bytes);
    }

    let each = |time: Duration| time.as_nanos() as f64 / instructions.len() as f64;
    println!("{} of {} instructions", instructions.len(), all.len());
    println!(
        "ours {:.1} ns, iced-x86 {:.1} ns: {:.1}x",
        each(our_time),
        each(their_time),
        each(their_time) / each(our_time)
    );
}
