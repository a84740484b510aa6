//! What all loads, stores and atomics share, and those that take a plain address.

use super::descriptor::Buffer;
use super::float::{self, Precision};
use super::wave::Scalar;
use super::{Execution, FaultKind, Outcome, lanes_of, ones, signed};
use crate::back::amd::isa::{Atomic, Flags, Format, Generation, Opcode, Reg, Traits, Type};
use crate::check::memory::AddressSpace;

/// Where one dword, or less, of a lane's access goes.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Global(u64),
    Shared(u64),
    /// An offset into the lane's own scratch memory.
    Scratch(u64),
    /// It failed a range check.
    Outside,
}

/// The value that an atomic of `bits` leaves in memory.
pub(super) fn combine(atomic: Atomic, bits: u32, old: u64, data: u64, comparand: u64) -> u64 {
    let precision = Precision { bits, flushes: false };
    let floats = |operation: fn(f64, f64) -> f64| precision.write(operation(precision.read(old), precision.read(data)));
    match atomic {
        Atomic::Swap => data,
        Atomic::CompareSwap => [old, data][usize::from(old == comparand)],
        Atomic::Add => old.wrapping_add(data),
        Atomic::Subtract => old.wrapping_sub(data),
        Atomic::MinSigned => signed(old, bits).min(signed(data, bits)) as u64,
        Atomic::MaxSigned => signed(old, bits).max(signed(data, bits)) as u64,
        Atomic::MinUnsigned => old.min(data),
        Atomic::MaxUnsigned => old.max(data),
        Atomic::And => old & data,
        Atomic::Or => old | data,
        Atomic::Xor => old ^ data,
        Atomic::Increment if old >= data => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > data => data,
        Atomic::Decrement => old - 1,
        Atomic::AddFloat => floats(|a, b| a + b),
        Atomic::MinFloat => floats(float::min),
        Atomic::MaxFloat => floats(float::max),
    }
}

/// The bytes that each register of an access holds.
#[inline]
pub(super) fn piece_size(opcode: Opcode) -> usize {
    match () {
        _ if opcode.is(Traits::BYTE) => 1,
        _ if opcode.is(Traits::SHORT) => 2,
        _ => 4,
    }
}

impl Execution<'_> {
    #[inline]
    fn space(&mut self, place: Place) -> Option<(&mut AddressSpace, u64)> {
        match place {
            Place::Global(address) => Some((&mut self.memory.global, address)),
            Place::Shared(address) => Some((&mut self.memory.shared, address)),
            Place::Scratch(_) | Place::Outside => {
                self.memory.global.events.out_of_bounds = true;
                None
            }
        }
    }

    fn scratch(&mut self, place: Place, lane: usize, size: usize) -> Option<&mut [Option<u8>]> {
        let Place::Scratch(offset) = place else { return None };
        let length = self.program.resources.scratch as usize;
        self.wave.scratch[lane * length..][..length].get_mut(offset as usize..)?.get_mut(..size)
    }

    /// `None` is an undefined value.
    #[inline]
    pub(super) fn read(&mut self, place: Place, lane: usize, size: usize) -> Option<u64> {
        if let Some(bytes) = self.scratch(place, lane, size) {
            // Like a register, a dword with one defined byte is defined.
            let value = bytes.iter().rev().fold(0, |value, byte| value << 8 | u64::from(byte.unwrap_or(0xcd)));
            return bytes.iter().any(Option::is_some).then_some(value);
        }
        let constant = if let Place::Global(address) = place { self.program.constant(address, size) } else { None };
        let accessor = self.accessor;
        Some(
            constant
                .unwrap_or_else(|| self.space(place).map_or(0, |(space, address)| space.load(address, size, accessor))),
        )
    }

    #[inline]
    pub(super) fn write(&mut self, place: Place, lane: usize, size: usize, value: u32, undefined: bool) {
        let accessor = self.accessor;
        if let Some(bytes) = self.scratch(place, lane, size) {
            bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = (!undefined).then_some(new));
        } else if let Some((space, address)) = self.space(place) {
            space.store(address, size, accessor, value.into());
        }
    }

    /// Loads one lane of one register.
    #[inline]
    pub(super) fn load(&mut self, reg: Reg, lane: usize, place: Place) {
        let opcode = self.opcode();
        let size = piece_size(opcode);
        let loaded = self.read(place, lane, size);
        let value = loaded.unwrap_or(0);
        let value = if opcode.is(Traits::SIGNED) { signed(value, 8 * size as u32) as u32 } else { value as u32 };
        let register = self.wave.vector_mut(reg);
        if opcode.is(Traits::LOW_HALF | Traits::HIGH_HALF) {
            let old = register.lanes[lane];
            let merged =
                if opcode.is(Traits::LOW_HALF) { old & !0xffff | value & 0xffff } else { old & 0xffff | value << 16 };
            register.set(lane, merged, loaded.is_none() && register.is_undefined(lane));
        } else {
            register.set(lane, value, loaded.is_none());
        }
    }

    #[inline]
    pub(super) fn store(&mut self, reg: Reg, lane: usize, place: Place) {
        let register = self.wave.vector(reg);
        let value = register.lanes[lane] >> if self.opcode().is(Traits::HIGH_HALF) { 16 } else { 0 };
        self.write(place, lane, piece_size(self.opcode()), value, register.is_undefined(lane));
    }

    /// The dwords of an atomic's value, its operand, and the comparand that follows it in the source `data`.
    pub(super) fn atomic_operands(&self, data: usize, lane: usize) -> (u8, u64, u64) {
        let reg = self.source_reg(data);
        let mut dwords = self.source_dwords(data);
        let mut comparand = 0;
        if self.opcode().atomic() == Some(Atomic::CompareSwap) {
            dwords /= 2;
            comparand = self.wave.lane(reg.plus(dwords.into()), dwords, lane);
        }
        (dwords, self.wave.lane(reg, dwords, lane), comparand)
    }

    pub(super) fn atomic(
        &mut self,
        atomic: Atomic,
        place: Place,
        lane: usize,
        (dwords, data, comparand): (u8, u64, u64),
    ) {
        let accessor = self.accessor;
        let update = |old| combine(atomic, 32 * u32::from(dwords), old, data, comparand);
        let size = 4 * usize::from(dwords);
        let old = self.space(place).map_or(0, |(space, address)| space.atomic(address, size, accessor, update));
        if let Some(reg) = self.instruction.results[0] {
            self.wave.write_lane(reg, dwords, lane, old);
        }
    }

    /// One lane of a plain load, store or atomic. `place` takes the offset of a piece within the access.
    #[inline]
    pub(super) fn transfer(&mut self, data: usize, lane: usize, place: impl Fn(u64) -> Place) {
        let opcode = self.opcode();
        if let Some(atomic) = opcode.atomic() {
            self.atomic(atomic, place(0), lane, self.atomic_operands(data, lane));
        } else if opcode.is(Traits::STORE) {
            for dword in 0..self.source_dwords(data) {
                self.store(self.source_reg(data).plus(dword.into()), lane, place(4 * u64::from(dword)));
            }
        } else {
            for dword in 0..opcode.results()[0].dwords() {
                self.load(self.result_reg().plus(dword.into()), lane, place(4 * u64::from(dword)));
            }
        }
    }

    /// Fails unless a load or a store of coherent memory goes past the caches that other workgroups don't share.
    pub(super) fn require_coherence(&self, is_coherent: bool) -> Outcome {
        let generation = self.machine.generation;
        let needed = match self.opcode() {
            opcode if !is_coherent || opcode.atomic().is_some() || opcode == Opcode::image_get_resinfo => return Ok(()),
            _ if generation >= Generation::Gfx1201 => Flags::DEVICE_SCOPE,
            opcode if opcode.is(Traits::STORE) && generation >= Generation::Gfx1100 => return Ok(()),
            opcode if opcode.is(Traits::STORE) => Flags::GLC,
            _ if matches!(generation, Generation::Gfx1010 | Generation::Gfx1030) => Flags::GLC | Flags::DLC,
            _ => Flags::GLC,
        };
        if self.instruction.flags.contains(needed) {
            return Ok(());
        }
        FaultKind::Illegal.because("the memory is coherent, and the access lacks glc, dlc or the device's scope")
    }

    /// Fails unless the wave has told the hardware where its scratch memory is.
    fn require_scratch_base(&self) -> Outcome {
        let given = match self.machine.generation {
            Generation::Gfx900 => self.wave.scalar(Reg::FLAT_SCRATCH, 2).defined("flat_scratch").ok(),
            Generation::Gfx1010 | Generation::Gfx1030 => {
                let [low, high] = self.wave.flat_scratch;
                low.zip(high).map(|(low, high)| u64::from(high) << 32 | u64::from(low))
            }
            _ => return Ok(()),
        };
        if self.wave.scratch_base.is_none_or(|base| given == Some(base)) {
            return Ok(());
        }
        FaultKind::Illegal.because("flat_scratch does not hold the address of the wave's scratch memory")
    }

    pub(super) fn flat(&mut self) -> Outcome {
        let opcode = self.opcode();
        if opcode == Opcode::global_inv {
            return Ok(());
        }
        let offset = i64::from(self.instruction.immediate);
        let private = opcode.format() == Format::Scratch;
        self.require_address(0)?;
        if private {
            self.require_scratch_base()?;
        }
        if opcode.writes_memory() && !private {
            self.require_data(1)?;
        }
        let base = match opcode.format() {
            Format::Flat => 0,
            _ => self.scalar_source(opcode.sources().len() - 1).defined("the base address")?,
        };
        let address = self.instruction.sources[0].reg();
        let dwords = self.source_dwords(0);
        for lane in lanes_of(self.exec) {
            let own = address.map_or(0, |reg| self.wave.lane(reg, dwords, lane));
            let start = base.wrapping_add(own).wrapping_add_signed(offset);
            self.transfer(1, lane, |piece| match private {
                true => Place::Scratch((start & ones(32)) + piece),
                false => Place::Global(start.wrapping_add(piece)),
            });
        }
        Ok(())
    }

    pub(super) fn scalar_load(&mut self) -> Outcome {
        let opcode = self.opcode();
        if !opcode.is(Traits::LOAD) {
            // The others that have a result are clocks.
            opcode.results().iter().for_each(|_| self.read_clock(2));
            return Ok(());
        }
        let offset =
            self.scalar_source(1).defined("the offset")?.wrapping_add_signed(self.instruction.immediate.into());
        let (base, size) = if opcode.sources()[0] == Type::B64 {
            (self.scalar_source(0).defined("the address")?, None)
        } else {
            let buffer = Buffer::new(self.descriptor(0)?, self.machine.generation);
            self.require_coherence(self.coherent.buffers.contains(&buffer.base))?;
            (buffer.base, Some(buffer.records * buffer.stride.max(1)))
        };
        // The hardware drops the low bits, so a program that sets them can't mean it.
        if base % 4 != 0 {
            return FaultKind::Illegal.because("the base address is misaligned");
        }
        for dword in 0..opcode.results()[0].dwords() {
            let offset = (offset & !3).wrapping_add(4 * u64::from(dword));
            let inside = size.is_none_or(|size| offset < size);
            let value = self.read(if inside { Place::Global(base.wrapping_add(offset)) } else { Place::Outside }, 0, 4);
            self.wave.write_scalar(self.result_reg().plus(dword.into()), 1, Scalar::known(value.unwrap_or(0)));
        }
        Ok(())
    }
}
