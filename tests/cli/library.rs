//! The library, and the programs in `examples/`

use std::time::Duration;

use shadermill::{Compiler, Options, Status, Target};

use crate::sandbox::{Sandbox, store};

/// A module that exports `one`, which gives 1.
const WASM: &[u8] =
    b"\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7f\x03\x02\x01\0\x07\x07\x01\x03one\0\0\x0a\x06\x01\x04\0\x41\x01\x0b";

fn inputs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", store("b[0] / 7u")).run("extract a.comp -o out").exits(0);
    sandbox.write("a.spv", sandbox.read("out/a.comp.compute.spv")).write("m.wasm", WASM);
    sandbox
}

#[test]
fn one_compiler_gives_the_code_and_figures_of_the_command_line() {
    let sandbox = inputs();
    let mut options = Options::default();
    options.assembly = true;
    let mut compiler = Compiler::new(&options);
    for (file, target, [binary, text]) in [
        ("a.spv", Target::GFX803, ["o", "s"]),
        ("m.wasm", Target::X86_32, ["o", "s"]),
        ("a.spv", Target::SPIRV, ["spv", "spvasm"]),
    ] {
        let row = &sandbox.compile(&format!("{file} -t {target} --emit asm,bin"), 0)[file];
        let [unit] = &compiler.compile(file, &sandbox.read(file), target).unwrap()[..] else { panic!("one unit") };
        let code =
            |extension| sandbox.read(&format!("run/code/{target}/{file}.{}.{}.{extension}", unit.entry, unit.stage));
        assert_eq!(unit.binary, code(binary));
        assert_eq!(unit.assembly.as_ref().unwrap().as_bytes(), code(text));
        assert_eq!(unit.header.as_ref().is_some_and(|header| header.contains("m_one")), file == "m.wasm");
        assert_eq!(unit.statistics.contains_key("vgprs"), target == Target::GFX803);
        unit.statistics.iter().for_each(|(&name, value)| assert_eq!(row[name], value.to_string(), "{name}"));
    }
}

#[test]
fn an_error_tells_its_status_and_leaves_the_compiler_usable() {
    let shader = inputs().read("a.spv");
    let mut options = Options::default();
    let mut compiler = Compiler::new(&options);
    let mut status = |input: &[u8], target| compiler.compile("name", input, target).map(drop).map_err(|it| it.status());
    assert_eq!(status(b"text", Target::GFX1030), Err(Status::Invalid));
    assert_eq!(status(&shader[..shader.len() - 8], Target::GFX1030), Err(Status::Invalid));
    assert_eq!(status(&WASM[..20], Target::X86_64), Err(Status::Invalid));
    assert_eq!([status(WASM, Target::SPIRV), status(&shader, Target::X86_64)], [Err(Status::Unsupported); 2]);
    assert_eq!(status(&shader, Target::GFX1030), Ok(()));
    assert!("gfx9000".parse::<Target>().unwrap_err().to_string().contains("gfx900,"));

    options.timeout = Some(Duration::ZERO);
    assert_eq!(Compiler::new(&options).compile("late", &shader, Target::GFX1030).unwrap_err().status(), Status::Limit);
    assert_eq!(shadermill::optimize_spirv(&shader, &options).unwrap(), shader);
    std::thread::spawn(move || compiler.compile("moved", &shader, Target::GFX600)).join().unwrap().unwrap();
}

/// `cargo test` builds them beside the program, unless it is told to build one test alone.
#[test]
fn the_examples_run() {
    let sandbox = inputs();
    let run = |name: &str, arguments: &str| Some(sandbox.example(name, arguments)?.exits(0).stdout);
    let Some(printed) = run("compile", "gfx1030 m.wasm a.spv") else { return };
    let figure = format!("\"instructions\": {}", sandbox.compile("a.spv", 0)["a.spv"]["instructions"]);
    assert!(printed.starts_with("skipped m.wasm") && printed.contains(&figure), "{printed}");

    let Some(_) = run("optimize", "a.spv small.spv") else { return };
    sandbox.run("opt a.spv --strip -o expected.spv").exits(0);
    assert_eq!(sandbox.read("small.spv"), sandbox.read("expected.spv"));
}
