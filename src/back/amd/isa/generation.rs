//! The generations, and one table of what differs between them.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::Format::{self, Flat, Global, Mubuf};
use super::Wait;
use crate::ir::matrix::Layout;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx600,
    Gfx700,
    Gfx803,
    Gfx900,
    Gfx1010,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1201,
}

/// What a generation can do. Which opcodes it has is in the opcode table.
#[derive(Debug)]
pub struct Limits {
    /// LLVM's name for the processor.
    pub name: &'static str,
    /// Mesa's name for the chip that these figures are of.
    pub chip: &'static str,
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
    /// The float sizes, added up, at which a fused multiply-add is the best way to multiply and add.
    pub fast_fma: u8,
    /// Whether `min` and `max` flush denormals when other arithmetic does.
    pub min_max_flush: bool,
    /// Whether `v_sin` and `v_cos` take more than 256 turns.
    pub wide_sine: bool,
    /// Whether m0 holds the limit of LDS addresses.
    pub lds_limit_in_m0: bool,
    /// Whether an LDS address can be negative before its constant offset is added.
    pub lds_negative_base: bool,
    /// The unit in which a workgroup is given LDS.
    pub lds_granule: u32,
    /// Whether `ds_bpermute_b32` reaches all the lanes of a wave64.
    pub wide_permute: bool,
    /// Whether DPP can read lanes that are switched off and can flip any bits of a lane's place in its row. If not,
    /// it can move values between rows.
    pub dpp_row_xor: bool,
    /// The format that reaches memory by a 64-bit address.
    pub global: Format,
    pub scratch: Scratch,
    /// Whether a coherent load needs `DLC` beside `GLC`.
    pub coherent_dlc: bool,
    /// Whether a coherent store needs a flag, as a load does.
    pub coherent_store_glc: bool,
    /// Whether a store of less than a dword needs `GLC`, since the first-level cache would corrupt it.
    pub narrow_store_glc: bool,
    /// Whether the bounds check of a buffer covers the instruction's scalar offset.
    pub checks_scalar_offset: bool,
    /// The high half of every address that arrives in one SGPR.
    pub address_high: u32,
    /// Whether the descriptor of a texel or vertex buffer counts bytes, and not elements.
    pub records_in_bytes: bool,
    /// Whether images of one dimension exist. If not, they are one texel high.
    pub images_1d: bool,
    /// Whether a gather from an integer image picks the same texels as one from a float image.
    pub integer_gather: bool,
    /// Whether a vertex shader also sends the primitives on.
    pub ngg: bool,
    /// Whether a parameter can belong to a primitive. If not, each belongs to a vertex.
    pub primitive_parameters: bool,
    /// Whether varyings are stored to a ring in memory. If not, they are exported.
    pub attribute_ring: bool,
    /// Whether the viewport's index shares a channel with the layer. If not, it has the next one.
    pub viewport_with_layer: bool,
    /// Whether a multisampled image may store equal samples once, and has a mask that says where each sample is.
    pub fmask: bool,
    /// Whether the numbers of workgroups are arguments. If not, their address is one.
    pub counts_in_sgprs: bool,
    /// The first bit and the width of a wave's index in its workgroup, within `Argument::WaveInfo`.
    pub wave_index: [u32; 2],
    /// The most loads in a clause.
    pub clause: usize,
    /// Whether a wave can give its VGPRs up before its last stores and exports are done.
    pub frees_vgprs: bool,
    /// Whether `v0` holds all three local ids, in ten bits each.
    pub packed_local_ids: bool,
    /// The VGPRs of a vertex shader's vertex id and instance id.
    pub vertex_ids: [u16; 2],
    /// The VGPR of the primitive's id.
    pub primitive_id: u16,
    /// Whether the workgroup's id and the wave's index are in `ttmp` registers, and not in SGPRs.
    pub ids_in_trap_registers: bool,
    /// The width of the layer within `Argument::Ancillary`.
    pub layer_bits: u32,
    /// The first bit and the width of the last level, or of the logarithm of the samples, in an image's fourth dword.
    pub last_level: [u32; 2],
    /// Whether an access names the scope in which it is coherent. If not, flags name the caches that it passes.
    pub has_scopes: bool,
    /// Whether samples and scalar loads have counters of their own, and each counter has its own wait instruction.
    pub split_counters: bool,
    /// Whether an image store fills the channels that it leaves out with zero. If not, it repeats the first.
    pub stores_fill_with_zero: bool,
    /// Whether the stores to the attribute ring must be done before an export.
    pub waits_for_ring: bool,
    /// Whether a wave that exports can starve others, unless it lowers its priority after each export.
    pub export_priority: bool,
    /// Whether a wave32 can issue two simple vector instructions at once.
    pub dual_issue: bool,
}

/// How a wave finds its scratch memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scratch {
    /// Through a buffer descriptor that interleaves the dwords of the lanes.
    Buffer,
    /// From the `flat_scratch` SGPRs. Each access names an address register.
    Sgprs,
    /// From hardware registers that the shader sets, and whether each access names an address register.
    Setreg { needs_address: bool },
    /// The hardware sets it up.
    Given,
}

/// Turns a row for each field into a constant for each of the first seven generations.
macro_rules! by_generation {
    ($($field:ident: $a:expr, $b:expr, $c:expr, $d:expr, $e:expr, $f:expr, $g:expr;)*) => {
        const GFX600: Limits = Limits { $($field: $a),* };
        const GFX700: Limits = Limits { $($field: $b),* };
        const GFX803: Limits = Limits { $($field: $c),* };
        const GFX900: Limits = Limits { $($field: $d),* };
        const GFX1010: Limits = Limits { $($field: $e),* };
        const GFX1030: Limits = Limits { $($field: $f),* };
        const GFX1100: Limits = Limits { $($field: $g),* };
    };
}

const fn most(vm: u8, lgkm: u8) -> Wait {
    Wait { vm, exp: 7, lgkm, ..Wait::NONE }
}

const HIGH: u32 = 0xffff_8000;

by_generation! {
    name:            "gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100";
    chip:            "tahiti", "bonaire", "polaris10", "vega10", "navi10", "navi21", "navi31";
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
    waves_per_simd:  10,       10,       8,        10,       20,        16,        16;
    lds_size:        32768,    65536,    65536,    65536,    65536,     65536,     65536;
    smem_offset:     0x3fc,    0x7fff_fffc, 0xfffff, 0xfffff, 0xfffff,  0xfffff,   0xfffff;
    smem_register_and_offset: false, false, false, true,     true,      true,      true;
    global_offset:   0..=0,    0..=0,    0..=0,    -4096..=4095, -2048..=2047, -2048..=2047, -4096..=4095;
    image_addresses: 1,        1,        1,        1,        5,         13,        5;
    no_wait: most(15, 15), most(15, 15), most(15, 15), most(63, 15), most(63, 63), most(63, 63), most(63, 63);
    store_counter:   false,    false,    false,    false,    true,      true,      true;
    fast_fma:        64,       64,       16 + 64,  16 + 64,  16 + 64,   16 + 32 + 64, 16 + 32 + 64;
    min_max_flush:   false,    false,    false,    true,     true,      true,      true;
    wide_sine:       false,    false,    false,    true,     true,      true,      true;
    lds_limit_in_m0: true,     true,     true,     false,    false,     false,     false;
    lds_negative_base: false,  true,     true,     true,     true,      true,      true;
    lds_granule:     256,      512,      512,      512,      512,       512,       512;
    wide_permute:    false,    false,    true,     true,     false,     false,     false;
    dpp_row_xor:     false,    false,    false,    false,    true,      true,      true;
    global:          Mubuf,    Flat,     Flat,     Global,   Global,    Global,    Global;
    scratch: Scratch::Buffer, Scratch::Buffer, Scratch::Buffer, Scratch::Sgprs,
        Scratch::Setreg { needs_address: true }, Scratch::Setreg { needs_address: false }, Scratch::Given;
    coherent_dlc:    false,    false,    false,    false,    true,      true,      false;
    coherent_store_glc: true,  true,     true,     true,     true,      true,      false;
    narrow_store_glc: true,    false,    false,    false,    false,     false,     false;
    checks_scalar_offset: false, false,  true,     true,     true,      true,      true;
    address_high:    0,        0,        0,        HIGH,     HIGH,      HIGH,      HIGH;
    records_in_bytes: false,   false,    true,     false,    false,     false,     false;
    images_1d:       true,     true,     true,     false,    true,      true,      true;
    integer_gather:  false,    false,    false,    true,     true,      true,      true;
    ngg:             false,    false,    false,    false,    true,      true,      true;
    primitive_parameters: false, false,  false,    false,    false,     true,      true;
    attribute_ring:  false,    false,    false,    false,    false,     false,     true;
    viewport_with_layer: false, false,   false,    true,     true,      true,      true;
    fmask:           true,     true,     true,     true,     true,      true,      false;
    counts_in_sgprs: false,    false,    false,    false,    false,     true,      true;
    wave_index:      [6, 6],   [6, 6],   [6, 6],   [6, 6],   [6, 6],    [20, 5],   [20, 5];
    frees_vgprs:     false,    false,    false,    false,    false,     false,     true;
    clause:          0,        0,        0,        0,        63,        63,        32;
    packed_local_ids: false,   false,    false,    false,    false,     false,     true;
    vertex_ids:      [0, 1],   [0, 1],   [0, 1],   [0, 1],   [5, 8],    [5, 8],    [5, 8];
    primitive_id:    2,        2,        2,        2,        2,         2,         2;
    ids_in_trap_registers: false, false, false,    false,    false,     false,     false;
    layer_bits:      13,       13,       13,       13,       13,        13,        13;
    last_level:      [16, 4],  [16, 4],  [16, 4],  [16, 4],  [16, 4],   [16, 4],   [16, 4];
    has_scopes:      false,    false,    false,    false,    false,     false,     false;
    split_counters:  false,    false,    false,    false,    false,     false,     false;
    stores_fill_with_zero: true, true,   true,     true,     true,      true,      true;
    waits_for_ring:  false,    false,    false,    false,    false,     false,     true;
    export_priority: false,    false,    false,    false,    false,     false,     false;
    dual_issue:      false,    false,    false,    false,    false,     false,     true;
}

const GFX1150: Limits = Limits {
    name: "gfx1150",
    chip: "gfx1150",
    elf_machine: 0x43,
    physical_vgprs: 512,
    vgpr_granule: 8,
    export_priority: true,
    ..GFX1100
};

const GFX1201: Limits = Limits {
    name: "gfx1201",
    chip: "gfx1201",
    elf_machine: 0x4e,
    smem_offset: 0x7f_ffff,
    global_offset: -0x80_0000..=0x7f_ffff,
    image_addresses: 4,
    no_wait: Wait { sample: 63, km: 31, bvh: 7, ..GFX1100.no_wait },
    wide_permute: true,
    coherent_store_glc: true,
    wave_index: [25, 5],
    vertex_ids: [3, 4],
    primitive_id: 1,
    ids_in_trap_registers: true,
    layer_bits: 14,
    last_level: [15, 5],
    has_scopes: true,
    split_counters: true,
    stores_fill_with_zero: false,
    waits_for_ring: false,
    ..GFX1100
};

static LIMITS: [Limits; Generation::COUNT] =
    [GFX600, GFX700, GFX803, GFX900, GFX1010, GFX1030, GFX1100, GFX1150, GFX1201];

impl Generation {
    pub const COUNT: usize = 9;
    pub const ALL: [Self; Self::COUNT] = [
        Self::Gfx600,
        Self::Gfx700,
        Self::Gfx803,
        Self::Gfx900,
        Self::Gfx1010,
        Self::Gfx1030,
        Self::Gfx1100,
        Self::Gfx1150,
        Self::Gfx1201,
    ];

    #[inline]
    pub fn limits(self) -> &'static Limits {
        &LIMITS[self as usize]
    }

    /// The name of the target that compiles for it with Mesa's RADV.
    pub fn radv_name(self) -> &'static str {
        static NAMES: LazyLock<[String; Generation::ALL.len()]> =
            LazyLock::new(|| Generation::ALL.map(|generation| format!("radv-{}", generation.name())));
        &NAMES[self as usize]
    }

    /// Fails on the generations before gfx1030, which lack `what`.
    pub fn require_rdna2(self, what: &str) -> Result<()> {
        match self >= Self::Gfx1030 {
            true => Ok(()),
            false => {
                Err(Error::unsupported(format!("{what}, which {} lacks; gfx1030 is the first with them", self.name())))
            }
        }
    }

    pub fn name(self) -> &'static str {
        self.limits().name
    }
}

/// All that decides what an instruction's bytes mean. As a component, it marks a function that is for an AMD target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bevy_ecs::component::Component)]
pub struct Machine {
    pub generation: Generation,
    /// 32 or 64.
    pub wave_size: u8,
}

impl Machine {
    /// How the instructions that multiply matrices want them spread over the lanes.
    pub fn matrix_layout(self) -> Result<Layout> {
        if self.generation < Generation::Gfx1100 {
            let name = self.generation.name();
            return Err(Error::unsupported(format!(
                "cooperative matrices, which {name} lacks; gfx1100 is the first with them"
            )));
        }
        Ok(Layout { lanes: self.wave_size, repeats_factors: self.generation < Generation::Gfx1201 })
    }

    /// The waves that an occupancy stands for. From gfx1010 on, that counts a wave64 twice.
    pub fn whole_waves(self, waves_per_simd: u32) -> u32 {
        waves_per_simd / if self.generation.limits().wave32 { self.mask_dwords().into() } else { 1 }
    }

    /// The SGPRs in a lane mask.
    #[inline]
    pub fn mask_dwords(self) -> u8 {
        self.wave_size / 32
    }
}
