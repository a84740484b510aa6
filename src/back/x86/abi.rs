//! Registers, the calling convention, and the layout of an instance's context. See `docs/x86.md`.

use super::{Machine, Width};
use crate::ir::module::{Kind, Module, Service};

/// A register: 0 to 15 are the general ones, and 16 to 31 the vector ones.
pub type Physical = u8;
/// A bit for each register.
pub type Mask = u32;

pub const NO_REGISTER: Physical = u8::MAX;
pub const AX: Physical = 0;
pub const CX: Physical = 1;
pub const DX: Physical = 2;
pub const BX: Physical = 3;
pub const SP: Physical = 4;
pub const BP: Physical = 5;
pub const SI: Physical = 6;
pub const DI: Physical = 7;
pub const XMM: Physical = 16;
/// Holds the base of linear memory on x86-64.
pub const MEMORY: Physical = 15;

/// On x86-32, the inaccessible bytes after a memory's reservation. An offset below this needs no check of its own.
pub const GUARD_BYTES: u64 = 16 << 20;
/// The size of a global, of a cell of the exchange, of a pooled constant and of a value passed on the stack.
pub const CELL_BYTES: i32 = 16;

impl Machine {
    #[inline]
    pub fn is_64(self) -> bool {
        self.width == Width::Bits64
    }

    #[inline]
    pub fn pointer_bytes(self) -> i32 {
        if self.is_64() { 8 } else { 4 }
    }

    /// The register that points to the context.
    #[inline]
    pub fn context(self) -> Physical {
        if self.is_64() { 14 } else { BP }
    }

    /// The vector register that is never allocated.
    pub fn scratch(self) -> Physical {
        XMM + if self.is_64() { 15 } else { 7 }
    }

    /// The general registers that can be allocated, then the vector ones. A call may change all of them.
    pub fn allocatable(self) -> [Mask; 2] {
        if self.is_64() { [0x3fef, 0x7fff << XMM] } else { [0xcf, 0x7f << XMM] }
    }

    /// The registers whose low byte can be named.
    #[inline]
    pub fn byte_registers(self) -> Mask {
        if self.is_64() { 0x3fef } else { 0xf }
    }

    /// Whether a value takes two general registers.
    #[inline]
    pub fn is_pair(self, kind: Kind) -> bool {
        !self.is_64() && (kind == Kind::I64 || kind.is_reference())
    }

    /// Where the parameters of a call go, or its results.
    pub fn places(self, kinds: &[Kind]) -> impl Iterator<Item = (Kind, Place)> {
        let mut general: &[Physical] = if self.is_64() { &[DI, SI, DX, CX, 8, 9] } else { &[CX, DX, BX] };
        let mut vectors = XMM..XMM + if self.is_64() { 8 } else { 4 };
        let mut stack = 0;
        kinds.iter().map(move |&kind| {
            let registers = match kind {
                Kind::F32 | Kind::F64 | Kind::V128 => vectors.next().map(|register| [register; 2]),
                _ => general.split_off(..1 + usize::from(self.is_pair(kind))).map(|it| [it[0], it[it.len() - 1]]),
            };
            stack += if registers.is_none() { CELL_BYTES } else { 0 };
            (kind, registers.map_or(Place::Cell(stack - CELL_BYTES), Place::Registers))
        })
    }

    /// The offset of one of the pointers that a structure starts with.
    #[inline]
    pub fn field(self, index: u8) -> i32 {
        i32::from(index) * self.pointer_bytes()
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    /// The low half, and of a pair the high half.
    Registers([Physical; 2]),
    /// By its offset: of a parameter in the callee's exchange, and of a result from the caller's stack pointer. So a
    /// tail call needs no more of the stack than the call that it ends.
    Cell(i32),
}

/// The fields of the runtime's `shadermill_instance` that compiled code reads.
pub mod instance {
    pub const STACK_LIMIT: u8 = 0;
    pub const MEMORY_BASE: u8 = 1;
    pub const MEMORY_RESERVED: u8 = 2;
    pub const SERVE: u8 = 3;
    /// The stack pointer, at the latest service that may have to unwind.
    pub const FRAME: u8 = 4;
    /// Where the cells of the exchange start.
    pub const EXCHANGE: u8 = 8;
}

/// Those of `shadermill_function`, which a reference points to.
pub mod record {
    pub const CODE: u8 = 0;
    pub const INSTANCE: u8 = 1;
    pub const SIGNATURE: u8 = 2;
    pub const FIELDS: u8 = 3;
}

/// Those of `shadermill_table`.
pub mod table {
    pub const ELEMENTS: u8 = 0;
    pub const SIZE: u8 = 1;
}

/// What the runtime does besides the IR's services, numbered after those. `first` is the trap or the float's size.
#[derive(Clone, Copy)]
pub enum Helper {
    Trap = Service::ALL.len() as isize,
    UnsignedQuotient,
    UnsignedRemainder,
    SignedQuotient,
    SignedRemainder,
    FloatRemainder,
    UnsignedToFloat,
    SignedToFloat,
    FloatToUnsigned,
    FloatToSigned,
}

/// Where each list starts in the context. The constants and jump targets come after `end`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub globals: i32,
    pub tables: i32,
    pub signatures: i32,
    pub functions: i32,
    pub end: i32,
}

impl Layout {
    /// The validator's limits keep every offset far below 2 GiB.
    pub fn new(machine: Machine, module: &Module) -> Layout {
        let cells = module.signatures.iter().map(|it| it.parameters.len().max(it.results.len())).fold(3, Ord::max);
        let globals = machine.field(instance::EXCHANGE) + cells as i32 * CELL_BYTES;
        let tables = globals + module.globals.len() as i32 * CELL_BYTES;
        let signatures = tables + module.tables.len() as i32 * machine.pointer_bytes();
        let functions = signatures + module.signatures.len() as i32 * machine.pointer_bytes();
        let end = functions + module.functions.len() as i32 * machine.field(record::FIELDS);
        Layout { globals, tables, signatures, functions, end: (end + CELL_BYTES - 1) & -CELL_BYTES }
    }
}
