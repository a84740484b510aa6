//! Vertex shaders as gfx1100 runs them.
//!
//! A wave has some vertices and some primitives, each from its first lane on, and starts with no meaning in exec. It
//! passes its primitives on as they came. Varyings go to a ring in memory, and must be there before the export that
//! lets the fragment shader start.

use super::Selector;
use super::outputs::export_of;
use crate::back::amd::abi;
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Flags, export};
use crate::back::amd::mir::{Arg, Bank, Fence, Inst, Kind};
use crate::ir::Slot;

impl Selector<'_> {
    /// Leaves the lanes of the vertices switched on.
    pub(super) fn send_primitives(&mut self) {
        let halves = [0, 1].map(|half| self.argument(Argument::Rings(half)));
        let table = self.run(Bank::Scalar, &halves);
        let descriptor = self.scalar_load(table, Arg::ZERO, abi::ATTRIBUTE_RING_OFFSET, 4);
        let group = self.argument(Argument::RingOffset);
        let group = self.op(s_and_b32, &[group, Arg::Constant(0x7fff)]);
        let offset = self.op(s_lshl_b32, &[group, Arg::Constant(9)]);
        let stride = abi::ATTRIBUTE_STRIDE * self.abi.parameters.len() as u32;
        let mut dwords = [0, 1, 2, 3].map(|index| descriptor.slice(index, 1));
        dwords[1] = self.op(s_or_b32, &[dwords[1], Arg::Constant(stride << 16)]);
        self.interface.ring = Some([self.copy_of(Bank::Scalar, &dwords), offset]);

        let sent = self.program.label();
        self.switch_on_counted_lanes(1, sent);
        if let Some(parameter) = self.abi.parameters.iter().position(|&location| location == Slot::PRIMITIVE_ID) {
            let id = self.argument(Argument::PrimitiveId);
            self.store_to_ring(&[(parameter, id)]);
        }
        let vertices = self.argument(Argument::Connectivity);
        self.push(Inst {
            flags: Flags::DONE,
            ..export_of(export::PRIMITIVE, [vertices, Arg::None, Arg::None, Arg::None])
        });
        self.bind(Kind::Label, sent);
        let exit = self.exit_label();
        self.switch_on_counted_lanes(0, exit);
    }

    /// Switches on as many lanes as one byte of the counts says, and branches if that is none.
    fn switch_on_counted_lanes(&mut self, byte: u32, if_none: u32) {
        // The width of a field is bits 16 to 22 of the operand, and its offset the low six bits.
        let mut counts = self.argument(Argument::Counts);
        if byte > 0 {
            counts = self.op(s_lshr_b32, &[counts, Arg::Constant(8 * byte)]);
        }
        let field = self.op(s_lshl_b32, &[counts, Arg::Constant(16)]);
        self.set(Arg::EXEC, s_bfe_u64, &[Arg::ONES, field]);
        self.branch(s_cbranch_execz, if_none);
    }

    pub(super) fn store_varyings(&mut self) {
        let mut stores = Vec::with_capacity(self.abi.parameters.len());
        for parameter in 0..self.abi.parameters.len() {
            let components = self.written(self.abi.parameters[parameter]);
            let Some(last) = components.iter().rposition(|&component| component != Arg::None) else { continue };
            let filled = components.map(|component| if component == Arg::None { Arg::ZERO } else { component });
            stores.push((parameter, self.run(Bank::Vector, &filled[..=last])));
        }
        if !stores.is_empty() {
            self.store_to_ring(&stores);
        }
    }

    /// Stores a run to each of these parameters of the lane's vertex or primitive, and waits for them.
    fn store_to_ring(&mut self, stores: &[(usize, Arg)]) {
        let [descriptor, offset] = self.interface.ring.expect("the primitives were sent first");
        let counts = self.argument(Argument::Counts);
        let wave = self.op(s_bfe_u32, &[counts, Arg::Constant(4 << 16 | 24)]);
        let first = self.op(s_lshl_b32, &[wave, Arg::Constant(self.machine.wave_size.ilog2())]);
        let index = self.lane_index(first);
        for &(parameter, data) in stores {
            let opcodes = [buffer_store_dword, buffer_store_dwordx2, buffer_store_dwordx3, buffer_store_dwordx4];
            let store = self.set(Arg::None, opcodes[data.temps().count() - 1], &[data, index, descriptor, offset]);
            store.flags = Flags::IDXEN;
            store.immediate = (abi::ATTRIBUTE_STRIDE * parameter as u32) as i32;
        }
        self.push(Inst { immediate: Fence::STORES.bits(), ..Inst::pseudo(Kind::Fence, Arg::None, Arg::None) });
    }
}
