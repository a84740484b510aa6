//! Holds ray queries to the rules of Vulkan's chapter on ray traversal, applied to every triangle of a scene in turn.

use fastrand::Rng;

use crate::back::Target;
use crate::back::amd::isa::Generation;
use crate::check::launch::{Emulated, Engine, Launch, Work};
use crate::check::rays::scene::{Figure, Instance, Leaf, Scene, transformed};
use crate::corpus::module::Module;
use crate::corpus::units::{UnitCompiler, units};
use crate::front::glsl::{Frontend, Setting, ShaderKind};
use crate::front::{Environment, Place};
use crate::ir::ray::node;
use crate::pipeline::{Options, Program};

/// It confirms the candidates with odd indices, and stores the nearest hit.
const SHADER: &str = "#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 64) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
struct Ray { vec3 origin; uint flags; vec3 direction; uint mask; int instance, primitive, is_front; float distance; };
layout(binding = 1) buffer Rays { Ray rays[]; };
void main() {
    Ray ray = rays[gl_LocalInvocationID.x];
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, ray.flags, ray.mask, ray.origin, 0.5, ray.direction, 20.0);
    while (rayQueryProceedEXT(query)) {
        bool is_triangle = rayQueryGetIntersectionTypeEXT(query, false) == gl_RayQueryCandidateIntersectionTriangleEXT;
        if (is_triangle && rayQueryGetIntersectionPrimitiveIndexEXT(query, false) % 2 == 1) rayQueryConfirmIntersectionEXT(query);
    }
    if (rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionNoneEXT) return;
    ray.instance = rayQueryGetIntersectionInstanceIdEXT(query, true);
    ray.primitive = rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
    ray.is_front = int(rayQueryGetIntersectionFrontFaceEXT(query, true));
    ray.distance = rayQueryGetIntersectionTEXT(query, true);
    rays[gl_LocalInvocationID.x] = ray;
}";

const OPAQUE: u32 = 1;
const NOT_OPAQUE: u32 = 2;
const CULL_BACK: u32 = 16;
const CULL_FRONT: u32 = 32;
const CULL_OPAQUE: u32 = 64;
const CULL_NOT_OPAQUE: u32 = 128;
const NO_HIT: [u32; 3] = [u32::MAX; 3];

type Vector = [f32; 3];

struct Ray {
    origin: Vector,
    direction: Vector,
    flags: u32,
    mask: u8,
}

fn minus(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

fn volume(a: Vector, b: Vector, c: Vector) -> f32 {
    (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum()
}

impl Ray {
    /// The distance, and whether it meets the front. It is inside if it passes all three edges on the same side.
    fn meets(&self, instance: &Instance, primitive: usize, leaf: &Leaf) -> Option<(f32, bool)> {
        let Figure::Triangle(corners) = leaf.figure else { return None };
        let origin = transformed(&instance.world_to_object, self.origin, 1.0);
        let direction = transformed(&instance.world_to_object, self.direction, 0.0);
        let [a, b, c] = corners.map(|corner| minus(corner, origin));
        let sides = [(a, b), (b, c), (c, a)].map(|(from, to)| volume(direction, from, to));
        let is_inside = sides.iter().all(|&side| side > 0.0) || sides.iter().all(|&side| side < 0.0);
        let distance = volume(a, b, c) / sides.iter().sum::<f32>();

        let has = |flag| self.flags & flag != 0;
        let is_front = (sides[0] < 0.0) != (instance.flags & node::FLIPPED != 0);
        let faces_away = has(if is_front { CULL_FRONT } else { CULL_BACK }) && instance.flags & node::TWO_SIDED == 0;
        let by_instance =
            instance.flags & node::OPAQUE != 0 || leaf.is_opaque && instance.flags & node::MAY_BE_OPAQUE != 0;
        let is_opaque = has(OPAQUE) || by_instance && !has(NOT_OPAQUE);
        let is_culled = has(if is_opaque { CULL_OPAQUE } else { CULL_NOT_OPAQUE }) || instance.mask & self.mask == 0;
        let counts = is_inside && !faces_away && !is_culled && (is_opaque || primitive % 2 == 1);
        (counts && (0.5..20.0).contains(&distance)).then_some((distance, is_front))
    }

    /// The instance, the primitive and the side, and the distance.
    fn nearest(&self, scene: &Scene) -> ([u32; 3], f32) {
        let hits = (0..).zip(&scene.instances).flat_map(|(index, instance)| {
            instance.leaves.iter().enumerate().filter_map(move |(primitive, leaf)| {
                let (distance, is_front) = self.meets(instance, primitive, leaf)?;
                Some(([index, primitive as u32, is_front.into()], distance))
            })
        });
        hits.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((NO_HIT, 0.0))
    }

    fn random(rng: &mut Rng) -> Self {
        let [origin, direction] = [3.0, 1.0].map(|reach| [0; 3].map(|_| reach * (2.0 * rng.f32() - 1.0)));
        let opacity = [0, 0, OPAQUE, NOT_OPAQUE, CULL_OPAQUE, CULL_NOT_OPAQUE][rng.usize(..6)];
        Self { origin, direction, flags: opacity | [0, CULL_BACK, CULL_FRONT][rng.usize(..3)], mask: rng.u8(..) }
    }

    fn dwords(&self) -> Vec<u32> {
        let [origin, direction] = [self.origin, self.direction].map(|vector| vector.map(f32::to_bits));
        [&origin[..], &[self.flags], &direction, &[self.mask.into()], &NO_HIT, &[0]].concat()
    }
}

#[test]
fn a_query_finds_the_nearest_hit_that_counts() {
    let file = Place { path: "query".into(), name: "query".into() };
    let setting =
        Setting { file, include_folders: Vec::new(), defines: Vec::new(), environment: Environment::VULKAN_1_2 };
    let (_, spirv) = Frontend::new(false).compile_file(&setting, ShaderKind::Compute, SHADER).remove(0);
    let module = Module::binary(spirv.unwrap().words);
    let mut compiler =
        UnitCompiler::new(Options { snapshots: true, ir_snapshots_only: true, ..Options::default() }.into());
    let mut rng = Rng::with_seed(3);
    let mut hits = 0;
    let mut deep_scenes = 0;
    for generation in [Generation::Gfx1030, Generation::Gfx1100, Generation::Gfx1201] {
        let compiled = compiler.compile(&units(&module)[0], Target::Amd(generation)).0;
        let Program::Ir(shader, _) = &compiled.snapshots[0].program else { panic!("the first snapshot is IR") };
        let machine = Emulated::new(shader, compiled.result.as_ref().unwrap()).unwrap();
        for _ in 0..12 {
            let scene = Scene::random(&mut rng);
            let rays = Vec::from_iter((0..64).map(|_| Ray::random(&mut rng)));
            let mut launch = Launch::new(Work::Dispatch([1; 3]), 10_000_000);
            launch.descriptor_mut(0, 0, 0).buffer.address = scene.build(&mut launch.memory.global).address;
            let buffer =
                launch.add_buffer(rays.iter().flat_map(Ray::dwords).flat_map(u32::to_le_bytes).collect(), true);
            launch.descriptor_mut(0, 1, 0).buffer = buffer;

            let outcome = machine.run(&launch);
            assert_eq!(outcome.fault, None);
            let results: Vec<u32> = bytemuck::pod_collect_to_vec(outcome.memory.global.bytes(buffer.address));
            for (ray, result) in rays.iter().zip(results.chunks(12)) {
                let (hit, distance) = ray.nearest(&scene);
                assert_eq!(result[8..11], hit, "on {}", generation.name());
                assert!((f32::from_bits(result[11]) - distance).abs() < 0.01);
                hits += u32::from(hit != NO_HIT);
            }
            deep_scenes += u32::from(scene.instances[0].is_deep);
        }
    }
    assert!(hits > 300 && deep_scenes > 1, "{hits} hits and {deep_scenes} deep scenes");
}
