//! Tells a loader how to run a shader: where its arguments go, what it takes, and what its exports mean.

use super::abi::{self, Abi, Argument};
use super::isa::Machine;
use super::stage::HardwareStage;
use crate::back::Statistics;
use crate::back::output::LaunchItem;
use crate::ir::{Shader, Slot, Stage};

fn argument_name(argument: Argument) -> String {
    use Argument::*;
    let half = |half: u8| ["low", "high"][usize::from(half)];
    let axis = |axis: u8| ["x", "y", "z", "w"][usize::from(axis)];
    match argument {
        ScratchBase(part) => format!("scratch_base {}", half(part)),
        Rings(part) => format!("ring_table {}", half(part)),
        GroupCounts => "group_counts".into(),
        Counts => "wave_counts".into(),
        RingOffset => "ring_offset".into(),
        MeshId => "mesh_id".into(),
        TaskRings(part) => format!("ring_table {}", half(part)),
        TessLayout => "tess_layout".into(),
        VertexStride => "vertex_stride".into(),
        LdsLayout => "lds_layout".into(),
        RingEntry => "ring_entry".into(),
        Collision => "collision".into(),
        Rotations => "rotations".into(),
        Streamout => "streamout".into(),
        PatchOffset => "patch_offset".into(),
        LevelOffset => "level_offset".into(),
        GeometryOffset => "geometry_offset".into(),
        GeometryWave => "geometry_wave".into(),
        InvocationId => "invocation_id".into(),
        PatchIndex => "patch_index".into(),
        TessCoord(part) => format!("tess_coord {}", axis(part)),
        PatchId => "patch_id".into(),
        VertexBuffers => "vertex_buffers".into(),
        BaseVertex => "base_vertex".into(),
        DrawIndex => "draw_index".into(),
        BaseInstance => "base_instance".into(),
        SetTable => "set_table".into(),
        Set(set) => format!("set {set}"),
        PushConstants => "push_constants".into(),
        PushConstant(dword) => format!("push_constant {dword}"),
        ViewIndex => "view_index".into(),
        WorkgroupCount(part) => format!("workgroup_count {}", axis(part)),
        WorkgroupCountAddress(part) => format!("workgroup_count_address {}", half(part)),
        Setting => "setting".into(),
        WorkgroupId(part) => format!("workgroup_id {}", axis(part)),
        WaveInfo => "wave_info".into(),
        PrimitiveMask => "primitive_mask".into(),
        ScratchOffset => "scratch_offset".into(),
        VertexId => "vertex_id".into(),
        PrimitiveId => "primitive_id".into(),
        Connectivity(part) => format!("connectivity {part}"),
        InstanceId => "instance_id".into(),
        LocalId(part) => format!("local_id {}", axis(part)),
        Barycentric(kind, part) => {
            format!("{} {}", abi::BARYCENTRICS[usize::from(kind)].name(), ["i", "j"][usize::from(part)])
        }
        FragCoord(part) => format!("frag_coord {}", axis(part)),
        FrontFace => "front_face".into(),
        Ancillary => "ancillary".into(),
        SampleCoverage => "sample_coverage".into(),
        Pixel => "pixel".into(),
        CurrentHandle(part) => format!("current_handle {}", ["address", "tag"][usize::from(part)]),
        Handle(part) => format!("handle {}", ["address", "tag"][usize::from(part)]),
        Lanes(part) => format!("lanes {}", half(part)),
        Callables(part) => format!("callables {}", ["low", "high", "stride"][usize::from(part)]),
        Traversal => "traversal".into(),
        LaunchSize(part) => format!("launch_size {}", axis(part)),
        LaunchId(part) => format!("launch_id {}", axis(part)),
        StackPointer => "stack_pointer".into(),
        Data => "data".into(),
        Attributes => "attributes".into(),
        RayWord(word) => format!("ray_word {word}"),
    }
}

fn location_name(location: u8) -> String {
    match location {
        Slot::POSITION => "position".into(),
        Slot::POINT_SIZE => "point_size_layer_viewport".into(),
        Slot::LAYER => "layer".into(),
        Slot::VIEWPORT => "viewport".into(),
        Slot::PRIMITIVE_ID => "primitive_id".into(),
        Slot::POINT_COORD => "point_coord".into(),
        Slot::SECOND_COLOR => "second_color".into(),
        Slot::DISTANCES.. => format!("distances {}", location - Slot::DISTANCES),
        _ => format!("location {location}"),
    }
}

fn resources(shader: &Shader, machine: Machine, abi: &Abi, statistics: &Statistics) -> Vec<(&'static str, u32)> {
    let users = abi.arguments.iter().filter(|(argument, _)| argument.is_user_sgpr()).count() as u32;
    // The two before them count, unless the hardware has put its own between.
    let hardware = HardwareStage::of(machine.generation, shader.stage);
    let before = u32::from(hardware.first_user_sgpr(shader.stage)) - if hardware.is_merged() { 8 } else { 0 };
    let kept = |bits| if abi.denormals.flushes(bits) { 0 } else { 3 };
    let mut resources = vec![
        ("wave_size", machine.wave_size.into()),
        ("vgprs", statistics.vgprs.unwrap_or(0)),
        ("shared_vgprs", u32::from(abi.shared_vgprs).next_multiple_of(8)),
        ("sgprs", statistics.sgprs.unwrap_or(0)),
        ("user_sgprs", before + users),
        ("lds", abi.lds),
        ("scratch", statistics.scratch.unwrap_or(0)),
        ("float_mode", kept(32) << 4 | kept(16) << 6),
    ];
    if matches!(hardware, HardwareStage::Vertex | HardwareStage::Ngg | HardwareStage::Geometry { .. }) {
        resources.push(("clip_distances", shader.primitives.clip_distances.into()));
    }
    match shader.stage {
        Stage::TessellationControl => {
            resources.extend([("vertex_slots", abi.vertex_slots), ("patch_lds", abi.patch_lds)])
        }
        Stage::Geometry => {
            resources.extend([
                ("ngg", (hardware == HardwareStage::Ngg).into()),
                ("vertex_dwords", abi.emitted.len() as u32),
            ]);
        }
        Stage::Mesh => resources.push(("group_size", abi.group_size)),
        _ if hardware == HardwareStage::Ray => {
            resources.retain(|&(name, _)| name != "user_sgprs");
            resources.push(("stack_frame", abi.stack_frame));
        }
        Stage::Compute | Stage::Task => {
            let names = ["workgroup_size_x", "workgroup_size_y", "workgroup_size_z"];
            resources.extend(names.into_iter().zip(shader.workgroup_size));
        }
        Stage::Fragment => {
            let bits = abi.arguments.iter().filter_map(|(argument, _)| argument.input_bit());
            resources.extend([
                ("input_enable", bits.fold(0, |all, bit| all | 1 << bit)),
                ("discards", abi.discards.into()),
                ("interlocks", abi.interlocks.into()),
                ("exports_depth", abi.depth.depth.into()),
                ("exports_stencil", abi.depth.stencil.into()),
                ("exports_sample_mask", abi.depth.sample_mask.into()),
                ("half_colors", abi.half_colors.into()),
            ]);
        }
        _ => resources.extend([("ngg", hardware.is_merged().into()), ("passthrough", abi.is_passthrough.into())]),
    }
    resources
}

fn arguments(machine: Machine, abi: &Abi) -> Vec<LaunchItem> {
    Vec::from_iter(abi.arguments.iter().map(|&(argument, reg)| LaunchItem {
        kind: "argument".into(),
        name: argument_name(argument),
        register: Some(reg.display(1, machine.generation).to_string()),
        value: None,
    }))
}

/// The items of a geometry shader's second program. Its exports are the unit's.
pub fn describe_copy(machine: Machine, abi: &Abi) -> Vec<LaunchItem> {
    let item =
        |kind: &str, name: String, value| LaunchItem { kind: kind.into(), name, register: None, value: Some(value) };
    let mut items = arguments(machine, abi);
    items.iter_mut().for_each(|item| item.name.insert_str(0, "copy "));
    items.push(item("resource", "copy vgprs".into(), abi.vgprs.into()));
    items.push(item("resource", "copy sgprs".into(), abi.sgprs.into()));
    for (kind, locations) in [("parameter", &abi.parameters), ("position", &abi.positions)] {
        items.extend((0..).zip(locations).map(|(index, &location)| item(kind, location_name(location), index)));
    }
    items
}

pub fn describe(shader: &Shader, machine: Machine, abi: &Abi, statistics: &Statistics) -> Vec<LaunchItem> {
    let mut items = arguments(machine, abi);
    let mut add = |kind: &str, name: String, value: u32| {
        items.push(LaunchItem { kind: kind.into(), name, register: None, value: Some(value) });
    };
    for (name, value) in resources(shader, machine, abi, statistics) {
        add("resource", name.into(), value);
    }
    let bound = shader.variables.iter().zip(&abi.offsets).filter(|(variable, _)| variable.space.has_descriptor());
    let bindings = std::collections::BTreeMap::from_iter(bound.map(|(it, &offset)| ((it.set, it.binding), offset)));
    for ((set, binding), offset) in bindings {
        add("descriptor", format!("set {set} binding {binding}"), offset);
    }
    let is_used = |location| shader.stage == Stage::Fragment || location != abi::SPARE_PARAMETER;
    for (index, &location) in (0..).zip(&abi.parameters).filter(|&(_, &location)| is_used(location)) {
        let kind = match (abi.explicit >> index & 1, abi.flat >> index & 1) {
            _ if shader.stage == Stage::Mesh && abi.is_per_primitive(location) => "primitive_parameter",
            (1, _) => "per_vertex_parameter",
            (_, 1) => "flat_parameter",
            _ => "parameter",
        };
        add(kind, location_name(location), index);
    }
    for (kind, locations) in [("position", &abi.positions), ("color", &abi.colors)] {
        (0..).zip(locations).for_each(|(index, &location)| add(kind, location_name(location), index));
    }
    items
}
