//! What each instruction must come after, and what starting it early does to the registers.

use std::ops::Range;

use super::Role;
use crate::back::amd::cost::Timing;
use crate::back::amd::isa::{Extra, Format, Opcode, Traits};
use crate::back::amd::mir::{Kind, Row, Temp};
use crate::back::amd::pressure::Pressure;
use crate::back::amd::program::MachineProgram;

pub const NONE: u32 = u32::MAX;

/// One instruction, with those after it that read its SCC.
pub struct Node {
    pub rows: Range<u32>,
    pub role: Role,
    /// Whether it may go ahead of earlier nodes.
    pub can_move: bool,
    pub timing: Timing,
    /// In `Graph::inputs`.
    pub inputs: Range<u32>,
    /// A store or a load that it stays behind, without waiting for it.
    pub follows: u32,
    /// By bank, the registers that start to live with it.
    pub defined: [u8; 2],
}

/// A temp that a node reads.
#[derive(Clone, Copy)]
pub struct Input {
    /// The node that wrote it.
    pub writer: u32,
    pub temp: Temp,
    /// Whether this is its last use.
    pub dies: bool,
}

#[derive(Clone, Copy)]
struct Access {
    writer: u32,
    /// The last since it was written.
    reader: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub inputs: Vec<Input>,
    /// By node and bank, the registers that are live before it.
    pub live: Vec<[i16; 2]>,
    /// By temp, the nodes that have yet to read it.
    pub readers: Vec<u32>,
    temps: Vec<Access>,
    /// The last store to other memory and to LDS.
    stores: [u32; 2],
    /// The last store or coherent load.
    ordered: u32,
}

impl Graph {
    pub fn inputs_of(&self, node: usize) -> &[Input] {
        let Range { start, end } = self.nodes[node].inputs;
        &self.inputs[start as usize..end as usize]
    }

    pub fn build(&mut self, program: &MachineProgram, pressure: &Pressure) {
        self.nodes.clear();
        self.inputs.clear();
        self.live.clear();
        self.temps.clear();
        self.temps.resize(program.temps.len(), Access { writer: NONE, reader: NONE });
        self.readers.clear();
        self.readers.resize(program.temps.len(), 0);
        self.stores = [NONE; 2];
        self.ordered = NONE;
        // The last node that has written SCC.
        let mut scc_writer = NONE;
        for (position, (opcode, row)) in (0..).zip(program.iter()).filter(|(_, (_, row))| row.kind != Kind::Removed) {
            let role = Role::of(opcode, row);
            if !opcode.is(Traits::READS_SCC) {
                self.start_node(program, position, role);
                self.live.push(pressure.at(position));
            } else if scc_writer as usize + 1 == self.nodes.len() && role == Role::Arithmetic {
                self.nodes[scc_writer as usize].timing.issue += 2;
            } else {
                // Nothing may come between the two, so neither may they be passed.
                self.nodes.get_mut(scc_writer as usize).into_iter().for_each(|writer| writer.stop());
                self.start_node(program, position, Role::Barrier);
                self.live.push(pressure.at(position));
            }
            if row.writes_scc_as(opcode) {
                scc_writer = self.nodes.len() as u32 - 1;
            }
            self.add_row(program, pressure, position, opcode, row);
        }
    }

    fn start_node(&mut self, program: &MachineProgram, position: u32, role: Role) {
        let opcode = program.opcodes[position as usize];
        let row = &program.rows[position as usize];
        let node = self.nodes.len() as u32;
        let is_lds = usize::from(opcode.format() == Format::Ds);
        let follows = match role {
            Role::Load => self.stores[is_lds],
            Role::CoherentLoad => std::mem::replace(&mut self.ordered, node),
            Role::Store => {
                self.stores[is_lds] = node;
                self.ordered = node;
                NONE
            }
            _ => NONE,
        };
        let timed = match row.kind {
            Kind::Copy if row.results[0].is_vector() || row.sources[0].is_vector() => Opcode::v_mov_b32,
            _ => opcode,
        };
        let timing = Timing::of_opcode(timed, row.extra == Extra::None, program.machine);
        let inputs = self.inputs.len() as u32;
        let can_move = !matches!(role, Role::Barrier | Role::Store);
        self.nodes.push(Node {
            rows: position..position,
            role,
            can_move,
            timing,
            inputs: inputs..inputs,
            follows,
            defined: [0; 2],
        });
    }

    #[inline]
    fn add_row(&mut self, program: &MachineProgram, pressure: &Pressure, position: u32, opcode: Opcode, row: &Row) {
        let index = self.nodes.len() as u32 - 1;
        let node = &mut self.nodes[index as usize];
        row.for_each_use(program.scattered, |temp: Temp| {
            let access = &mut self.temps[temp.index()];
            if access.reader != index && access.writer != index {
                let dies = pressure.ranges.ends_at(temp, position + 1);
                self.inputs.push(Input { writer: access.writer, temp, dies });
                self.readers[temp.index()] += 1;
                access.reader = index;
            }
        });
        row.for_each_definition(|temp| {
            let access = &mut self.temps[temp.index()];
            let is_second_step = opcode == Opcode::v_interp_p2_f32;
            // What writes a temp again stays behind all that came before.
            node.can_move &= access.writer == NONE && !program.temps[temp.index()].is_phi || is_second_step;
            node.defined[temp.bank() as usize] += u8::from(!is_second_step);
            *access = Access { writer: index, reader: NONE };
        });
        node.rows.end = position + 1;
        node.inputs.end = self.inputs.len() as u32;
    }
}

impl Node {
    fn stop(&mut self) {
        self.role = Role::Barrier;
        self.can_move = false;
    }
}
