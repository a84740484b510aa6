//! An instruction with physical registers. The module above has the operands of each format.

use super::{Format, Generation, Machine, Opcode, Operand, Reg, Traits, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub results: [Option<Reg>; 2],
    pub sources: [Operand; 4],
    pub flags: Flags,
    pub modifiers: Modifiers,
    /// A memory offset, the 16 bits of SOPK and SOPP (signed or not), or an export's target.
    pub immediate: i32,
    pub extra: Extra,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// Use VOP3 even if a 32-bit encoding would do.
        const LONG = 1 << 0;
        const CLAMP = 1 << 1;
        const GLC = 1 << 2;
        const SLC = 1 << 3;
        const DLC = 1 << 4;
        /// A buffer address has a byte offset, an index, or both (the index first).
        const OFFEN = 1 << 5;
        const IDXEN = 1 << 6;
        /// A buffer address is 64 bits. Up to gfx700.
        const ADDR64 = 1 << 7;
        const UNORM = 1 << 8;
        /// Image coordinates, or texels, are 16-bit and packed in pairs.
        const A16 = 1 << 9;
        const D16 = 1 << 10;
        const DONE = 1 << 11;
        const COMPRESSED = 1 << 12;
        const VALID_MASK = 1 << 13;
        /// A load writes one more register, with the residency status.
        const TFE = 1 << 14;
        /// On gfx1201 this stands for coherence on the device, `DLC` for that in a shader engine, and both for that in
        /// the system. `GLC` is then only a hint not to keep the data.
        const DEVICE_SCOPE = 1 << 15;
    }
}

/// Modifiers of vector arithmetic. Bit `i` of a mask is for source `i`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// In packed arithmetic, for the low result.
    pub neg: u8,
    pub abs: u8,
    /// Reads the high half. Bit 3 writes the high half. For `v_permlane16`, fetch-inactive and bound-control.
    pub opsel: u8,
    /// `opsel` and `neg` for the high result of packed arithmetic.
    pub opsel_hi: u8,
    pub neg_hi: u8,
    pub omod: Omod,
}

impl Modifiers {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.neg | self.abs | self.opsel | self.opsel_hi | self.neg_hi | self.omod as u8 == 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Omod {
    #[default]
    None,
    Mul2,
    Mul4,
    Div2,
}

/// The fields that few instructions have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    None,
    Sdwa(Sdwa),
    /// `control` is the hardware's `dpp_ctrl`. With `bound_control`, a missing source lane reads 0; without, the lane
    /// is not written.
    Dpp16 {
        control: u16,
        row_mask: u8,
        bank_mask: u8,
        bound_control: bool,
        fetch_inactive: bool,
    },
    /// Three bits for each of eight lanes.
    Dpp8 {
        lanes: u32,
        fetch_inactive: bool,
    },
    Attribute {
        index: u8,
        channel: u8,
    },
    /// MTBUF's format, from [`super::BufferFormat::number`].
    Format(u8),
    Image(Image),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sdwa {
    pub result: Select,
    pub unused: Unused,
    pub sources: [Select; 2],
    /// The sources that are sign-extended.
    pub sext: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    Dword,
}

/// What SDWA does with the rest of the result's register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unused {
    Pad,
    SignExtend,
    Preserve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub dmask: u8,
    /// Before gfx1010 the encoding keeps only whether it has layers or faces.
    pub dim: Dim,
    /// The indices of the VGPRs that hold the address after its first dword, if they don't follow it (NSA).
    /// The encoder uses the short form when they do.
    pub scattered: Option<[u8; 12]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    D1,
    D2,
    D3,
    Cube,
    D1Array,
    D2Array,
    D2Msaa,
    D2MsaaArray,
}

impl Dim {
    /// In the order of their numbers.
    pub const ALL: [Self; 8] = {
        use Dim::*;
        [D1, D2, D3, Cube, D1Array, D2Array, D2Msaa, D2MsaaArray]
    };
    /// With layer, face and sample.
    pub fn coordinates(self) -> u8 {
        [1, 2, 3, 3, 2, 3, 3, 4][self as usize]
    }

    /// The coordinates that have derivatives.
    pub fn axes(self) -> u8 {
        [1, 2, 3, 2, 1, 2, 2, 2][self as usize]
    }

    pub fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray)
    }
}

/// Where each operand of an intersection starts: the node, the extent, the origin, the direction and its reciprocals.
const RAY_OPERANDS: [u8; 5] = [0, 2, 3, 6, 9];

impl Image {
    /// The index of the VGPR with a dword of an address whose first is in the VGPR `start`.
    pub fn vgpr(self, start: u32, at: usize) -> u32 {
        match self.scattered {
            Some(rest) if at > 0 => rest[at - 1].into(),
            _ => start + at as u32,
        }
    }

    /// Whether each of `count` dwords that is not `named` follows the one before.
    pub fn fits(self, start: u32, count: usize, named: impl Iterator<Item = usize> + Clone) -> bool {
        (1..count).all(|at| self.vgpr(start, at) == self.vgpr(start, at - 1) + 1 || named.clone().any(|it| it == at))
    }

    /// The address of `count` dwords from `start`, with these others named.
    pub fn scatter(&mut self, start: u8, count: usize, named: impl Iterator<Item = (usize, u8)>) {
        let mut all = [0; 13];
        for (first, vgpr) in [(0, start)].into_iter().chain(named) {
            (first..count).for_each(|at| all[at] = vgpr.wrapping_add((at - first) as u8));
        }
        self.scattered = (count > 1).then(|| std::array::from_fn(|at| all[at + 1]));
    }
}

/// In the immediate of gfx1201's `lds_param_load`: it waits until memory instructions have read their VGPRs.
pub const WAITS_FOR_MEMORY: i32 = 16;

/// Export targets. Colours, positions and parameters count up from theirs.
pub mod export {
    pub const COLOR: i32 = 0;
    pub const DEPTH: i32 = 8;
    pub const NULL: i32 = 9;
    pub const POSITION: i32 = 12;
    pub const PRIMITIVE: i32 = 20;
    /// On gfx1100, the two targets of dual-source blending.
    pub const DUAL_SOURCE: i32 = 21;
    pub const PARAMETER: i32 = 32;
}

/// The immediates of `s_sendmsg`.
pub mod message {
    /// From gfx1100 on: the wave needs its VGPRs and its scratch memory no more.
    pub const FREE_VGPRS: i32 = 3;
    /// Up to gfx1030, a geometry shader's active lanes have ended a strip or emitted a vertex, or its wave is done.
    pub const CUT: i32 = 0x12;
    pub const EMIT: i32 = 0x22;
    pub const GEOMETRY_DONE: i32 = 3;
    /// From gfx1100 on: all levels of tessellation in the group are 0 or are 1, as m0 says, and none is stored.
    pub const SAME_LEVELS: i32 = 2;
    /// The one that `s_sendmsg_rtn_b64` sends.
    pub const REAL_TIME: i32 = 0x83;
    /// Up to gfx1030, a fragment wave lets in the next that overlaps it.
    pub const SECTION_DONE: i32 = 7;
    /// Asks for room for the vertices and the primitives that m0 counts.
    pub const ALLOCATE: i32 = 9;
}

bitflags::bitflags! {
    /// The counters of outstanding operations.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Counters: u8 {
        const VM = 1 << 0;
        const EXP = 1 << 1;
        const LGKM = 1 << 2;
        const VS = 1 << 3;
        const SAMPLE = 1 << 4;
        const KM = 1 << 5;
const BVH = 1 << 6;
    }
}

impl Instruction {
    /// An instruction without modifiers. Packed sources give their high half to the high result.
    #[inline]
    pub fn new(opcode: Opcode, results: &[Reg], sources: &[Operand]) -> Self {
        debug_assert!(results.len() <= 2 && sources.len() <= 4);
        let packed = opcode.format() == Format::Vop3p && !opcode.is(Traits::MIXED);
        Self {
            opcode,
            results: std::array::from_fn(|index| results.get(index).copied()),
            sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Operand::None)),
            flags: Flags::empty(),
            modifiers: Modifiers { opsel_hi: if packed { 0b111 } else { 0 }, ..Modifiers::default() },
            immediate: 0,
            extra: Extra::None,
        }
    }

    #[inline]
    pub fn with_immediate(self, immediate: i32) -> Self {
        Self { immediate, ..self }
    }

    #[inline]
    pub fn with_extra(self, extra: Extra) -> Self {
        Self { extra, ..self }
    }

    /// The type that a source's constant is read as.
    #[inline]
    pub fn source_type(&self, index: usize, machine: Machine) -> Type {
        match self.opcode.sources()[index] {
            Type::Mask if machine.wave_size == 64 => Type::B64,
            ty => ty,
        }
    }

    /// The index of a memory instruction's address among its sources.
    #[inline]
    pub fn address_index(&self) -> usize {
        let data_first = matches!(self.opcode.format(), Format::Mubuf | Format::Mtbuf | Format::Mimg);
        usize::from(data_first && self.opcode.writes_memory())
    }

    /// The length of a result's register tuple.
    #[inline]
    pub fn result_dwords(&self, index: usize, machine: Machine) -> u8 {
        let status = u8::from(self.flags.contains(Flags::TFE));
        match self.opcode.results()[index] {
            Type::Mask => machine.mask_dwords(),
            Type::Variable if self.opcode.is(Traits::MATRIX) => self.matrix_dwords(2, machine),
            Type::Variable if self.opcode.atomic() == Some(super::Atomic::CompareSwap) => {
                self.texel_dwords(machine) / 2
            }
            Type::Variable => self.texel_dwords(machine) + status,
            ty => ty.dwords() + status,
        }
    }

    /// The length of a source's register tuple. A scattered image address counts in full.
    #[inline(always)]
    pub fn source_dwords(&self, index: usize, machine: Machine) -> u8 {
        match self.opcode.sources()[index].dwords() {
            0 => self.varying_dwords(index, machine),
            dwords => dwords,
        }
    }

    fn varying_dwords(&self, index: usize, machine: Machine) -> u8 {
        match self.opcode.sources()[index] {
            Type::Mask => machine.mask_dwords(),
            _ => match self.opcode.format() {
                Format::Vop3p => self.matrix_dwords(index, machine),
                Format::Mimg if index == self.address_index() => self.image_address_dwords(),
                Format::Mimg => self.texel_dwords(machine),
                Format::Global if self.sources[self.opcode.sources().len() - 1] == Operand::None => 2,
                Format::Global => 1,
                _ if self.flags.contains(Flags::ADDR64) => 2,
                _ => u8::from(self.flags.contains(Flags::OFFEN)) + u8::from(self.flags.contains(Flags::IDXEN)),
            },
        }
    }

    /// Before gfx1201 each lane has a whole row or column of a factor, and a sum has a dword for each element.
    fn matrix_dwords(&self, source: usize, machine: Machine) -> u8 {
        let shared_out = (256 / u32::from(machine.wave_size)) as u8;
        let in_dword = match self.opcode {
            Opcode::v_wmma_i32_16x16x16_iu8 if source < 2 => 4,
            Opcode::v_wmma_f16_16x16x16_f16 => 2,
            _ => 1 + u8::from(source < 2),
        };
        match (machine.generation < Generation::Gfx1201, source) {
            (true, 2) => shared_out,
            (true, _) => 16 / in_dword,
            (false, _) => shared_out / in_dword,
        }
    }

    fn texel_dwords(&self, machine: Machine) -> u8 {
        let Extra::Image(image) = self.extra else { return 0 };
        let components = if self.opcode.is(Traits::GATHER) { 4 } else { image.dmask.count_ones() as u8 };
        let packed = self.flags.contains(Flags::D16) && machine.generation >= Generation::Gfx900;
        if packed { components.div_ceil(2) } else { components }
    }

    pub fn image_address_dwords(&self) -> u8 {
        let Extra::Image(image) = self.extra else { return 0 };
        if self.opcode.is(Traits::RAY) {
            return RAY_OPERANDS[RAY_OPERANDS.len() - 1] + 3;
        }
        let count = |traits: Traits| (self.opcode.traits() & traits).bits().count_ones() as u8;
        let coordinates = if self.opcode == Opcode::image_get_resinfo { 0 } else { image.dim.coordinates() };
        let body = coordinates + count(Traits::LOD | Traits::LOD_CLAMP);
        count(Traits::OFFSET | Traits::BIAS | Traits::COMPARE)
            + count(Traits::DERIVATIVES) * 2 * image.dim.axes()
            + if self.flags.contains(Flags::A16) { body.div_ceil(2) } else { body }
    }

    /// The dwords of its address that an image instruction names a register for. The others follow the one before.
    pub fn named_addresses(&self, generation: Generation) -> impl Iterator<Item = usize> + Clone + use<> {
        let count = self.image_address_dwords();
        let is_grouped = self.opcode.is(Traits::RAY) && generation >= Generation::Gfx1100;
        let most = match generation {
            Generation::Gfx1201 => 5 - u8::from(self.opcode.has_sampler()),
            Generation::Gfx1100 | Generation::Gfx1150 => 5,
            _ => count,
        };
        (0..count).filter(move |at| if is_grouped { RAY_OPERANDS.contains(at) } else { *at < most }).map(usize::from)
    }

    /// Whether it is an image instruction that takes the long form, with an address in VGPRs that are not neighbours.
    pub fn has_scattered_address(&self) -> bool {
        let Extra::Image(Image { scattered: Some(rest), .. }) = self.extra else { return false };
        let first = self.sources[self.address_index()].reg().map_or(0, |reg| reg.0 - 256);
        let others = self.image_address_dwords() - 1;
        rest.iter().take(others.into()).zip(first + 1..).any(|(&vgpr, next)| u16::from(vgpr) != next)
    }

    /// Calls `visit` with the first register and length of each tuple that is read, implicit ones included.
    ///
    /// The exec that masks every vector instruction is left out, as is a result that is only partly overwritten.
    #[inline]
    pub fn for_each_read(&self, machine: Machine, mut visit: impl FnMut(Reg, u8)) {
        let opcode = self.opcode;
        for (index, source) in self.sources[..opcode.sources().len()].iter().enumerate() {
            let tied = opcode.is(Traits::TIED) && index + 1 == opcode.sources().len();
            let Some(reg) = (if tied { self.results[0] } else { source.reg() }) else { continue };
            let dwords = self.source_dwords(index, machine);
            match self.extra {
                Extra::Image(Image { scattered: Some(rest), .. }) if index == self.address_index() => {
                    visit(reg, 1);
                    rest.iter().take(usize::from(dwords) - 1).for_each(|&vgpr| visit(Reg::vgpr(vgpr.into()), 1));
                }
                _ if reg == Reg::NULL => {}
                _ => visit(reg, dwords),
            }
        }
        if opcode.is(Traits::READS_SCC) {
            visit(Reg::SCC, 1);
        }
        if opcode.is(Traits::READS_VCC) {
            visit(Reg::VCC, machine.mask_dwords());
        }
        if opcode.is(Traits::READS_EXEC) {
            visit(Reg::EXEC, self.exec_dwords(machine));
        }
        let bounded = machine.generation.limits().lds_limit_in_m0 && opcode.format() == Format::Ds;
        if opcode.is(Traits::READS_M0) || bounded && (opcode.is(Traits::LOAD) || opcode.writes_memory()) {
            visit(Reg::M0, 1);
        }
    }

    /// Calls `visit` with the first register and length of each tuple that is written, implicit ones included.
    #[inline]
    pub fn for_each_write(&self, machine: Machine, mut visit: impl FnMut(Reg, u8)) {
        for (index, result) in self.results[..self.opcode.results().len()].iter().enumerate() {
            if let Some(reg) = result.filter(|&reg| reg != Reg::NULL) {
                visit(reg, self.result_dwords(index, machine));
            }
        }
        if self.opcode.is(Traits::WRITES_SCC) {
            visit(Reg::SCC, 1);
        }
        if self.opcode.is(Traits::WRITES_EXEC) {
            visit(Reg::EXEC, self.exec_dwords(machine));
        }
    }

    fn exec_dwords(&self, machine: Machine) -> u8 {
        if self.opcode.format() == Format::Sop1 { self.opcode.results()[0].dwords() } else { machine.mask_dwords() }
    }

    /// The counters that stay raised until the instruction completes.
    #[inline]
    pub fn counters(&self, generation: Generation) -> Counters {
        let format = if self.opcode == Opcode::s_sendmsg_rtn_b64 { Format::Smem } else { self.opcode.format() };
        match format {
            Format::Sopp if self.opcode != Opcode::s_sendmsg => Counters::empty(),
            Format::Smem | Format::Sopp if generation.limits().split_counters => Counters::KM,
            Format::Smem | Format::Sopp | Format::Ds => Counters::LGKM,
            Format::Mimg if generation.limits().split_counters && self.opcode.has_sampler() => Counters::SAMPLE,
            Format::Mimg if generation.limits().split_counters && self.opcode.is(Traits::RAY) => Counters::BVH,
            Format::Exp | Format::Ldsdir => Counters::EXP,
            // Cache invalidations have no operands.
            _ if format.is_vector_memory() && !self.opcode.sources().is_empty() => {
                let stores = self.results[0].is_none() && generation.limits().store_counter;
                let mut counters = if stores { Counters::VS } else { Counters::VM };
                counters.set(Counters::LGKM, format == Format::Flat);
                // gfx600 reads the data of a store late, as every generation reads that of an export.
                counters.set(Counters::EXP, generation == Generation::Gfx600 && self.opcode.writes_memory());
                counters
            }
            _ => Counters::empty(),
        }
    }
}
