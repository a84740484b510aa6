//! Fossilize archives as input.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::sandbox::{Row, Sandbox};

const COMPUTE: &str = "#version 450
    layout(constant_id = 0) const uint VALUE = 1;
    layout(constant_id = 1) const bool TWICE = false;
    layout(binding = 0) buffer B { uint b[]; };
    void main() { b[0] = VALUE; if (TWICE) b[9] = b[5]; }";

pub struct Archive {
    pub bytes: Vec<u8>,
    /// Each tag, hash and payload.
    pub records: Vec<(u32, u64, Vec<u8>)>,
}

impl Archive {
    pub fn new() -> Self {
        Archive { bytes: b"\x81FOSSILIZEDB\0\0\0\x06".to_vec(), records: Vec::new() }
    }

    pub fn record(&mut self, tag: u32, hash: u64, payload: &[u8]) {
        self.records.push((tag, hash, payload.to_vec()));
        // Pipelines are stored as they are, so that both formats are met.
        let deflated = miniz_oxide::deflate::compress_to_vec_zlib(payload, 6);
        let (format, stored) = if tag == 4 { (2, &deflated[..]) } else { (1, payload) };
        self.bytes.extend(format!("{tag:024x}{hash:016x}").bytes());
        let header = [stored.len() as u32, format, crc32fast::hash(stored), payload.len() as u32];
        self.bytes.extend(header.iter().flat_map(|word| word.to_le_bytes()).chain(stored.iter().copied()));
    }

    fn module(&mut self, hash: u64, name: &str, source: &str) {
        let sandbox = Sandbox::new();
        sandbox.write(name, source).run(&format!("extract {name} -o out")).exits(0);
        let code = sandbox.files("out").into_values().next().unwrap();
        let mut numbers = Vec::new();
        for mut word in code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)) {
            while word >= 0x80 {
                numbers.push(word as u8 | 0x80);
                word >>= 7;
            }
            numbers.push(word as u8);
        }
        let info = json!({"varintOffset": 0, "varintSize": numbers.len(), "codeSize": code.len()});
        let json = json!({"version": 6, "shaderModules": {format!("{hash:016x}"): info}}).to_string();
        self.record(4, hash, &[json.as_bytes(), &[0], &numbers].concat());
    }

    pub fn pipeline(&mut self, (tag, kind): (u32, &str), hash: u64, info: Value) {
        self.record(tag, hash, json!({"version": 6, kind: {format!("{hash:016x}"): info}}).to_string().as_bytes());
    }
}

pub fn stage(module: u64, bit: u32) -> Value {
    json!({"name": "main", "module": format!("{module:016x}"), "stage": bit})
}

/// A graphics pipeline, then a compute shader in two, of which the last is specialized.
fn archive() -> Archive {
    let mut archive = Archive::new();
    archive.module(1, "a.vert", "#version 450\nvoid main() { gl_Position = vec4(1); }");
    archive.module(2, "a.frag", "#version 450\nlayout(location = 0) out vec4 c; void main() { c = vec4(1); }");
    archive.pipeline((6, "graphicsPipelines"), 0xa, json!({"stages": [stage(1, 1), stage(2, 16)]}));
    archive.module(3, "a.comp", COMPUTE);
    let mut compute = stage(3, 32);
    archive.pipeline((7, "computePipelines"), 0xb, json!({"stage": compute}));
    compute["specializationInfo"] = json!({
        "data": BASE64_STANDARD.encode([1, 0, 0, 0, 77, 0, 0, 0]),
        "mapEntries": [{"constantID": 0, "offset": 4, "size": 4}, {"constantID": 1, "offset": 0, "size": 4}],
    });
    archive.pipeline((7, "computePipelines"), 0xfedc_ba98_7654_3210, json!({"stage": compute}));
    archive
}

fn outcomes(rows: &[Row]) -> Vec<String> {
    rows.iter().map(|row| format!("{} {} {}", row["variant"], row["stage"], row["status"])).collect()
}

#[test]
fn each_stage_of_each_pipeline_is_a_unit_with_its_specialization() {
    let sandbox = Sandbox::new();
    sandbox.write("game.FOZ", archive().bytes).write("a.comp", COMPUTE);
    sandbox.run("compile game.FOZ game.FOZ --emit asm").exits(0).prints("4 units from 1 file");
    let rows = sandbox.table("run/units");
    let expected = [
        "000000000000000a vertex",
        "000000000000000a fragment",
        "000000000000000b compute",
        "fedcba9876543210 compute",
    ];
    assert_eq!(outcomes(&rows), expected.map(|unit| format!("{unit} ok")));
    assert_eq!(sandbox.files("run/code").len(), 4);
    assert_eq!(rows[2]["code_hash"], sandbox.compile("a.comp", 0)["a.comp"]["code_hash"]);
    let specialized = &sandbox.compile("a.comp --specialize 0=77 --specialize 1=true", 0)["a.comp"]["code_hash"];
    assert!(rows[3]["code_hash"] == *specialized && rows[2]["code_hash"] != *specialized);

    sandbox.run("extract game.FOZ -o out").exits(0);
    let extracted = "out/game.FOZ.fedcba9876543210.main.compute.spv";
    assert_eq!(sandbox.compile(extracted, 0)[extracted]["code_hash"], *specialized);
    sandbox.run("show game.FOZ").exits(2).complains("--variant");
    sandbox.run("show game.FOZ --variant fedcba9876543210").exits(0).prints("0x4d");
}

#[test]
fn a_truncated_archive_gives_its_whole_records() {
    let sandbox = Sandbox::new();
    let bytes = archive().bytes;
    let last = bytes.windows(16).position(|digits| digits == b"fedcba9876543210").unwrap();
    for length in [bytes.len() - 1, last] {
        sandbox.write("a.foz", &bytes[..length]).run("compile a.foz --force").exits(0).complains("is truncated");
        assert_eq!(sandbox.table("run/units").len(), 3);
    }
    sandbox.write("a.foz", &bytes[..80]).run("compile a.foz --force").exits(1).complains("before its first pipeline");
    sandbox.write("a.foz", &bytes[1..]).run("compile a.foz --force").exits(1).complains("not a Fossilize archive");
}

#[test]
fn damage_costs_only_the_stages_that_it_touches() {
    let sandbox = Sandbox::new();
    let mut archive = archive();
    archive.bytes[100] ^= 1;
    archive.pipeline((9, "raytracingPipelines"), 0xc, json!({"stages": [stage(7, 0x800), stage(2, 0x800)]}));
    let outcome = sandbox.write("a.foz", archive.bytes).run("compile a.foz").exits(1);
    outcome.complains("checksum").complains("not in the archive").complains("no miss entry point");
    let expected = [
        "000000000000000a vertex invalid",
        "000000000000000a fragment ok",
        "000000000000000b compute ok",
        "000000000000000c miss invalid",
        "000000000000000c-2 miss invalid",
        "fedcba9876543210 compute ok",
    ];
    assert_eq!(outcomes(&sandbox.table("run/units")), expected);
}

/// Adds a graphics pipeline with a render pass, and one whose render pass is missing.
pub fn archive_with_formats() -> Archive {
    let mut archive = archive();
    let vertex = "#version 450
        layout(location = 0) in vec4 position; layout(location = 1) in vec4 tint; layout(location = 0) out vec4 v;
        void main() { gl_Position = position; v = tint; }";
    let fragment = "#version 450
        layout(location = 0) in vec4 v; layout(location = 0) out vec4 c[3];
        void main() { c[0] = v; c[1] = sqrt(v); c[2] = sin(v); }";
    archive.module(4, "a.vert", vertex);
    archive.module(5, "a.frag", fragment);
    // B8G8R8A8_UNORM, R32_SFLOAT, and a target that is unused.
    let used = [1, 0, u32::MAX].map(|attachment| json!({"attachment": attachment}));
    let pass = json!({"attachments": [{"format": 100}, {"format": 44}], "subpasses": [{}, {"colorAttachments": used}]});
    archive.pipeline((5, "renderPasses"), 6, pass);
    let blend = json!({"colorWriteMask": 15, "blendEnable": 0});
    let mut pipeline = json!({
        "stages": [stage(4, 1), stage(5, 16)],
        "vertexInputState": {"attributes": [{"location": 0, "format": 103}, {"location": 1, "format": 44}]},
        "colorBlendState": {"attachments": [blend, blend, blend]},
        "renderPass": "0000000000000006",
        "subpass": 1,
    });
    archive.pipeline((6, "graphicsPipelines"), 0xc, pipeline.clone());
    pipeline["renderPass"] = json!("0000000000000007");
    archive.pipeline((6, "graphicsPipelines"), 0xd, pipeline);
    archive
}

#[test]
fn linked_stages_use_the_recorded_formats() {
    let sandbox = Sandbox::new();
    sandbox.write("a.foz", archive_with_formats().bytes);
    let listing = sandbox.run("show a.foz --link --variant 000000000000000c").exits(0).stdout;
    let count = |text: &str| listing.matches(text).count();
    let found =
        ["buffer_load_dwordx2", "buffer_load_dword ", "v_cvt_f32_ubyte", "v_cvt_pkrtz", "compr", "v_sqrt", "v_sin"];
    assert_eq!(found.map(count), [1, 1, 4, 2, 1, 1, 0], "{listing}");
    // Red is the third byte.
    let ir = sandbox.run("show a.foz --link --variant 000000000000000c --stage vertex --after read").exits(0).stdout;
    assert!(ir.lines().find(|line| line.contains("ubfe")).unwrap().ends_with("16:32 8:32"), "{ir}");
    sandbox
        .run("verify a.foz --link -t gfx900,gfx1100")
        .exits(1)
        .prints("12 passed, 4 failed")
        .prints("render pass 0000000000000007");
}

#[test]
fn a_pipelines_module_may_be_in_another_archive() {
    let mut modules = Archive::new();
    modules.module(3, "a.comp", COMPUTE);
    let mut pipelines = Archive::new();
    pipelines.pipeline((7, "computePipelines"), 0xb, json!({"stage": stage(3, 32)}));
    let sandbox = Sandbox::new();
    sandbox
        .write("steam/run.1.foz", &pipelines.bytes)
        .run("compile steam")
        .exits(1)
        .complains("it is not in the archive");

    sandbox.write("far/cache.foz", &modules.bytes);
    sandbox
        .run("compile steam far --force --strict")
        .exits(0)
        .prints("1 unit from 1 file")
        .prints("Ignored 1 file that hold");
    sandbox.write("steam/cache.FOZ", &modules.bytes).run("show steam/run.1.foz").exits(0);
    sandbox.shell("cd steam; $SHADERMILL show run.1.foz").exits(0);
}

#[test]
fn a_required_subgroup_size_is_the_wave_size() {
    let mut archive = Archive::new();
    archive.module(1, "a.comp", &crate::sandbox::store("1"));
    archive.module(2, "a.comp", COMPUTE);
    for (hash, module, lanes) in [(1, 1, 32), (2, 1, 64), (3, 2, 64), (4, 1, 16)] {
        let mut stage = stage(module, 32);
        stage["pNext"] = json!([{"sType": 1_000_225_001, "requiredSubgroupSize": lanes}]);
        archive.pipeline((7, "computePipelines"), hash, json!({"stage": stage}));
    }
    let sandbox = Sandbox::new();
    sandbox.write("a.foz", &archive.bytes);
    for flags in ["", "--wave 64"] {
        sandbox
            .run(&format!("compile a.foz --force -t gfx900,gfx1030 {flags}"))
            .exits(0)
            .complains("requires subgroups of 16");
        let rows = sandbox.table("run/units");
        let sizes = Vec::from_iter(rows.iter().map(|row| row.get("wave_size").unwrap_or(&row["status"])));
        assert_eq!(sizes, ["unsupported", "32", "64", "64", "64", "64", "unsupported", "unsupported"]);
    }
    sandbox.run("verify a.foz").exits(0).prints("3 passed");
}
