//! The registers of a wave, and which parts of them are undefined.

use super::hazards::Hazards;
use super::waits::Waits;
use super::{Attributes, DecodedProgram, Execution, Export, FaultKind, Outcome, lanes_of, ones};
use crate::back::amd::isa::{Operand, Reg};
use crate::ir::Denormals;

/// What a register holds before it is written. Unlike zero, it makes a wrong result likely.
const GARBAGE: u32 = 0xdead_beef;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

/// A scalar value. Each bit can be undefined, since a lane mask is built a few lanes at a time.
#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub bits: u64,
    pub undefined: u64,
}

impl Scalar {
    pub fn known(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }

    pub fn defined(self, what: &str) -> Outcome<u64> {
        if self.undefined == 0 { Ok(self.bits) } else { FaultKind::Undefined.because(format!("{what} is undefined")) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Vector {
    pub lanes: [u32; 64],
    /// A bit for each lane.
    pub undefined: u64,
}

impl Vector {
    #[inline]
    pub fn is_undefined(&self, lane: usize) -> bool {
        self.undefined >> lane & 1 != 0
    }

    /// Makes the halves of a shared VGPR equal again, after one of them changed from `before`.
    pub fn mirror(&mut self, before: &Self) {
        for low in 0..32 {
            let changed =
                |lane| (self.lanes[lane], self.is_undefined(lane)) != (before.lanes[lane], before.is_undefined(lane));
            let from = if changed(low + 32) { low + 32 } else { low };
            self.set(from ^ 32, self.lanes[from], self.is_undefined(from));
        }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, value: u32, undefined: bool) {
        self.lanes[lane] = value;
        self.undefined = self.undefined & !(1 << lane) | u64::from(undefined) << lane;
    }
}

pub struct Wave {
    /// The values and undefined bits of all scalar registers, by their numbers.
    sgprs: [(u32, u32); 256],
    vgprs: Vec<Vector>,
    all_lanes: u64,
    /// Lane by lane. `None` until written.
    pub scratch: Vec<Option<u8>>,
    pub(super) denormals: Denormals,
    pub(super) next: usize,
    pub(super) state: State,
    pub(super) waits: Waits,
    pub(super) hazards: Hazards,
    /// Made with its first instruction, if the emulator keeps time.
    pub(super) clock: Option<Box<crate::back::amd::cost::Clock>>,
    /// The primitives of a fragment wave. Quad `n` belongs to primitive `n % attributes.len()`.
    pub attributes: Vec<Attributes>,
    /// What m0 must hold for interpolation.
    pub primitive_mask: u32,
    pub exports: Vec<Export>,
    pub messages: Vec<Message>,
    pub(super) has_passed_barrier: bool,
    pub(super) time: u64,
    /// Whether it has said that it is at a barrier, and not yet waited there.
    pub(super) has_signalled: bool,
    /// The address of its scratch memory, if it must find that as on hardware.
    pub scratch_base: Option<u64>,
    /// What it has put into the hardware registers for that address.
    pub(super) flat_scratch: [Option<u32>; 2],
    /// Whether it may end with a jump out of its code, and the address of that.
    pub may_leave: bool,
    pub jump: Option<u64>,
    /// What it has set to choose a packer, and whether it has waited for the exports of the waves that it overlaps.
    pub packer: Option<u32>,
    pub has_awaited_exports: bool,
}

/// An `s_sendmsg`.
pub struct Message {
    pub id: i32,
    pub m0: u32,
    pub is_after_barrier: bool,
    pub is_after_export: bool,
    /// Exec at the time, and whether a store was still under way.
    pub lanes: u64,
    pub passes_stores: bool,
}

impl Wave {
    /// A wave whose only defined register is exec.
    pub fn new(program: &DecodedProgram, exec: u64) -> Self {
        let machine = program.machine;
        let resources = program.resources;
        let mut wave = Self {
            sgprs: [(GARBAGE, !0); 256],
            vgprs: vec![Vector { lanes: [GARBAGE; 64], undefined: !0 }; program.shared_vgprs().end - 256],
            all_lanes: ones(machine.wave_size.into()),
            scratch: vec![None; resources.scratch as usize * usize::from(machine.wave_size)],
            denormals: resources.denormals,
            next: 0,
            state: State::Running,
            waits: Waits::default(),
            clock: None,
            hazards: Hazards::new(machine),
            attributes: Vec::new(),
            primitive_mask: 0,
            exports: Vec::new(),
            messages: Vec::new(),
            has_passed_barrier: false,
            time: 0,
            has_signalled: false,
            scratch_base: None,
            flat_scratch: [None; 2],
            may_leave: false,
            jump: None,
            packer: None,
            has_awaited_exports: false,
        };
        wave.sgprs[Reg::SCC.index()] = (0, 1);
        wave.write_scalar(Reg::EXEC, 2, Scalar::known(exec & wave.all_lanes));
        wave
    }

    pub fn set_sgprs(&mut self, first: u16, values: &[u32]) {
        for (register, &value) in self.sgprs[first.into()..].iter_mut().zip(values) {
            *register = (value, 0);
        }
    }

    /// Defines every lane, active or not. A register beyond those allocated is dropped, as by the hardware.
    pub fn set_vgpr(&mut self, index: u16, mut value: impl FnMut(usize) -> u32) {
        if let Some(register) = self.vgprs.get_mut(usize::from(index)) {
            lanes_of(self.all_lanes).for_each(|lane| register.set(lane, value(lane), false));
        }
    }

    /// One more wave leaves each time that this one sleeps.
    pub fn leaving_wave(&self) -> u32 {
        self.sgprs[Reg::LEAVING_WAVE.index()].0
    }

    /// Defines one lane of a VGPR that is allocated, or an SGPR.
    pub fn set(&mut self, reg: Reg, lane: usize, value: u32) {
        if !reg.is_vgpr() {
            self.set_sgprs(reg.0, &[value]);
        } else if let Some(register) = self.vgprs.get_mut(reg.index() - 256) {
            register.set(lane, value, false);
        }
    }

    /// The same, if it is defined.
    pub fn get(&self, reg: Reg, lane: usize) -> Option<u32> {
        if !reg.is_vgpr() {
            return self.scalar(reg, 1).defined("it").ok().map(|bits| bits as u32);
        }
        let register = self.vgprs.get(reg.index() - 256)?;
        (!register.is_undefined(lane)).then_some(register.lanes[lane])
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.scalar(Reg::EXEC, 2).bits & self.all_lanes
    }

    #[inline]
    pub(super) fn check_exec(&self) -> Outcome {
        Scalar { bits: 0, undefined: self.scalar(Reg::EXEC, 2).undefined & self.all_lanes }.defined("exec").map(drop)
    }

    /// One register or two.
    #[inline]
    pub(super) fn scalar(&self, reg: Reg, dwords: u8) -> Scalar {
        if reg == Reg::NULL {
            return Scalar::known(0);
        }
        let low = self.sgprs[reg.index()];
        let high = if dwords == 2 && reg != Reg::SCC { self.sgprs[reg.index() + 1] } else { (0, 0) };
        Scalar {
            bits: u64::from(high.0) << 32 | u64::from(low.0),
            undefined: u64::from(high.1) << 32 | u64::from(low.1),
        }
    }

    #[inline]
    pub(super) fn write_scalar(&mut self, reg: Reg, dwords: u8, value: Scalar) {
        if reg != Reg::NULL {
            self.sgprs[reg.index()] = (value.bits as u32, value.undefined as u32);
            if dwords == 2 {
                self.sgprs[reg.index() + 1] = ((value.bits >> 32) as u32, (value.undefined >> 32) as u32);
            }
        }
    }

    #[inline]
    pub(super) fn vector(&self, reg: Reg) -> &Vector {
        &self.vgprs[reg.index() - 256]
    }

    #[inline]
    pub(super) fn vector_mut(&mut self, reg: Reg) -> &mut Vector {
        &mut self.vgprs[reg.index() - 256]
    }

    /// One register or two, in one lane.
    #[inline]
    pub(super) fn lane(&self, reg: Reg, dwords: u8, lane: usize) -> u64 {
        let high = if dwords == 2 { self.vector(reg.plus(1)).lanes[lane] } else { 0 };
        u64::from(high) << 32 | u64::from(self.vector(reg).lanes[lane])
    }

    #[inline]
    pub(super) fn write_lane(&mut self, reg: Reg, dwords: u8, lane: usize, value: u64) {
        for dword in 0..dwords {
            self.vector_mut(reg.plus(dword.into())).set(lane, (value >> (32 * dword)) as u32, false);
        }
    }

    /// The lanes in which any register of a tuple is undefined.
    #[inline]
    pub(super) fn undefined_lanes(&self, reg: Reg, dwords: u8) -> u64 {
        (0..dwords).fold(0, |lanes, dword| lanes | self.vector(reg.plus(dword.into())).undefined)
    }
}

impl Execution<'_> {
    /// The register of a source that the encoding makes one.
    #[inline]
    pub(super) fn source_reg(&self, index: usize) -> Reg {
        self.instruction.sources[index].reg().expect("the program was checked")
    }

    #[inline]
    pub(super) fn result_reg(&self) -> Reg {
        self.instruction.results[0].expect("the program was checked")
    }

    #[inline]
    pub(super) fn source_dwords(&self, index: usize) -> u8 {
        self.instruction.source_dwords(index, self.machine)
    }

    /// A source that is not a VGPR. An absent one is zero.
    #[inline]
    pub(super) fn scalar_source(&self, index: usize) -> Scalar {
        match self.instruction.sources[index] {
            Operand::Reg(reg) => self.wave.scalar(reg, self.source_dwords(index)),
            // opsel can read the high half of a 16-bit operand's literal.
            Operand::Literal(dword) if self.source_dwords(index) == 1 => Scalar::known(dword.into()),
            Operand::None => Scalar::known(0),
            constant => Scalar::known(constant.bits(self.instruction.source_type(index, self.machine)).unwrap_or(0)),
        }
    }

    pub(super) fn descriptor<const N: usize>(&self, index: usize) -> Outcome<[u32; N]> {
        let mut dwords = [0; N];
        for (offset, dword) in (0..).zip(&mut dwords) {
            *dword = self.wave.scalar(self.source_reg(index).plus(offset), 1).defined("the descriptor")? as u32;
        }
        Ok(dwords)
    }

    /// Fails if one of `undefined` is an active lane.
    #[inline]
    pub(super) fn require_defined(&self, undefined: u64, what: &str) -> Outcome {
        match lanes_of(undefined & self.exec).next() {
            Some(lane) => FaultKind::Undefined.because(format!("{what} is undefined in lane {lane}")),
            None => Ok(()),
        }
    }

    /// Checks the VGPRs of an address, if it has any.
    pub(super) fn require_address(&self, index: usize) -> Outcome {
        let reg = self.instruction.sources[index].reg();
        self.require_defined(
            reg.map_or(0, |reg| self.wave.undefined_lanes(reg, self.source_dwords(index))),
            "the address",
        )
    }

    /// Checks the VGPRs that leave the wave.
    pub(super) fn require_data(&self, index: usize) -> Outcome {
        let undefined = self.wave.undefined_lanes(self.source_reg(index), self.source_dwords(index));
        self.require_defined(if self.allow_undefined_output { 0 } else { undefined }, "the data")
    }
}
