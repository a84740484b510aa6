//! Gives locations and bindings to the variables whose source names none.
//!
//! What the source does name stays. The rest take the lowest free numbers in order of declaration, and a name has one
//! number in all stages of a program.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op, StorageClass};

use super::module::{Module, Variable};
use super::reflect::{DEFAULT_BLOCK, Notes, ResourceKind};
use super::{Program, Shader, ShaderKind, fixed_function};
use crate::front::words::instructions;
use crate::support::spirv::HEADER_WORDS;

/// A decoration for a stage: the stage's index, the variable, the decoration, and its value unless it is to go.
type Assignment = (usize, u32, Decoration, Option<u32>);

struct Stage<'a> {
    index: usize,
    kind: ShaderKind,
    module: Module<'a>,
    notes: &'a Notes,
}

impl Stage<'_> {
    /// A stage that sees whole primitives has an array of each varying, whose elements share their locations.
    fn type_for_one_vertex(&self, variable: &Variable) -> u32 {
        let block = self.module.element(variable.pointee);
        let is_of_patch = [(variable.id, None), (block, Some(0))]
            .into_iter()
            .any(|(id, member)| self.module.decoration(id, member, Decoration::Patch).is_some());
        let is_arrayed = match self.kind {
            ShaderKind::TessellationControl | ShaderKind::Mesh => true,
            ShaderKind::TessellationEvaluation | ShaderKind::Geometry => variable.storage == StorageClass::Input,
            _ => false,
        };
        let array = self.module.array(variable.pointee).filter(|_| is_arrayed && !is_of_patch);
        array.map_or(variable.pointee, |(element, _)| element)
    }
}

pub fn link(program: &mut Program) {
    let stages: Vec<Stage> = (program.iter().enumerate())
        .filter_map(|(index, (kind, shader))| {
            let Shader { words, notes, .. } = shader.as_ref().ok()?;
            Some(Stage { index, kind: *kind, module: Module::new(words), notes: notes.as_ref()? })
        })
        .collect();
    let mut assignments = Vec::new();
    // Each stage's inputs are the outputs of the one before it, if there is one.
    let mut outputs = None;
    for Stage { kind, .. } in &stages {
        let sides = Vec::from_iter(outputs.into_iter().chain([(*kind, StorageClass::Input)]));
        assign_locations(&stages, &sides, &mut assignments);
        outputs = Some((*kind, StorageClass::Output));
    }
    assign_locations(&stages, outputs.as_slice(), &mut assignments);
    let moved = assign_bindings(&stages, &mut assignments);
    // OpenGL gives locations to samplers and images, which Vulkan forbids.
    for Stage { index, module, .. } in &stages {
        let opaque = module.variables.iter().filter(|variable| variable.storage == StorageClass::UniformConstant);
        assignments.extend(opaque.map(|variable| (*index, variable.id, Decoration::Location, None)));
    }

    for (index, (_, shader)) in program.iter_mut().enumerate() {
        if let Ok(Shader { words, notes: Some(notes), .. }) = shader {
            let own = assignments.iter().filter(|assignment| assignment.0 == index);
            *words = decorate(words, own.map(|&(_, id, kind, value)| (id, kind, value)));
            notes.moved_bindings.extend_from_slice(&moved);
        }
    }
}

/// Numbers one interface, of which `sides` are the ends.
fn assign_locations(stages: &[Stage], sides: &[(ShaderKind, StorageClass)], assignments: &mut Vec<Assignment>) {
    let mut taken: Vec<Range<u32>> = Vec::new();
    let mut placed: FxHashMap<String, u32> = FxHashMap::default();
    let mut sizes: FxHashMap<String, u32> = FxHashMap::default();
    let mut open = Vec::new();
    for stage @ Stage { module, .. } in stages {
        let on_interface = |variable: &&Variable| sides.contains(&(stage.kind, variable.storage));
        for variable in module.variables.iter().filter(on_interface).filter(|variable| !module.is_built_in(variable)) {
            let mut name = module.interface_name(variable);
            if stage.kind == ShaderKind::Fragment {
                name = fixed_function::written_as(&name).to_owned();
            }
            let size = module.locations(stage.type_for_one_vertex(variable));
            let block = module.element(variable.pointee);
            if let Some(location) = module.decoration(variable.id, None, Decoration::Location) {
                taken.push(location..location.saturating_add(size));
                placed.insert(name, location);
            } else if module.decoration(block, Some(0), Decoration::Location).is_some() {
                taken.extend((0..).zip(module.definition(block).1).filter_map(|(member, &member_type)| {
                    let location = module.decoration(block, Some(member), Decoration::Location)?;
                    Some(location..location.saturating_add(module.locations(member_type)))
                }));
            } else {
                // The stages may use different lengths of gl_TexCoord.
                sizes.entry(name.clone()).and_modify(|other| *other = size.max(*other)).or_insert(size);
                open.push((stage.index, variable.id, name));
            }
        }
    }
    for (stage, id, name) in open {
        let size = sizes[&name];
        let location = *placed.entry(name).or_insert_with(|| {
            let mut start = 0u32;
            while let Some(range) =
                taken.iter().find(|range| range.start < start.saturating_add(size) && start < range.end)
            {
                start = range.end;
            }
            taken.push(start..start.saturating_add(size));
            start
        });
        assignments.push((stage, id, Decoration::Location, Some(location)));
    }
}

/// Returns the resources that had to leave the binding which their source names, with that binding.
fn assign_bindings(stages: &[Stage], assignments: &mut Vec<Assignment>) -> Vec<(String, u32)> {
    // OpenGL numbers textures, images and each kind of buffer apart. A source that names a set is written for Vulkan,
    // where two kinds at one binding are aliases on purpose.
    let for_vulkan = stages.iter().any(|stage| stage.notes.names_sets);
    let mut owners: FxHashMap<(u32, u32), ResourceKind> = FxHashMap::default();
    let mut placed: FxHashMap<(String, ResourceKind, u32), u32> = FxHashMap::default();
    let mut open = Vec::new();
    let mut moved = Vec::new();
    for stage @ Stage { module, .. } in stages.iter().filter(|stage| !stage.notes.is_hlsl) {
        let bound: FxHashSet<&str> = stage.notes.bound_names.iter().map(String::as_str).collect();
        for variable in &module.variables {
            let Some(kind) = ResourceKind::of(module, variable) else { continue };
            let set = module.decoration(variable.id, None, Decoration::DescriptorSet).unwrap_or(0);
            let mut name = module.interface_name(variable);
            if bound.contains(&name[..])
                && let Some(binding) = module.decoration(variable.id, None, Decoration::Binding)
            {
                if *owners.entry((set, binding)).or_insert(kind) == kind || for_vulkan {
                    placed.insert((name, kind, set), binding);
                    continue;
                }
                moved.push((name.clone(), binding));
            }
            if name == DEFAULT_BLOCK {
                // Each stage gathers its own loose uniforms.
                name += stage.kind.name();
            }
            open.push((stage.index, variable.id, (name, kind, set)));
        }
    }
    for (stage, id, key @ (_, kind, set)) in open {
        let binding = *placed.entry(key).or_insert_with(|| {
            let free = (0..).find(|&binding| !owners.contains_key(&(set, binding))).unwrap_or_default();
            owners.insert((set, free), kind);
            free
        });
        assignments.push((stage, id, Decoration::DescriptorSet, Some(set)));
        assignments.push((stage, id, Decoration::Binding, Some(binding)));
    }
    moved
}

/// The module with these decorations in place of any that it had of their kinds. One without a value is only removed.
pub fn decorate(words: &[u32], assignments: impl Iterator<Item = (u32, Decoration, Option<u32>)>) -> Vec<u32> {
    let mut added = Vec::new();
    let mut replaced = FxHashSet::default();
    for (id, kind, value) in assignments {
        replaced.insert([id, kind as u32]);
        added.extend(value.map(|value| [4 << 16 | Op::Decorate as u32, id, kind as u32, value]));
    }
    let mut pending = Some(added.as_flattened());
    let mut linked = words[..HEADER_WORDS].to_vec();
    for (op, instruction) in instructions(words) {
        if op.is_type() || op == Op::Line {
            linked.extend(pending.take().unwrap_or_default());
        }
        if op != Op::Decorate || !replaced.contains(&[instruction[1], instruction[2]]) {
            linked.extend(instruction);
        }
    }
    linked
}
