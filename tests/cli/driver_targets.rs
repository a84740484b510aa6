//! `-t radv-gfx1030` and `-t driver`

use crate::sandbox::{GEOMETRY, Sandbox, store};

const TESSELLATED: &str = "[require]
GLSL >= 4.00
[vertex shader]
#version 400
in vec4 place;
out vec4 tint[2];
void main() { gl_Position = place; tint[0] = place; tint[1] = -place; }
[tessellation control shader]
#version 400
layout(vertices = 3) out;
patch out float height;
void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    height = gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = gl_TessLevelOuter[2] = gl_TessLevelInner[0] = 3.0;
}
[tessellation evaluation shader]
#version 400
layout(triangles) in;
patch in float height;
out vec3 weights;
void main() { gl_Position = gl_in[0].gl_Position * height; weights = gl_TessCoord; }
[geometry shader]
#version 400
layout(triangles) in;
layout(points, max_vertices = 1) out;
in vec3 weights[];
out vec3 chosen;
void main() { gl_Position = gl_in[2].gl_Position; chosen = weights[1]; EmitVertex(); }
[fragment shader]
#version 400
in vec3 chosen;
out vec4 color;
void main() { color = chosen.xyzz; }
";

fn with_radv() -> Option<Sandbox> {
    Some(Sandbox::new()).filter(Sandbox::has_radv)
}

#[test]
fn radvs_figures_go_into_our_columns_and_compare_with_ours() {
    let Some(sandbox) = with_radv() else { return };
    sandbox.write("a.comp", store("gl_LocalInvocationID.x * 3u"));
    sandbox.run("compile a.comp -t gfx1030 -t radv-gfx1030 --emit asm").exits(0);
    let rows = sandbox.table("run/units");
    let row = rows.iter().find(|row| row["target"] == "radv-gfx1030").unwrap();
    assert_eq!([&row["status"], &row["wave_size"], &row["vmem"], &row["spilled_vgprs"]], ["ok", "64", "1", "0"]);
    assert!(row.contains_key("driver_latency") && !row.contains_key("driver_vmem"), "{row:?}");

    let listing = String::from_utf8(sandbox.read("run/code/radv-gfx1030/a.comp.main.compute.s")).unwrap();
    let listed = listing.lines().filter(|line| line.starts_with('\t') && !line.contains("s_code_end")).count();
    assert!(listing.contains("buffer_store_dword"), "{listing}");
    assert_eq!(row["instructions"], listed.to_string(), "{listing}");

    let summary: serde_json::Value = serde_json::from_slice(&sandbox.read("run/run.json")).unwrap();
    let driver = &summary["drivers"]["radv-gfx1030"];
    assert!(driver["name"] == "radv" && driver["version"].as_str().unwrap().starts_with("Mesa "), "{summary}");
    #[cfg(feature = "report")]
    sandbox.run("report run run -t radv-gfx1030 -t gfx1030").exits(0).prints("instructions");
}

#[test]
fn each_stage_compiles_by_itself() {
    let Some(sandbox) = with_radv() else { return };
    sandbox.write("in/a.shader_test", TESSELLATED).write("in/b.geom", GEOMETRY);
    sandbox.run("compile in -t radv-gfx803,radv-gfx1100 --strict").exits(0).prints("12 ok");
}

#[test]
fn mesh_and_ray_tracing_shaders_compile_from_their_sources() {
    let sandbox = Sandbox::new();
    let head = |extension: &str| format!("#version 460\n#extension {extension} : require\n");
    let mesh = "layout(local_size_x = 1) in;
        layout(points, max_vertices = 2, max_primitives = 1) out;
        out vec4 tint[];
        out vec2 place[];
        void main() { SetMeshOutputsEXT(1, 1); tint[0] = vec4(1); place[0] = vec2(2); gl_PrimitivePointIndicesEXT[0] = 0; }";
    let task = "layout(local_size_x = 1) in;\nvoid main() { EmitMeshTasksEXT(1, 2, 3); }";
    sandbox.write("in/a.mesh", head("GL_EXT_mesh_shader") + mesh).write("in/a.task", head("GL_EXT_mesh_shader") + task);
    for extension in ["rgen", "rint", "rahit", "rchit", "rmiss", "rcall"] {
        sandbox.write(&format!("in/a.{extension}"), head("GL_EXT_ray_tracing") + "void main() {}");
    }
    sandbox.write("in/model.mesh", b"\0\x10[MeshSerializer]\xff\x01");
    let rows = sandbox.compile("in -t spirv --strict", 0);
    let stages = Vec::from_iter(rows.values().map(|row| &row["stage"][..])).join(" ");
    assert_eq!(stages, "mesh any_hit callable closest_hit ray_generation intersection miss task");
    if sandbox.has_radv_for("gfx1201") {
        sandbox.run("compile in -t radv-gfx1201 --force --strict").exits(0).prints("8 ok");
    }
}

#[test]
fn the_machines_own_driver_is_a_target() {
    let Some(sandbox) = with_radv() else { return };
    sandbox.write("a.comp", store("1"));
    // RADV stands in for a GPU's driver.
    sandbox.shell("RADV_FORCE_FAMILY=vega10 $SHADERMILL compile a.comp -t driver -t radv-gfx900").exits(0);
    let rows = sandbox.table("run/units");
    assert_eq!([&rows[0]["target"], &rows[1]["target"]].map(|it| it == "driver").iter().filter(|&&it| it).count(), 1);
    assert_eq!(rows[0]["code_hash"], rows[1]["code_hash"]);
}

#[test]
fn a_driver_that_takes_too_long_costs_one_unit() {
    let Some(sandbox) = with_radv() else { return };
    // RADV fills a workgroup's memory with one store for each element, and then compares each with the others.
    let slow = "var<workgroup> big: array<u32, 16000>;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main() { big[out[0]] = 1u; out[1] = big[out[2]]; }";
    sandbox.write("in/a.wgsl", slow).write("in/b.comp", store("1"));
    let rows = sandbox.compile("in -t radv-gfx1030 -j 1 --timeout 1", 1);
    assert_eq!([&rows["in/a.wgsl"]["status"], &rows["in/b.comp"]["status"]], ["limit", "ok"]);
}

#[test]
fn a_missing_driver_gets_advice() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("1")).write("none.json", "{}");
    for command in ["compile a.comp -t radv-gfx900", "compile a.comp -t driver", "verify a.comp --against radv"] {
        let outcome =
            sandbox.shell(&format!("VK_ICD_FILENAMES=none.json VK_DRIVER_FILES=none.json $SHADERMILL {command}"));
        outcome.exits(2).complains("mesa-vulkan-drivers");
    }
}
