//! Reads SPIR-V into IR. `docs/spirv-input.md` lists what is accepted.
//!
//! The words are read in place, twice. [`module`] indexes them; then the [`translator`] walks the
//! entry point in the order of its structured control flow, inlining each call as it meets it and
//! skipping what constant conditions make dead.
//!
//! Only scalars and vectors become IR values. Aggregates are lists of such *leaves*, and pointers
//! are symbolic until something is loaded or stored through them. The reader makes no phis:
//! whatever crosses control flow goes through a private variable, which the optimizer promotes.
//!
//! A few facts show only after the place where they matter, such as a value that is used outside
//! the construct which defines it. The walk then notes them in the index, carries on to find the
//! others, and starts again. glslang's modules need one walk, and optimized ones at most two.

mod arithmetic;
mod carry;
mod composite;
mod cooperative;
mod decoration;
mod emitter;
mod flow;
mod globals;
mod glsl;
mod handle;
mod image;
mod interface;
mod invariance;
mod item;
mod layouts;
mod matrix;
mod memory;
mod module;
mod open_constants;
mod pointer;
mod primitives;
mod private;
mod query;
mod repair;
mod sources;
mod specialize;
mod structure;
mod subgroup;
mod switch;
mod tracing;
mod translator;
mod traversal;
mod types;
mod validate;
mod variable_pointer;
mod varyings;
mod vendor;

pub use open_constants::{OpenConstant, open_constants};
pub use sources::embedded_sources;
pub use specialize::{Constant, specialize, specialize_by_id, specialize_named};
pub use validate::{Validator, validate};

use std::borrow::Cow;

use spirv::{Capability, ExecutionModel, Op as Spv};

use crate::ir::matrix::Layout;
use crate::ir::{Builder, Form, Shader, Stage};
use crate::support::error::{Error, Result};
use crate::support::spirv::grammar;
use crate::support::spirv::{instructions, place};

/// Each is a unit, and reads the whole module.
pub const MAX_ENTRY_POINTS: usize = 4096;

pub struct EntryPoint {
    pub name: String,
    pub stage: Stage,
}

/// The module's entry points. Only a library may have none.
pub fn entry_points(words: &[u32]) -> Result<Vec<EntryPoint>> {
    let mut found = Vec::new();
    let mut is_library = false;
    for instruction in instructions(words)? {
        let (at, w) = instruction?;
        match Spv::from_u32(w[0] & 0xffff) {
            Some(Spv::EntryPoint) if found.len() == MAX_ENTRY_POINTS => {
                return Err(Error::limit(format!("the module has over {MAX_ENTRY_POINTS} entry points")));
            }
            Some(Spv::EntryPoint) if w.len() > 3 => {
                let stage = stage(w[1]).map_err(|error| place(error, words, at))?;
                found.push(EntryPoint { name: grammar::string(&w[3..]), stage });
            }
            Some(Spv::Capability) => {
                is_library |= [Capability::Linkage, Capability::GraphARM].iter().any(|&it| w[1..] == [it as u32]);
            }
            Some(Spv::Extension | Spv::ExtInstImport | Spv::MemoryModel) => {}
            _ if found.is_empty() => {}
            _ => break,
        }
    }
    if found.is_empty() && !is_library { Err(Error::invalid("the module has no entry point")) } else { Ok(found) }
}

fn stage(model: u32) -> Result<Stage> {
    use ExecutionModel as Model;
    Ok(match Model::from_u32(model).ok_or_else(|| Error::unsupported(format!("the execution model {model}")))? {
        Model::Vertex => Stage::Vertex,
        Model::TessellationControl => Stage::TessellationControl,
        Model::TessellationEvaluation => Stage::TessellationEvaluation,
        Model::Geometry => Stage::Geometry,
        Model::Fragment => Stage::Fragment,
        Model::GLCompute => Stage::Compute,
        Model::TaskNV | Model::TaskEXT => Stage::Task,
        Model::MeshNV | Model::MeshEXT => Stage::Mesh,
        Model::RayGenerationKHR => Stage::RayGeneration,
        Model::IntersectionKHR => Stage::Intersection,
        Model::AnyHitKHR => Stage::AnyHit,
        Model::ClosestHitKHR => Stage::ClosestHit,
        Model::MissKHR => Stage::Miss,
        Model::CallableKHR => Stage::Callable,
        Model::Kernel => return Err(Error::unsupported("OpenCL kernels")),
    })
}

pub struct Options<'a> {
    pub form: Form,
    /// Values for specialization constants by id, as the user wrote them. Hexadecimal gives a float's bits.
    pub specialization: &'a [(u32, String)],
    /// Grants no float permissions.
    pub exact_float: bool,
    /// How the target holds cooperative matrices in a shader with these declarations.
    pub matrices: &'a dyn Fn(&Shader) -> Result<Layout>,
}

/// One worker's buffers.
#[derive(Default)]
pub struct Reader {
    module: module::Module,
    types: types::Types,
    items: item::Items,
    privates: private::Privates,
    interface: interface::Interface,
    flow: flow::Flow,
    template_indices: carry::TemplateIndices,
}

impl Reader {
    /// Fills in `shader`, starts `builder` and emits the entry point. The caller finishes the builder.
    pub fn read(
        &mut self,
        words: &[u32],
        entry: usize,
        options: &Options,
        builder: &mut Builder,
        shader: &mut Shader,
    ) -> Result<()> {
        self.module.index(words)?;
        let mut words = Cow::Borrowed(words);
        if options.form == Form::Vector {
            self.module.check_carried()?;
            for repair in [layouts::repaired, repair::without_false_biases] {
                if let Some(repaired) = repair(&self.module, &words)? {
                    self.module.index(&repaired)?;
                    words = Cow::Owned(repaired);
                }
            }
        }
        let words = &*words;
        if self.module.has_invariant {
            invariance::mark_invariant_computations(&mut self.module, words);
        }
        let at = *self.module.entry_points.get(entry).ok_or_else(|| Error::invalid("no such entry point"))?;
        let mut work = 0;
        self.interface.emitted.clear();
        self.types.matrix_layout = Layout { lanes: 64, repeats_factors: true };
        loop {
            let mut translator = translator::Translator::new(self, words, options, builder, shader, work);
            translator.entry_point(at as usize)?;
            if !translator.must_repeat {
                return Ok(());
            }
            work = translator.work;
        }
    }
}

#[cfg(test)]
mod tests;
