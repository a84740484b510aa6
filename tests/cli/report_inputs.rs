//! `report` on other tools' output

use serde_json::json;

use crate::report::json;
use crate::sandbox::{Sandbox, store};

pub const BEFORE: &str = include_str!("../report/before.txt");
const AFTER: &str = include_str!("../report/after.txt");
/// What shader-db's report.py prints for those two.
const EXPECTED: &str = include_str!("../report/expected.txt");

pub const ACO: &str = "path,stage,status,cpu_us,wave_size,instructions,vgprs,waves_per_simd
\"a, b.spv\",vertex,ok,800,64,1200,16,32
\"c.spv\",fragment,ok,900,64,68,48,20
\"d.spv\",compute,crash,,,,,
";

pub const FOSSILIZE: &str = "Database,Pipeline type,Pipeline hash,PSO wall duration (ns),PSO duration (ns),\
Stage duration (ns),Executable name,Subgroup size,Driver pipeline hash,VGPRs,Subgroups per SIMD,Hash,Instructions
/games/a.foz,GRAPHICS,00ab34567890cdef,9,8,2000000,Vertex Shader,64,0x1f,16,32,111,100
/games/a.foz,GRAPHICS,00ab34567890cdef,9,8,3000000,fragment,64,0x1f,24,32,222,200
";

fn shader_db() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("before", BEFORE).write("after", AFTER);
    sandbox
}

#[test]
fn it_starts_with_exactly_what_shader_db_prints() {
    let sandbox = shader_db();
    let text = sandbox.run("report before after --format shader-db").exits(0).stdout;
    assert_eq!(text[..EXPECTED.len().min(text.len())], *EXPECTED);
    let summary = &EXPECTED[EXPECTED.find("total instructions").unwrap()..];
    assert!(sandbox.run("report before after --format shader-db -s").stdout.starts_with(summary));

    sandbox.write("before", format!("\u{feff}{}", BEFORE.replace('\n', " \r\n\r\n")));
    assert_eq!(sandbox.run("report before after --format shader-db").stdout, text);
}

#[test]
fn it_takes_the_flags_of_shader_db() {
    let sandbox = shader_db();
    let totals = |flags: &str| -> Vec<String> {
        let text = sandbox.run(&format!("report before after --format shader-db {flags}")).exits(0).stdout;
        text.lines().filter_map(|line| Some(line.strip_prefix("total ")?.replace(" in shared programs", ""))).collect()
    };
    assert_eq!(totals("-m waves,inst"), ["waves: 832 -> 850 (2.16%)", "instructions: 29700 -> 29617 (-0.28%)"]);
    assert_eq!((totals("").len(), totals("-c").len()), (6, 4));
    let count = |line: &str| line.split(": ").nth(1).unwrap().split(' ').next().unwrap().parse::<u32>().unwrap();
    let after = |stage: &str| AFTER.lines().filter(|line| line.contains(stage)).map(count).sum::<u32>();
    assert!(totals("--ignore-loops")[0].contains(&format!("-> {} ", after(" shader: "))));
    assert!(totals("--ignore-loops -S FS")[0].contains(&format!("-> {} ", after(" FS shader: "))));
    assert_eq!(totals("-S FS"), totals("-S fragment"));

    sandbox.run("report before after --format shader-db --fail-on inst:+1%").exits(1).prints("FAILED lost: 3");
    sandbox.run("report before after --format shader-db --fail-on inst:+1% --partial").exits(0).prints("LOST:   0");
    // A limit is the most that passes.
    sandbox.run("report before after --format shader-db --partial --fail-on any:waves:-20%").exits(0);
    sandbox
        .run("report before after --format shader-db --partial --fail-on any:waves:-19%")
        .exits(1)
        .prints("app1/5.shader_test VS: 10 -> 8");
    let applications = &json(&sandbox, "before after")["comparisons"][0]["measures"][0]["applications"];
    let app1 = applications.as_array().unwrap().iter().find(|each| each["name"] == "app1").unwrap();
    assert_eq!(
        json!([app1["helped"], app1["hurt"], app1["best"]["file"], app1["worst"]["file"]]),
        json!([8, 1, "shaders/app1/17.shader_test", "shaders/app1/33.shader_test"])
    );
}

#[test]
fn a_csv_from_a_spreadsheet_gives_the_same_report_or_a_message() {
    let sandbox = Sandbox::new();
    let after = ACO.replace("68,48,20", "70,64,16");
    let report = |text: &str| {
        sandbox.write("before.csv", ACO).write("after.csv", text).run("report before.csv after.csv --format shader-db")
    };
    let clean = report(&after).exits(0).prints("waves_per_simd HURT:   c.spv fragment").prints("1268 -> 1270").stdout;
    let semicolons = after.replace(',', ";").replace("a; b", "a, b");
    let saved = [
        format!("\u{feff}{}", after.replace('\n', "\r\n")),
        format!("sep=;\nTuesday's run;;\n\n{};;;\n", semicolons.replace(";1200;", ";1200,00;")),
        semicolons.replace(';', "\t").replace("instructions", " Instructions "),
        after.replace('\n', ",fine\n").replacen("fine", "Notes", 1),
    ];
    for text in saved {
        assert_eq!(report(&text).exits(0).stdout, clean, "{text}");
    }
    report(&after.replace("1200", "\"1,200\"")).exits(2).complains("line 2, column `instructions`: `1,200` may mean");
    report(&after.replace("1200", "1.2E+03")).exits(2).complains("`1.2E+03` is not a plain number");
    report(&format!("{after}Total,,,,,1270,,\n")).exits(2).complains("line 5: it lacks a path or a status");
    report(&after.replace(",64,16\n", "\n")).exits(2).complains("line 3: it has 6 cells");
    report(&after.replace("fragment,ok", "fragment,ok.")).exits(2).complains("line 3: it has figures");
    report("a,b\n1,2\n").exits(2).complains("has no statistics");
    report(&after.chars().flat_map(|letter| [letter, '\0']).collect::<String>()).exits(2).complains("not UTF-8");
    report(&after.replace("ok,900,64,70,64,16", "timeout,,,,,")).prints("LOST:   c.spv fragment (timeout)");
}

#[test]
fn fossilize_pairs_pipelines_by_their_hashes() {
    let sandbox = Sandbox::new();
    let after =
        FOSSILIZE.replace("/games/", "/mnt/").replace("24,32,222,200", "40,24,333,210").replace(",111,", ",112,");
    let report = |text: &str| {
        sandbox
            .write("before.csv", FOSSILIZE)
            .write("after.csv", text)
            .run("report before.csv after.csv --format shader-db")
    };
    let text = report(&after).exits(0).prints("waves_per_simd HURT:   /games/a.foz 00ab34567890cdef fragment");
    text.prints("300 -> 310").prints("code changed:   /games/a.foz 00ab34567890cdef vertex");
    report(&after.replace("00ab34567890cdef", "1.23457E+15"))
        .exits(2)
        .complains("line 2: the pipeline hash `1.23457E+15`");
}

#[test]
fn a_run_is_compared_with_other_tools_on_what_extract_wrote() {
    let sandbox = Sandbox::new();
    let ours = &sandbox.write("a.comp", store("1")).compile("a.comp", 0)["a.comp"]["instructions"];
    sandbox.write("aco.csv", "path,stage,status,wave_size,instructions\n./a.comp.compute.spv,compute,ok,64,999\n");
    sandbox.write("db.txt", "a.comp - CS shader: 999 inst, 0 loops\n");
    sandbox
        .run("report aco.csv run --format shader-db")
        .exits(0)
        .prints(&format!("instructions in shared programs: 999 -> {ours} "));
    sandbox
        .run("report run db.txt --format shader-db")
        .exits(0)
        .prints(&format!("instructions in shared programs: {ours} -> 999 "));
}
