//! Judges RADV's code for a shader on the launches that ours has passed.

use super::compare::Difference;
use super::drift::{self, Run};
use super::inputs::{Candidate, Kind};
use super::{Program, Steps};
use crate::check::launch::{Emulated, Fault, Outcome};
use crate::check::witness::Witness;
use crate::ir::{Properties, Slot, Stage};

/// How many times as far as rounding an op may err in a shader with inverse trigonometry. With the rounds and the
/// margin of [`drift`], that comes to about the 4,096 units in the last place that Vulkan allows.
const LOOSENESS: f64 = 256.0;
/// What the driver's code may take beyond a launch's budget. It has its culling to pass over.
const EXTRA_STEPS: u64 = 4096;

pub struct Against<'a> {
    machine: Emulated<'a>,
    looseness: f64,
    has_floats: bool,
    pub steps: Steps,
    /// What the emulator has lacked on a launch.
    pub lacking: Option<String>,
}

impl<'a> Against<'a> {
    pub fn new(source: Program<'a>, witness: &'a Witness) -> Result<Self, Fault> {
        let mut machine = Emulated::of_executable(source.shader, &witness.executable)?;
        machine.keeps_time = true;
        machine.back_face = witness.back_face;
        machine.checks_coherence = !witness.has_memory_model;
        // Mesa 25.0 leaves that wait out of mesh shaders.
        machine.checks_ring_order = source.shader.stage != Stage::Mesh;
        let function = source.function;
        let floats = Properties::FLOAT_OPERANDS | Properties::FLOAT_RESULT;
        Ok(Self {
            machine,
            looseness: if witness.has_loose_function { LOOSENESS } else { 1.0 },
            has_floats: function.values().any(|value| function.op(value).is(floats)),
            steps: Steps::default(),
            lacking: None,
        })
    }

    /// `ours` is the outcome of our machine code, and `last` that of the IR which it came from.
    pub fn check(&mut self, candidate: &Candidate, source: Run, last: Run, ours: &Outcome) -> Result<(), Difference> {
        // A driver owes nothing for a NaN or an infinity.
        if candidate.kind == Kind::Edges && self.has_floats {
            return Ok(());
        }
        let launch = &candidate.launch;
        let mut theirs = self.machine.run_for(launch, launch.budget + EXTRA_STEPS);
        if let Some(Fault::Unsupported(lacking)) = theirs.fault {
            self.lacking = Some(lacking);
            return Ok(());
        }
        // The pipeline draws triangles, so the driver may leave the size of points out.
        let size = (Slot::POINT_SIZE, 0);
        if let Some(sizes) = source.outcome.outputs.get(&size) {
            theirs.outputs.entry(size).or_insert_with(|| sizes.clone());
        }
        drift::judge_outcome(launch, &theirs, source, last, self.looseness)?;
        if theirs.fault.is_none() {
            self.steps +=
                Steps { ours: ours.steps, theirs: theirs.steps, our_cycles: ours.cycles, their_cycles: theirs.cycles };
        }
        Ok(())
    }
}
