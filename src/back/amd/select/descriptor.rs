//! Finding descriptors, and the addresses that arrive as arguments.

use super::{Args, Selector};
use crate::back::amd::abi;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::mir::{Arg, Bank};
use crate::ir::{Binding, Op, Space, Value};

impl Selector<'_> {
    /// The 64-bit address that an argument has the low half of.
    pub(super) fn pointer(&mut self, argument: Argument) -> Arg {
        if let Some(&(_, pointer, _)) = self.state.pointers.iter().find(|(other, ..)| *other == argument) {
            return pointer;
        }
        let low = match argument {
            Argument::Set(set) if self.interface.has_set_table => {
                let table = self.pointer(Argument::SetTable);
                self.scalar_load(table, Arg::ZERO, 4 * u32::from(set), 1)
            }
            _ => self.argument(argument),
        };
        let pointer = self.copy_of(Bank::Scalar, &[low, Arg::Constant(self.limits().address_high)]);
        self.state.pointers.push((argument, pointer, self.state.scopes.len()));
        pointer
    }

    /// Loads 1, 2, 4, 8 or 16 dwords from an address, or from a buffer if `base` is its descriptor.
    pub(super) fn scalar_load(&mut self, base: Arg, place: Arg, offset: u32, dwords: u8) -> Arg {
        let opcodes = match base {
            Arg::Temp(_, 2) => [s_load_dword, s_load_dwordx2, s_load_dwordx4, s_load_dwordx8, s_load_dwordx16],
            _ => [
                s_buffer_load_dword,
                s_buffer_load_dwordx2,
                s_buffer_load_dwordx4,
                s_buffer_load_dwordx8,
                s_buffer_load_dwordx16,
            ],
        };
        let limits = self.machine.generation.limits();
        let max_offset =
            if matches!(place, Arg::Constant(_)) || limits.smem_register_and_offset { limits.smem_offset } else { 0 };
        let (place, offset) = self.fit_offset(place, offset, max_offset);
        // In `load %buffer %three offset=1`, only the sum is aligned, and the field takes whole dwords.
        let (place, offset) = if offset % 4 == 0 { (place, offset) } else { self.fit_offset(place, offset, 0) };
        let place = if place == Arg::ZERO { Arg::None } else { self.run(Bank::Scalar, &[place]) };
        let result = self.op(opcodes[dwords.ilog2() as usize], &[base, place]);
        self.last().immediate = offset as i32;
        result
    }

    /// Moves a constant place into the offset, and what the offset's field cannot hold into the place.
    pub(super) fn fit_offset(&mut self, place: Arg, offset: u32, max_offset: u32) -> (Arg, u32) {
        let total = if let Arg::Constant(place) = place { offset.wrapping_add(place) } else { offset };
        let kept = if total <= max_offset { total } else { 0 };
        match place {
            Arg::Constant(_) => (Arg::Constant(total - kept), kept),
            _ if kept == total => (place, kept),
            _ => {
                let bank = if place.is_vector() { Bank::Vector } else { Bank::Scalar };
                (self.integer(bank, Op::Iadd, &[place, Arg::Constant(total)]), 0)
            }
        }
    }

    pub(super) fn select_descriptor(&mut self, value: Value) {
        if self.bank(value) == Bank::Scalar {
            let index = self.scalar(self.get(self.function.operand(value, 0)));
            let descriptor = self.load_descriptor(value, index, 0);
            self.define(value, &[descriptor]);
        }
    }

    /// Runs `emit` with the SGPRs that describe the FMASK of an image.
    pub(super) fn with_fmask(&mut self, image: Value, emit: impl FnOnce(&mut Self, Arg) -> Arg) -> Arg {
        let index = self.get(self.function.operand(image, 0));
        let load_and_emit = |selector: &mut Self, index: &[Arg]| {
            let fmask = selector.load_descriptor(image, index[0], abi::FMASK_OFFSET);
            emit(selector, fmask)
        };
        if self.bank(image) == Bank::Scalar {
            let index = self.scalar(index);
            return load_and_emit(self, &[index]);
        }
        self.pointer(self.set_of(image));
        self.waterfall(&[index], load_and_emit)
    }

    /// Loads the descriptor that is `skipped` bytes after the one that `value` names.
    fn load_descriptor(&mut self, value: Value, index: Arg, skipped: u32) -> Arg {
        let binding: Binding = self.function.fields(value);
        let variable = binding.variable as usize;
        let space = abi::binding_space(self.shader, binding.variable as usize);
        let is_sampler = binding.sampler || self.shader.variables[variable].space == Space::Sampler;
        let is_image =
            matches!(space, Space::SampledImage | Space::CombinedSampler | Space::StorageImage) && !is_sampler;
        let within = if is_sampler && space == Space::CombinedSampler { abi::COMBINED_SAMPLER_OFFSET } else { 0 };
        let place = match (index, self.abi.strides[variable]) {
            (Arg::Constant(index), size) => Arg::Constant(index.wrapping_mul(size)),
            (_, size) => self.op(s_mul_i32, &[index, Arg::Constant(size)]),
        };
        let set = self.pointer(self.set_of(value));
        self.scalar_load(set, place, self.abi.offsets[variable] + within + skipped, if is_image { 8 } else { 4 })
    }

    fn set_of(&self, descriptor: Value) -> Argument {
        Argument::Set(self.shader.variables[self.function.fields::<Binding>(descriptor).variable as usize].set as u8)
    }

    /// Runs `emit` with the SGPRs of each descriptor: in a loop, if lanes can name different ones.
    ///
    /// Whatever other lanes of a quad must see has to be in its registers before this.
    pub(super) fn with_descriptors<T>(
        &mut self,
        descriptors: &[Value],
        emit: impl FnOnce(&mut Self, &[Arg]) -> T,
    ) -> T {
        let varying = descriptors.iter().filter(|&&descriptor| self.bank(descriptor) == Bank::Vector);
        let mut indices: Args = varying.map(|&descriptor| self.get(self.function.operand(descriptor, 0))).collect();
        indices.dedup();
        let load_and_emit = |selector: &mut Self, firsts: &[Arg]| {
            let load = |&descriptor: &Value| {
                let index = selector.get(selector.function.operand(descriptor, 0));
                match indices
                    .iter()
                    .position(|&other| other == index)
                    .filter(|_| selector.bank(descriptor) == Bank::Vector)
                {
                    Some(position) => selector.load_descriptor(descriptor, firsts[position], 0),
                    None => selector.get(descriptor),
                }
            };
            let loaded: Args = descriptors.iter().map(load).collect();
            emit(selector, &loaded)
        };
        if indices.is_empty() {
            return load_and_emit(self, &[]);
        }
        for &descriptor in descriptors {
            self.pointer(self.set_of(descriptor));
        }
        self.waterfall(&indices, load_and_emit)
    }

    /// Defines `value` as what `read` makes of the SGPRs of a descriptor.
    pub(super) fn query_descriptor(
        &mut self,
        value: Value,
        descriptor: Value,
        read: impl FnOnce(&mut Self, Arg) -> Arg,
    ) {
        let bank = self.bank(descriptor);
        let result = self.with_descriptors(&[descriptor], |selector, loaded| {
            let result = read(selector, loaded[0]);
            selector.run(bank, &[result])
        });
        self.define(value, &[result]);
    }

    pub(super) fn buffer_size(&mut self, value: Value) {
        self.query_descriptor(value, self.function.operand(value, 0), |_, descriptor| descriptor.slice(2, 1));
    }

    pub(super) fn address_in_descriptor(&mut self, value: Value) {
        let descriptor = self.function.operand(value, 0);
        let variable = self.function.fields::<Binding>(descriptor).variable as usize;
        let bank = self.bank(descriptor);
        let address = self.with_descriptors(&[descriptor], |selector, loaded| {
            let mut halves = [0, 1].map(|half| loaded[0].slice(half, 1));
            if selector.shader.variables[variable].space != Space::Structure {
                // A buffer's has 48 bits, and is extended by its sign.
                halves[1] = selector.op(s_sext_i32_i16, &[halves[1]]);
            }
            selector.run(bank, &halves)
        });
        self.define_run(value, address);
    }

    pub(super) fn texel_buffer_size(&mut self, value: Value) {
        /// A multiple of three times this is a third of it, modulo 2^32.
        const THIRD: u32 = 0xaaaa_aaab;
        if !self.limits().records_in_bytes {
            return self.buffer_size(value);
        }
        // A texel has a power of two of bytes, or twelve, and the size is a multiple of that.
        self.query_descriptor(value, self.function.operand(value, 0), |selector, descriptor| {
            let stride = selector.op(s_bfe_u32, &[descriptor.slice(1, 1), Arg::Constant(14 << 16 | 16)]);
            let twos = selector.op(s_ff1_i32_b32, &[stride]);
            let shifted = selector.op(s_lshr_b32, &[descriptor.slice(2, 1), twos]);
            selector.op(s_cmp_eq_u32, &[stride, Arg::Constant(12)]);
            let factor = selector.op(s_cselect_b32, &[Arg::Constant(THIRD), Arg::Constant(1)]);
            selector.op(s_mul_i32, &[shifted, factor])
        });
    }
}
