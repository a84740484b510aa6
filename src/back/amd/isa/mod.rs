//! The GCN and RDNA instruction sets: one opcode table, a physical instruction, and its encoder, decoder and printer.
//!
//! An [`Instruction`] means the same on every generation that has its opcode. Opcodes are spelled as LLVM spells them
//! for gfx1030, and registers are numbered as gfx1030 numbers them. The encoder picks the shortest legal encoding, and
//! answers anything illegal with an internal error.
//!
//! # Operands
//!
//! Operands are in the order of LLVM's assembly. A register tuple is named by its first register; its length follows
//! from the opcode. An absent operand (`off`) is [`Operand::None`]. SCC, exec, m0 and the vcc of `v_div_fmas` are
//! implicit, and the opcode's [`Traits`] name them. All other lane masks are explicit.
//!
//! | Format | Results | Sources | Other fields |
//! |---|---|---|---|
//! | SOP1, SOP2, SOPC | `sdst` | `a, b` | |
//! | SOPK | `sdst` | the register of `s_cmpk`, `s_setreg` | `immediate` |
//! | SOPP | | | `immediate`; see [`Wait`]. The assembler fills in branches |
//! | SMEM | `sdst` | `base, soffset?` | `immediate` in bytes |
//! | VALU | `vdst, carry?` | `a, b, c`; `c` is the mask of `v_cndmask` and the carry in | `modifiers`, `CLAMP` |
//! | `v_cmp` | mask | `a, b` | |
//! | `v_cmpx` | mask before gfx1010, none since | `a, b` | |
//! | `v_fmaak`, `v_fmamk` | `vdst` | `a, b, c` for `a * b + c`; the constant is `c` (ak) or `b` (mk) | |
//! | VINTRP | `vdst` | `i` or `j`; for `v_interp_mov` the constant 0 (P10), 1 (P20) or 2 (P0) | [`Extra::Attribute`] |
//! | LDSDIR, VINTERP | `vdst` | none; `a, b, c` | [`Extra::Attribute`]; `immediate` is `wait_vdst`; `wait_exp` |
//! | DS | `vdst?` | `address, data0?, data1?` | `immediate`; when paired, `offset0 \| offset1 << 8` |
//! | MUBUF, MTBUF load | `vdst` | `vaddr?, descriptor, soffset` | `immediate`, `OFFEN`, `IDXEN`, [`Extra::Format`] |
//! | MUBUF, MTBUF store, atomic | `vdst?` | `data, vaddr?, descriptor, soffset` | |
//! | global, scratch, flat load | `vdst` | `vaddr?, saddr?` | `immediate` |
//! | global, scratch, flat store, atomic | `vdst?` | `vaddr?, data, saddr?` | |
//! | MIMG load, sample | `vdst` | `vaddr, descriptor, sampler?` | [`Extra::Image`], `UNORM`, `A16`, `D16` |
//! | MIMG store, atomic | `vdst?` | `data, vaddr, descriptor` | |
//! | EXP | | `x?, y?, z?, w?`; with `COMPRESSED`, `xy?, zw?` | `immediate` is the target; `DONE`, `VALID_MASK` |
//!
//! - The last source of a `TIED` opcode (`v_fmac`, `v_writelane`, `v_permlane16`, `v_interp_p2`, `s_addk`, `s_cmov`,
//!   `s_bitset`) is its result. It may be left out.
//! - An atomic returns the old value if and only if it has a result; the encoder sets `glc` to match. The result of a
//!   buffer or image atomic is its data register.
//! - Compare-and-swap takes the new value first and the comparand second. `ds_cmpst` alone has them the other way.
//! - A constant is the operand's bits, zero-extended: 16, 32 or 64 of them. See [`is_inline`].
//! - `v_swap_b32` has the results `a, b` and the sources `b, a`.
//! - `v_cndmask_b32` has float sources, because it takes neg and abs.

mod buffer_format;
mod decode;
mod encode;
mod encode_vector;
mod generation;
mod instruction;
mod layout;
mod opcode;
mod operand;
mod pair;
mod print;
mod table;
#[cfg(test)]
pub mod tests;
mod wait;
mod wide;

pub use buffer_format::{BufferFormat, Numeric};
pub use decode::{decode, decode_pair};
pub use encode::encode;
pub use encode_vector::fits_short_form;
pub use generation::{Generation, Limits, Machine, Scratch};
pub use instruction::{
    Counters, Dim, Extra, Flags, Image, Instruction, Modifiers, Omod, Sdwa, Select, Unused, WAITS_FOR_MEMORY, export,
    message,
};
pub use opcode::{Atomic, Format, Traits, Type};
pub use operand::{Operand, Reg, is_inline};
pub use pair::{Half, encode_pair};
pub use table::Opcode;
pub use wait::Wait;
