//! RADV's machine code for a shader, made ready for the emulator.
//!
//! That code is known to work on hardware. So where it agrees with ours, it vouches for our reading of SPIR-V, for our
//! ABI and for the emulator, which no check that we wrote alone can do.
//!
//! Vulkan has no call that tells how to launch code, but RADV's pipeline cache holds each shader with all that the
//! driver itself needs. [`stored`] cuts a shader out of that, [`fields`] finds out where this build of Mesa keeps each
//! fact, and [`convention`] turns the facts into an [`Abi`](crate::back::amd::abi::Abi).

mod alone;
mod convention;
mod fields;
mod stored;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use spirv::{GlslStd450Op as Glsl, Op};

use crate::back::Target;
use crate::back::amd::Executable;
use crate::back::amd::isa::Generation;
use crate::back::amd::stage::{HardwareStage, is_wrapped};
use crate::driver::{Drivers, Order, Purpose, find};
use crate::front::words::instructions;
use crate::ir::Shader;
use crate::support::error::{Error, Result};
use fields::Fields;
use stored::Stored;

pub struct Witness {
    pub executable: Executable,
    /// What a back face has in the argument that tells the face.
    pub back_face: u32,
    /// Whether the shader calls a function that Vulkan lets err by far more than rounding does.
    pub has_loose_function: bool,
    /// With Vulkan's memory model, the driver lets an access be cached if no barrier orders it.
    pub has_memory_model: bool,
}

/// One thread's way to RADV.
pub struct Radv {
    drivers: Drivers,
}

impl Radv {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { drivers: Drivers::new(timeout) }
    }

    /// The name of the driver. Fails if there is none for the generation, or none whose code can be launched.
    pub fn name(generation: Generation) -> Result<String> {
        let found = find(Target::Radv(generation), Purpose::Code)?;
        Self::fields(generation)?;
        Ok(format!("{}, {}", found.about.device, found.about.version))
    }

    fn fields(generation: Generation) -> Result<Arc<Fields>> {
        static KNOWN: Mutex<BTreeMap<Generation, Result<Arc<Fields>>>> = Mutex::new(BTreeMap::new());
        let find = || {
            let mut radv = Self::new(None);
            let fields = Fields::find(&mut |order| radv.compile(generation, order));
            let unknown = |error| {
                let advice = "Mesa 25.0 is known to work, and VK_ICD_FILENAMES picks a build";
                Error::unsupported(format!("cannot tell how this RADV launches its code: {error}. {advice}"))
            };
            fields.map(Arc::new).map_err(unknown)
        };
        KNOWN.lock().expect("no holder panics").entry(generation).or_insert_with(find).clone()
    }

    fn compile(&mut self, generation: Generation, order: &Order) -> Result<Stored> {
        Stored::cut_out(self.drivers.build(Target::Radv(generation), order, Purpose::Code)?, generation)
    }

    /// `ours` is the same shader as we have compiled it, and `shader` its declarations.
    pub fn witness(&mut self, order: &Order, shader: &Shader, ours: &Executable) -> Result<Witness> {
        let machine = ours.code.machine;
        let fields = Self::fields(machine.generation)?;
        if shader.stage.traces_rays() {
            return Err(Error::unsupported("its ray tracing shaders call each other in a way of their own"));
        } else if order.declares(spirv::Capability::ComputeDerivativeGroupQuadsKHR) {
            return Err(Error::unsupported("it takes derivatives in compute shaders only along rows"));
        }
        let mut shaders = if is_wrapped(shader.stage) {
            let order = Order { wants_object: true, ..order.clone() };
            Stored::of_object(
                &self.drivers.build(Target::Radv(machine.generation), &order, Purpose::Code)?.stored,
                machine,
            )?
        } else {
            vec![self.compile(machine.generation, order)?]
        };
        if shaders[0].code.machine != machine {
            return Err(Error::unsupported("it takes waves of another size"));
        }
        if machine.generation == Generation::Gfx1150 && !fields.sets_priority {
            // Without a GPU, Mesa 25.0 takes this chip for its predecessor.
            shaders.iter_mut().for_each(|stored| stored.code.machine.generation = Generation::Gfx1100);
        }
        let executable = |stored: &Stored, hardware, ours: &Executable, copy| -> Result<Executable> {
            let abi = convention::abi(&fields, stored, order, shader, hardware, &ours.abi)?;
            Ok(Executable { code: stored.code.clone(), abi, copy })
        };
        // Up to gfx1030, a geometry shader that is compiled alone does without NGG.
        let executable = match &shaders[..] {
            [main, copy] => {
                let copy = executable(copy, HardwareStage::Vertex, ours.copy.as_deref().unwrap_or(ours), None)?;
                let hardware = HardwareStage::Geometry { is_merged: machine.generation >= Generation::Gfx900 };
                executable(main, hardware, ours, Some(Box::new(copy)))?
            }
            all => executable(&all[0], HardwareStage::of(machine.generation, shader.stage), ours, None)?,
        };
        let back_face = if fields.has_float_face { (-1f32).to_bits() } else { 0 };
        let has_memory_model = order.declares(spirv::Capability::VulkanMemoryModel);
        Ok(Witness { executable, back_face, has_loose_function: has_loose_function(&order.words), has_memory_model })
    }
}

/// Vulkan allows `atan` an error of 4,096 units in the last place, and derives the others from it or from `exp`.
fn has_loose_function(words: &[u32]) -> bool {
    instructions(words).any(|(op, w)| {
        let function = w.get(4).copied().and_then(Glsl::from_u32).filter(|_| op == Op::ExtInst);
        function.is_some_and(|function| (Glsl::Asin..=Glsl::Atan2).contains(&function))
    })
}
