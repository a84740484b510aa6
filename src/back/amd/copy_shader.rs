//! The program that exports what a geometry shader has emitted, on the generations without NGG.
//!
//! The hardware runs it as a vertex shader, and gives each lane the dword at which its vertex starts in the ring.

use super::abi::{Abi, Argument};
use super::assemble::MachineCode;
use super::emit::emit_straight;
use super::isa::Opcode::*;
use super::isa::{Flags, Machine, Reg, export};
use super::mir::{Arg, Inst};
use super::rings::{OUTPUT_INTERLEAVE, Ring};
use super::scratch::MAX_BUFFER_OFFSET;
use crate::ir::{Shader, Slot};
use crate::support::error::Result;

const TABLE: Arg = Arg::Fixed(Reg::sgpr(0));
const DESCRIPTOR: Arg = Arg::Fixed(Reg::sgpr(4));
const ADDRESS: Arg = Arg::Fixed(Reg::vgpr(0));

struct Writer<'a> {
    code: Vec<Inst>,
    abi: Abi,
    /// The dword `n` of these is loaded into VGPR `n + 1`.
    emitted: &'a [Slot],
}

pub fn build(machine: Machine, shader: &Shader, emitted: &[Slot]) -> Result<(MachineCode, Abi)> {
    let arguments = vec![
        (Argument::Rings(0), Reg::sgpr(0)),
        (Argument::Rings(1), Reg::sgpr(1)),
        (Argument::VertexId, Reg::vgpr(0)),
    ];
    let mut writer = Writer { code: Vec::new(), abi: Abi { arguments, sgprs: 8, vgprs: 1, ..Abi::default() }, emitted };
    writer.load(4 * OUTPUT_INTERLEAVE * u32::from(shader.primitives.vertices));
    writer.export_positions(machine);
    writer.export_parameters();
    writer.code.push(Inst::new(s_endpgm, Arg::None, &[]));
    Ok((emit_straight(machine, &writer.code)?, writer.abi))
}

impl Writer<'_> {
    fn new_vgpr(&mut self) -> Arg {
        self.abi.vgprs += 1;
        Arg::Fixed(Reg::vgpr(self.abi.vgprs - 1))
    }

    /// A vertex's dwords are `stride` bytes apart.
    fn load(&mut self, stride: u32) {
        let descriptor = Inst::new(s_load_dwordx4, DESCRIPTOR, &[TABLE]);
        self.code.push(Inst { immediate: Ring::EmittedVertices.offset() as i32, ..descriptor });
        self.code.push(Inst::new(v_lshlrev_b32, ADDRESS, &[Arg::Constant(2), ADDRESS]));
        let mut offset = 0;
        for _ in self.emitted {
            if offset > MAX_BUFFER_OFFSET {
                let sum = Inst::new(v_add_co_u32, ADDRESS, &[Arg::Constant(std::mem::take(&mut offset)), ADDRESS]);
                self.code.push(Inst { results: [ADDRESS, Arg::Fixed(Reg::VCC)], ..sum });
            }
            let load = Inst::new(buffer_load_dword, self.new_vgpr(), &[ADDRESS, DESCRIPTOR, Arg::ZERO]);
            self.code.push(Inst { immediate: offset as i32, flags: Flags::OFFEN | Flags::GLC, ..load });
            offset += stride;
        }
    }

    fn loaded(&self, location: u8) -> [Arg; 4] {
        [0, 1, 2, 3].map(|component| {
            let index = self.emitted.iter().position(|&slot| slot == Slot { location, component });
            index.map_or(Arg::None, |index| Arg::Fixed(Reg::vgpr(index as u16 + 1)))
        })
    }

    fn compute(&mut self, opcode: super::isa::Opcode, sources: &[Arg]) -> Arg {
        let result = self.new_vgpr();
        self.code.push(Inst::new(opcode, result, sources));
        result
    }

    fn export(&mut self, target: i32, components: [Arg; 4]) {
        self.code.push(Inst { immediate: target, ..Inst::new(exp, Arg::None, &components) });
    }

    fn export_positions(&mut self, machine: Machine) {
        let mut position = self.loaded(Slot::POSITION);
        for (component, default) in position.iter_mut().zip([0f32, 0.0, 0.0, 1.0]).filter(|(it, _)| **it == Arg::None) {
            *component = self.compute(v_mov_b32, &[Arg::Constant(default.to_bits())]);
        }
        let [size, mut layer, mut viewport] =
            [Slot::POINT_SIZE, Slot::LAYER, Slot::VIEWPORT].map(|it| self.loaded(it)[0]);
        if viewport != Arg::None && machine.generation.limits().viewport_with_layer {
            let low = if layer == Arg::None { Arg::ZERO } else { layer };
            layer = self.compute(v_lshl_or_b32, &[std::mem::replace(&mut viewport, Arg::None), Arg::Constant(16), low]);
        }
        let all = [
            (Slot::POSITION, position),
            (Slot::POINT_SIZE, [size, Arg::None, layer, viewport]),
            (Slot::DISTANCES, self.loaded(Slot::DISTANCES)),
            (Slot::DISTANCES + 1, self.loaded(Slot::DISTANCES + 1)),
        ];
        for (location, components) in all.into_iter().filter(|(_, components)| *components != [Arg::None; 4]) {
            self.export(export::POSITION + self.abi.positions.len() as i32, components);
            self.abi.positions.push(location);
        }
        self.code.last_mut().expect("there is always a position").flags = Flags::DONE;
    }

    fn export_parameters(&mut self) {
        let locations = self.emitted.chunk_by(|a, b| a.location == b.location).map(|slots| slots[0].location);
        for location in locations.filter(|&location| !matches!(location, Slot::POSITION | Slot::POINT_SIZE)) {
            self.export(export::PARAMETER + self.abi.parameters.len() as i32, self.loaded(location));
            self.abi.parameters.push(location);
        }
    }
}
