//! Cost by source line, and `--watch`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::sandbox::{Sandbox, outside, store};

/// Three vectors and an address are live at line 5 of the header, and nowhere else are as many.
const HEADER: &str = "vec4 blend(uint i) {
    vec4 first = data[i];
    vec4 second = data[floatBitsToUint(first.x)];
    uint j = floatBitsToUint(second.y);
    vec4 third = data[j];
    return first * second * third;
}";

const MAIN: &str = "#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { vec4 data[]; };
#include \"blend.glsl\"
void main() {
    uint i = gl_LocalInvocationIndex * 3; // \u{c}\u{1b}\" \\ */
    data[i] = sqrt(blend(i));
}";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("blend.glsl", HEADER).write("a.comp", MAIN);
    sandbox
}

#[test]
fn pressure_names_the_line_of_the_peak_and_of_each_live_value() {
    let stdout = sandbox().run("show a.comp --pressure").exits(0).stdout;
    let vector = stdout.split("SGPRs").next().unwrap();
    assert!(vector.contains("VGPRs peak at 13, at blend.glsl:5: vec4 third = data[j];"), "{stdout}");
    for place in ["5 from blend.glsl:2: vec4 first", "4 from blend.glsl:3:", "4 from blend.glsl:5:"] {
        assert!(vector.contains(place), "{place} in {stdout}");
    }
}

#[test]
fn every_instruction_is_counted_for_one_line_and_shown_under_it() {
    let sandbox = sandbox();
    sandbox.run("compile a.comp -t gfx803,gfx1030,gfx1100 --emit asm").exits(0);
    let lines = sandbox.table("run/lines");
    for unit in sandbox.table("run/units") {
        let own = || lines.iter().filter(|line| line["target"] == unit["target"]);
        let count = |line: &crate::sandbox::Row| line["instructions"].parse::<u32>().unwrap();
        assert_eq!(own().map(count).sum::<u32>(), count(&unit));
        assert_eq!(
            own().find(|line| line["source"] == "blend.glsl" && line["line"] == "6").map(count).map(|it| it >= 8),
            Some(true)
        );
        let listing =
            String::from_utf8(sandbox.read(&format!("run/code/{}/a.comp.main.compute.s", unit["target"]))).unwrap();
        let mut place = "";
        for line in listing.lines() {
            place = line.strip_prefix("; ").unwrap_or(place);
            assert!(!line.contains("v_sqrt") || place == "a.comp:8: data[i] = sqrt(blend(i));", "{listing}");
            assert!(!line.contains("v_mul_f32") || place.starts_with("blend.glsl:6: return"), "{listing}");
        }
        assert!(listing.contains("v_sqrt") && !listing.contains(['\u{c}', '\u{1b}']));
    }
    sandbox.run("show a.comp --html page.html").exits(0);
    assert!(String::from_utf8(sandbox.read("page.html")).unwrap().contains("return first"));
}

#[test]
fn debug_information_of_either_kind_gives_the_lines_and_changes_no_code() {
    let sandbox = sandbox();
    for flag in ["-g0", "-g", "-gVS"] {
        let mut glslang = Command::new("glslang");
        glslang
            .args(["-V", flag, "a.comp", "-o", &format!("spirv/{}.spv", &flag[1..])])
            .current_dir(sandbox.write("spirv/x", "").path(""));
        let Some(output) = outside(&mut glslang) else { return };
        assert!(output.status.success(), "{output:?}");
    }
    // The text comes from the module, and never from a file that a module names.
    sandbox.write("blend.glsl", "secret\n".repeat(9));
    let rows = sandbox.compile("spirv", 0);
    assert!(rows.len() == 3 && rows.values().all(|row| row["code_hash"] == rows["spirv/g0.spv"]["code_hash"]));
    for name in ["g", "gVS"] {
        sandbox.run(&format!("show spirv/{name}.spv --pressure")).exits(0).prints("blend.glsl:5: vec4 third");
    }
    sandbox.run("show spirv/g0.spv --pressure").exits(0).prints("no line information");
    sandbox.write("b.comp", store("1")).run("extract b.comp -g -o out").exits(0);
    assert!(!sandbox.run("show out/b.comp.compute.spv").exits(0).prints("; b.comp:4").stdout.contains("void main"));
}

#[test]
fn watching_compiles_just_what_a_saved_file_affects() {
    let sandbox = Sandbox::new();
    let including = store("VALUE").replace("450\n", "450\n#include <value.h>\n");
    sandbox.write("in/a.comp", including).write("in/b.comp", store("1")).write("headers/value.h", "#define VALUE 1");
    let mut command = Command::new(env!("CARGO_BIN_EXE_shadermill"));
    command.args(["compile", "in", "-I", "headers", "--watch", "--no-cache"]).current_dir(sandbox.path(""));
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    // What it prints up to a line with this text, or until it has been silent for a minute.
    let until = |end: &str| {
        let mut all = String::new();
        while let Some(line) =
            (!all.contains(end)).then(|| lines.recv_timeout(std::time::Duration::from_secs(60)).ok()).flatten()
        {
            all += &(line + "\n");
        }
        all
    };
    let save = |name: &str, text: String| {
        std::fs::rename(sandbox.write("draft", text).path("draft"), sandbox.path(name)).unwrap();
        until("compiled in")
    };
    until("Watching");
    let printed = [
        save("headers/value.h", "#define VALUE b[0] * b[1] / b[2]".to_owned()),
        save("in/b.comp", store("oops")),
        save("in/c.comp", store("2")),
    ];
    child.kill().and_then(|()| child.wait()).unwrap();
    let starts =
        ["in/a.comp (compute gfx1030): instructions ", "invalid: in/b.comp:4", "in/c.comp (compute gfx1030): "];
    for (printed, start) in printed.iter().zip(starts) {
        assert!(
            printed.starts_with(start) && printed.contains("1 unit compiled") && printed.ends_with("1 changed\n"),
            "{printed}"
        );
    }
    assert!(printed[0].contains("(+"));
}
