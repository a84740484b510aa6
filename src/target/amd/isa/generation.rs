//! The generations, and one table of what differs between them.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx600,
    Gfx700,
    Gfx803,
    Gfx900,
    Gfx1010,
    Gfx1030,
    Gfx1100,
}

/// What a generation can do. Which opcodes it has is in the opcode table.
#[derive(Debug)]
pub struct Limits {
    /// LLVM's name for the processor.
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in an ELF header.
    pub elf_machine: u32,
    /// How many different SGPRs and literals a vector instruction can read. 64-bit shifts always have 1.
    pub constant_bus: u8,
    pub vop3_literal: bool,
    pub sdwa: bool,
    pub dpp: bool,
    pub wave32: bool,
    /// The SGPRs that a program can name, without vcc.
    pub sgprs: u16,
    /// The SGPRs of a SIMD and their unit of allocation. From gfx1010 on they don't limit occupancy.
    pub physical_sgprs: u16,
    pub sgpr_granule: u16,
    /// The VGPRs of a SIMD and their unit of allocation, in wave64. Both double in wave32.
    pub physical_vgprs: u16,
    pub vgpr_granule: u16,
    pub waves_per_simd: u8,
    /// Bytes of LDS for one workgroup.
    pub lds_size: u32,
    /// The largest constant offset of a scalar load, in bytes.
    pub smem_offset: u32,
    /// Whether a scalar load can add both a register and a constant.
    pub smem_register_and_offset: bool,
    /// The constant offsets of global and scratch instructions.
    pub global_offset: RangeInclusive<i32>,
    /// How many separate address registers an image instruction can name.
    pub image_addresses: u8,
    /// The largest value of each counter, which waits for nothing.
    pub no_wait: Wait,
    /// Whether vector stores count in `vscnt` rather than `vmcnt`.
    pub store_counter: bool,
}

/// Turns a row for each field into a `Limits` for each generation.
macro_rules! by_generation {
    ($($field:ident: $a:expr, $b:expr, $c:expr, $d:expr, $e:expr, $f:expr, $g:expr;)*) => {
        [
            Limits { $($field: $a),* }, Limits { $($field: $b),* }, Limits { $($field: $c),* },
            Limits { $($field: $d),* }, Limits { $($field: $e),* }, Limits { $($field: $f),* },
            Limits { $($field: $g),* },
        ]
    };
}

const fn most(vm: u8, lgkm: u8) -> Wait {
    Wait { vm, exp: 7, lgkm }
}

static LIMITS: [Limits; 7] = by_generation! {
    name:            "gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100";
    elf_machine:     0x20,     0x22,     0x2a,     0x2c,     0x33,      0x36,      0x41;
    constant_bus:    1,        1,        1,        1,        2,         2,         2;
    vop3_literal:    false,    false,    false,    false,    true,      true,      true;
    sdwa:            false,    false,    true,     true,     true,      true,      false;
    dpp:             false,    false,    true,     true,     true,      true,      true;
    wave32:          false,    false,    false,    false,    true,      true,      true;
    sgprs:           104,      104,      102,      102,      106,       106,       106;
    physical_sgprs:  512,      512,      800,      800,      2560,      2560,      2560;
    sgpr_granule:    8,        8,        16,       16,       128,       128,       128;
    physical_vgprs:  256,      256,      256,      256,      512,       512,       768;
    vgpr_granule:    4,        4,        4,        4,        4,         8,         12;
    waves_per_simd:  10,       10,       10,       10,       20,        16,        16;
    lds_size:        32768,    65536,    65536,    65536,    65536,     65536,     65536;
    smem_offset:     0x3fc,    0x7fff_fffc, 0xfffff, 0xfffff, 0xfffff,  0xfffff,   0xfffff;
    smem_register_and_offset: false, false, false, true,     true,      true,      true;
    global_offset:   0..=0,    0..=0,    0..=0,    -4096..=4095, -2048..=2047, -2048..=2047, -4096..=4095;
    image_addresses: 1,        1,        1,        1,        5,         13,        5;
    no_wait: most(15, 15), most(15, 15), most(15, 15), most(63, 15), most(63, 63), most(63, 63), most(63, 63);
    store_counter:   false,    false,    false,    false,    true,      true,      true;
};

impl Generation {
    pub const ALL: [Self; 7] =
        [Self::Gfx600, Self::Gfx700, Self::Gfx803, Self::Gfx900, Self::Gfx1010, Self::Gfx1030, Self::Gfx1100];

    #[inline]
    pub fn limits(self) -> &'static Limits {
        &LIMITS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.limits().name
    }
}

/// All that decides what an instruction's bytes mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub generation: Generation,
    /// 32 or 64.
    pub wave_size: u8,
}

impl Machine {
    /// The SGPRs in a lane mask.
    #[inline]
    pub fn mask_dwords(self) -> u8 {
        self.wave_size / 32
    }
}

/// The operand of `s_waitcnt`: how many operations of each kind may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Wait {
    /// The instruction's `immediate`. A count past the counter's range waits for nothing.
    pub fn pack(self, generation: Generation) -> i32 {
        let most = generation.limits().no_wait;
        let [vm, exp, lgkm] = [self.vm.min(most.vm), self.exp.min(most.exp), self.lgkm.min(most.lgkm)].map(i32::from);
        match generation {
            Generation::Gfx1100 => vm << 10 | lgkm << 4 | exp,
            _ => (vm >> 4) << 14 | lgkm << 8 | exp << 4 | vm & 15,
        }
    }

    pub fn unpack(immediate: i32, generation: Generation) -> Self {
        let most = generation.limits().no_wait;
        let (vm, exp, lgkm) = match generation {
            Generation::Gfx1100 => (immediate >> 10, immediate, immediate >> 4),
            _ => ((immediate >> 14) << 4 | immediate & 15, immediate >> 4, immediate >> 8),
        };
        Self { vm: vm as u8 & most.vm, exp: exp as u8 & most.exp, lgkm: lgkm as u8 & most.lgkm }
    }
}
