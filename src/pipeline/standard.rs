//! The passes, in their order. `docs/architecture.md` says what each does.

use bevy_ecs::world::EntityRef;

use super::read::{read_module, read_shader};
use super::step::Step::{self, *};
use super::step::{analysis, emit, only, plan, repeat, rewrite};
use super::validate::validate;
use crate::analysis::{divergence, liveness};
use crate::back::{amd, spirv, x86};
use crate::ir::{Markers, Ops, Shader, Space};
use crate::opt::{self, Loops, Promotion, Rounds};

/// The name of the optimizer's passes together, and of the IR that they leave.
pub const OPTIMIZER: &str = "optimize";

/// From the input to the optimized function, which is the same for targets that are alike.
pub fn front() -> Vec<Step> {
    let each_loop = [
        analysis("induction", opt::induction).optional(),
        plan("closed_forms", opt::closed_forms),
        plan("unroll", opt::unroll),
        plan("reduce_strength", opt::reduce_strength),
    ];
    let loops = [
        repeat(each_loop, has_next_loop),
        only(is_shader, [plan("hoist", opt::hoist)]),
        analysis("ranges", opt::ranges).optional(),
    ];
    let round = [
        only(
            is_shader,
            [plan("promote", opt::promote), plan("structure", opt::structure), plan("flatten", opt::flatten)],
        ),
        only(has_loops, loops),
        only(has_variables_in_memory, [plan("unread", opt::unread), plan("forward_arrays", opt::forward_arrays)]),
        only(has_conditions, [plan("bounds", opt::bounds)]),
        only(has_indexed_arrays, [plan("promote_arrays", opt::promote_arrays)]),
        UsersPasses,
        rewrite("sweep", opt::sweep).optional(),
        only(was_swept, [analysis("liveness", liveness)]),
    ];
    vec![
        only(is_shader, [rewrite("read", read_shader)]),
        only(has::<x86::Context>, [rewrite("read", read_module)]),
        EndOfReading,
        analysis("liveness", liveness),
        Unless("sweep", vec![repeat(round, goes_on)]),
        Milestone(OPTIMIZER),
        Measures,
    ]
}

/// Each target is the systems that its marker component selects.
pub fn back() -> Vec<Step> {
    let for_amd = [
        rewrite("lower", amd::lower),
        analysis("liveness", liveness),
        only(amd::needs_wrapping, [rewrite(amd::WRAP, amd::wrap), analysis("liveness", liveness)]),
        analysis("divergence", divergence),
        emit("select", amd::select),
        emit("dead_code", amd::dead_code),
        emit("combine", amd::combine).optional(),
        analysis("pressure", amd::pressure),
        repeat(
            [
                emit("schedule", amd::schedule).optional(),
                emit("legalize", amd::legalize),
                emit("allocate", amd::allocate),
            ],
            wants_another_order,
        ),
        emit("encode", amd::encode),
    ];
    let for_x86 = [emit("select", x86::select), emit("allocate", x86::allocate), emit("assemble", x86::assemble)];
    vec![
        only(has::<amd::isa::Machine>, for_amd),
        only(has::<spirv::Share>, [emit("write", spirv::write), analysis("validate", validate)]),
        only(has::<x86::Context>, for_x86),
    ]
}

fn has<Marker: bevy_ecs::component::Component>(function: EntityRef) -> bool {
    function.contains::<Marker>()
}

/// Whatever made a module has hoisted what pays, and has chosen between branches and selects.
fn is_shader(function: EntityRef) -> bool {
    !has::<x86::Context>(function)
}

/// While a variable is being promoted, a loop's counter may be in it still.
fn has_loops(function: EntityRef) -> bool {
    let (markers, ops, promotion, loops) = function.components::<(&Markers, &Ops, &Promotion, &Loops)>();
    promotion.is_empty() && (markers.has_loop(ops) || loops.has_kept_any())
}

fn has_next_loop(function: EntityRef) -> bool {
    function.components::<&Loops>().has_next()
}

/// In a module, only a counted loop is likely to have a test that whatever made it has left.
fn has_conditions(function: EntityRef) -> bool {
    let (markers, promotion, loops) = function.components::<(&Markers, &Promotion, &Loops)>();
    if is_shader(function) { promotion.is_empty() && !markers.is_empty() } else { loops.has_kept_any() }
}

fn has_variables_in_memory(function: EntityRef) -> bool {
    let (shader, promotion) = function.components::<(&Shader, &Promotion)>();
    let has_shared = || shader.variables.iter().any(|variable| variable.space == Space::Shared);
    promotion.is_empty() && (promotion.has_memory || has_shared())
}

fn has_indexed_arrays(function: EntityRef) -> bool {
    function.components::<&Promotion>().has_indexed_arrays
}

fn wants_another_order(function: EntityRef) -> bool {
    function.components::<&amd::Attempt>().is_refused
}

fn was_swept(function: EntityRef) -> bool {
    function.components::<&Rounds>().was_swept
}

fn goes_on(function: EntityRef) -> bool {
    function.components::<&Rounds>().goes_on
}
