//! Intersections with the nodes of an acceleration structure, and the jump that ends a ray tracing shader.

use super::{Args, Selector};
use crate::back::amd::abi::Argument;
use crate::back::amd::isa::Opcode::*;
use crate::back::amd::isa::{Dim, Extra, Flags, Generation, Image};
use crate::back::amd::mir::{Arg, Bank, Inst, Kind};
use crate::back::amd::tracing::{self, ALL_NODES, Priority};
use crate::ir::{Op, Value};
use crate::support::error::Result;

impl Selector<'_> {
    pub(super) fn intersect(&mut self, value: Value) -> Result<()> {
        let generation = self.machine.generation;
        generation.require_rdna2("ray queries")?;
        let mut address = Vec::new();
        for &operand in self.function.operands(value) {
            // From gfx1100 on, the dwords of each operand are neighbours.
            let dwords = self.dwords(operand);
            for group in dwords.chunks(if generation >= Generation::Gfx1100 { dwords.len() } else { 1 }) {
                let run = self.copy_of(Bank::Vector, group);
                self.keep_in_registers(run);
                address.extend(run.temps());
            }
        }
        let scattered = Arg::Scattered(self.program.scattered.len() as u32, address.len() as u8);
        self.program.scattered.extend(address);
        let descriptor = self.copy_of(Bank::Scalar, &ALL_NODES.map(Arg::Constant));
        let result = self.program.group(Bank::Vector, 4);
        let flags = if self.limits().has_scopes { Flags::empty() } else { Flags::UNORM };
        let inst = self.set(result, image_bvh64_intersect_ray, &[scattered, descriptor]);
        inst.extra = Extra::Image(Image { dmask: 15, dim: Dim::D1, scattered: None });
        inst.flags = flags;
        self.define_run(value, result);
        Ok(())
    }

    /// Code that runs in all lanes must leave alone those that wait for another shader, and so keep off their registers.
    pub(super) fn protect_waiting_lanes(&mut self) {
        for argument in tracing::lane_state() {
            let register = self.argument(argument);
            self.push(Inst::pseudo(Kind::Keep, Arg::None, register));
        }
    }

    /// A temp in the register of an argument, which holds `source`.
    fn place_in(&mut self, argument: Argument, source: Arg) -> Arg {
        let placed = self.program.group(if argument.is_vector() { Bank::Vector } else { Bank::Scalar }, 1);
        let register = tracing::register(argument).expect("it is one of a ray's");
        for temp in placed.temps() {
            self.program.arguments.push((temp, register));
            self.program.temps[temp.index()].is_phi = true;
        }
        self.keep_in_registers(placed);
        self.push(if source == Arg::None {
            Inst::pseudo(Kind::Define, placed, source)
        } else {
            Inst::copy(placed, source)
        });
        placed
    }

    /// Of the lanes in exec, those whose tags have the highest priority.
    fn most_urgent(&mut self, tag: Arg) -> Arg {
        let is_wide = self.machine.wave_size == 64;
        let (compare, choose) = if is_wide { (s_cmp_lg_u64, s_cselect_b64) } else { (s_cmp_lg_u32, s_cselect_b32) };
        let masks = [Priority::Traversal, Priority::Other]
            .map(|least| self.op(v_cmp_le_u32, &[Arg::Constant(least.tag(0)), tag]));
        masks.into_iter().fold(Arg::EXEC, |lanes, mask| {
            self.op(compare, &[mask, Arg::ZERO]);
            self.op(choose, &[mask, lanes])
        })
    }

    /// Puts the arguments in place, picks a handle among all lanes, and jumps there with the lanes that have it.
    pub(super) fn hand_on(&mut self, value: Value) {
        let mut live = Args::new();
        for (argument, &operand) in tracing::handed_on().zip(self.function.operands(value)) {
            if self.function.op(operand) != Op::Undef {
                live.push(self.place_in(argument, self.get(operand)));
            }
        }
        let handle = [live[0], live[1]];
        live.extend(tracing::kept().map(|argument| self.argument(argument)));

        let halves = [0, 1].map(|half| self.argument(Argument::Lanes(half)));
        let all = self.run(Bank::Scalar, &halves[..self.machine.mask_dwords().into()]);
        self.push(Inst::copy(Arg::EXEC, all));
        let urgent = self.most_urgent(handle[1]);
        let lane = self.op(if self.machine.wave_size == 64 { s_ff1_i32_b64 } else { s_ff1_i32_b32 }, &[urgent]);
        let picked = handle.map(|half| self.op(v_readlane_b32, &[half, lane]));
        let masks = [0, 1].map(|half| self.op(v_cmp_eq_u32, &[picked[half], handle[half]]));
        let target = self.copy_of(Bank::Scalar, &[picked[0], Arg::Constant(self.limits().address_high)]);
        live.extend([0, 1].map(|half| self.place_in(Argument::CurrentHandle(half), picked[usize::from(half)])));
        self.set(Arg::EXEC, if self.machine.wave_size == 64 { s_and_b64 } else { s_and_b32 }, &masks);
        for register in live {
            self.keep_in_registers(register);
            self.push(Inst::pseudo(Kind::Keep, Arg::None, register));
        }
        self.keep_in_registers(target);
        self.op(s_setpc_b64, &[target]);
    }
}
