//! Signals, a full disk and crashes: what they leave, and what `--resume` makes of it.

use std::fs::{self, File};

use crate::sandbox::{Sandbox, store};

const COMPILE: &str = "compile in/shadermill.toml --emit asm --no-cache";

/// Thirty shaders that come through a command. It notes each, and runs the script `NAME.hook` once if there is one.
/// The uninterrupted run is in `whole`.
fn corpus() -> Sandbox {
    let sandbox = Sandbox::new();
    (10..40).for_each(|value| _ = sandbox.write(&format!("src/{value}.comp"), store(&format!("b[0] * {value}u"))));
    sandbox.run("extract src --root src -o in").exits(0);
    sandbox.write("in/0-bad.spv", "not SPIR-V".repeat(999));
    let tool = "echo >>../calls; hook=../$(basename \"$1\" .comp.compute.spv).hook\n\
                if [ -f $hook ]; then mv $hook ../done; . ../done; fi; cat \"$1\"";
    sandbox.write("in/tool", tool);
    sandbox.write("in/shadermill.toml", "[[shader]]\nfiles = '*.spv'\ncommand = ['sh', 'tool', '{input}']");
    sandbox.run(&format!("{COMPILE} -o whole")).exits(1);
    sandbox
}

/// Reading the tables shows that every part is whole.
#[track_caller]
fn rows_of_incomplete_run(sandbox: &Sandbox) -> usize {
    assert!(!sandbox.path("run/run.json").exists());
    #[cfg(feature = "report")]
    sandbox.run("report whole run").exits(2);
    sandbox.contents("run").iter().filter(|line| line.starts_with("units")).count()
}

#[test]
fn resume_finishes_a_run_that_a_signal_has_ended() {
    let sandbox = corpus();
    for (signal, number) in [("INT", 2), ("KILL", 9)] {
        // The first comes before any checkpoint.
        for (shader, flag, rows) in [(12, "--force", 0), (20, "--resume", 8), (36, "--resume", 24)] {
            sandbox.write(&format!("{shader}.hook"), format!("kill -{signal} $PPID"));
            sandbox.shell(&format!("env --default-signal=INT $SHADERMILL {COMPILE} -j 1 {flag}")).exits(128 + number);
            assert_eq!(rows_of_incomplete_run(&sandbox), rows);
        }
        // What a kill in the middle of a checkpoint leaves.
        fs::copy(sandbox.path("whole/units/part-00002.parquet"), sandbox.path("run/units/part-00007.parquet")).unwrap();
        sandbox.write("run/.unfinished", "PAR1").write("calls", "");

        let outcome = sandbox.run(&format!("{COMPILE} -j 3 --resume")).exits(1);
        outcome.prints("31 units from 31 files").prints("30 ok, 1 invalid").complains("0-bad.spv");
        assert_eq!(sandbox.read("calls").len(), 31 - 24);
        assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
        assert!(sandbox.files("run").keys().eq(sandbox.files("whole").keys()));
    }
    sandbox.run(&format!("{COMPILE} --resume")).exits(1).prints("complete already: 30 ok, 1 invalid");
}

#[test]
fn resume_refuses_another_job() {
    let sandbox = corpus();
    sandbox.write("30.hook", "kill -KILL $PPID").shell(&format!("$SHADERMILL {COMPILE} -j 1")).exits(137);
    let before = sandbox.files("run");
    let refuses = |more: &str, cause: &str| {
        sandbox.run(&format!("{COMPILE} --resume {more}")).exits(2).complains(cause);
        assert!(sandbox.files("run") == before);
    };
    for options in ["-O0", "-t gfx900", "--emit bin", "-D A", "--stage compute"] {
        refuses(options, "other options");
    }
    refuses("--shard 1/1", "another --shard");
    refuses("--exclude 11.*", "its inputs are others");
    refuses("--force", "cannot be used with");
    File::open(sandbox.path("in/0-bad.spv")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    refuses("", "have changed");
}

#[test]
fn resume_refuses_a_changed_header() {
    let sandbox = Sandbox::new();
    // The first is long enough for a checkpoint. The second's code has a folder in its way.
    let first =
        store("V").replace("layout(local", &format!("#include \"v.h\"\n//{}\nlayout(local", " ".repeat(1 << 20)));
    sandbox
        .write("in/a.comp", first)
        .write("in/v.h", "#define V 1")
        .write("in/a.comp.main.compute.s/b.comp", store("2"));
    sandbox.run("compile in --emit asm -j 1").exits(2);
    fs::remove_file(sandbox.path("in/v.h")).unwrap();
    sandbox.run("compile in --emit asm --resume").exits(2).complains("in/v.h has changed");
}

#[test]
fn two_processes_do_not_write_one_run() {
    let sandbox = corpus();
    let second = format!("cd ..; {} {COMPILE} --resume >second 2>&1; cd in", env!("CARGO_BIN_EXE_shadermill"));
    sandbox.write("20.hook", second).run(COMPILE).exits(1);
    assert!(String::from_utf8(sandbox.read("second")).unwrap().contains("another process is writing"));
    assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
}

#[test]
fn resume_finishes_a_run_that_ran_out_of_space() {
    let sandbox = corpus();
    // In blocks of 512 bytes: room for nothing, and for all but a part.
    for blocks in [0, 12] {
        _ = fs::remove_dir_all(sandbox.path("run"));
        sandbox
            .shell(&format!("ulimit -f {blocks}; $SHADERMILL {COMPILE} --exclude 0-*"))
            .exits(2)
            .complains("cannot write");
        assert_eq!(rows_of_incomplete_run(&sandbox), 0);
        assert!(!sandbox.path("run/.unfinished").exists());
        sandbox.run(&format!("{COMPILE} --exclude 0-* --resume")).exits(0);
        assert!(
            sandbox
                .contents("run")
                .into_iter()
                .eq(sandbox.contents("whole").into_iter().filter(|line| !line.contains("0-bad")))
        );
    }
    // A cache that is full is no fault of the run.
    sandbox.shell("ulimit -f 200; $SHADERMILL compile src -o cached").exits(0);
}

/// Compiles `in` with and without the files `in/crash*`, and gives their statuses and messages.
fn crashed_rows(sandbox: &Sandbox, limits: &str, arguments: &str) -> Vec<String> {
    (0..12).for_each(|value| {
        _ = sandbox.write(&format!("in/{value}.wat"), format!("(module (func (result i32) i32.const {value}))"))
    });
    sandbox
        .shell(&format!("ulimit -c 0; {limits} $SHADERMILL compile in {arguments} --emit bin --force"))
        .exits(1)
        .prints("12 ok");
    sandbox.run("compile in --force -o sound --emit bin --exclude crash*").exits(0);
    assert!(
        sandbox.contents("run").into_iter().filter(|line| !line.contains("in/crash")).eq(sandbox.contents("sound"))
    );
    let rows = sandbox.table("run/units").into_iter().filter(|row| row["status"] != "ok");
    rows.map(|row| format!("{}: {}", row["status"], row["message"])).collect()
}

#[test]
fn a_bad_access_costs_one_unit() {
    let sandbox = Sandbox::new();
    let manifest = "root = '../in'\n[[shader]]\nfiles = '*.bad'\ncommand = ['sh', '-c', 'kill -SEGV $PPID; sleep 1']";
    sandbox.write("in/crash1.bad", "1").write("hooks/shadermill.toml", manifest);
    let row = |name| format!("internal: in/{name}.bad: it crashed the process with a stack overflow or a bad access");
    assert_eq!(crashed_rows(&sandbox, "", "hooks/shadermill.toml -j 2"), [row("crash1")]);
    // On one thread: unlike a real fault, a second signal from outside could meet the process while it starts anew.
    sandbox.write("in/crash2.bad", "2");
    assert_eq!(crashed_rows(&sandbox, "", "hooks/shadermill.toml -j 1"), ["crash1", "crash2"].map(row));
}

#[test]
fn a_stack_overflow_costs_one_unit() {
    let sandbox = Sandbox::new();
    // naga recurses once for each term of a sum.
    let source = format!("@compute @workgroup_size(1) fn main() {{ var x = 1; x = x{}; }}", "+x".repeat(300_000));
    let rows = crashed_rows(sandbox.write("in/crash.wgsl", source), "", "-j 2");
    assert!(matches!(&rows[..], [row] if row.starts_with("internal: in/crash.wgsl: naga crashed")), "{rows:?}");
}

#[test]
fn a_lack_of_memory_costs_one_unit() {
    let sandbox = Sandbox::new();
    File::create(sandbox.write("in/crash.spv", "").path("in/crash.spv")).unwrap().set_len(250 << 20).unwrap();
    let rows = crashed_rows(&sandbox, "ulimit -d 240000; RUST_BACKTRACE=0", "-j 2");
    assert_eq!(rows, ["limit: in/crash.spv: it needs more memory than the process may have"]);
}

#[test]
fn a_lack_of_memory_in_glslang_costs_one_unit() {
    let sandbox = Sandbox::new();
    let doubled = format!("{}1{}", "TWICE(".repeat(40), ")".repeat(40));
    sandbox.write("in/crash.comp", store(&doubled).replacen('\n', "\n#define TWICE(x) x x\n", 1));
    let rows = crashed_rows(&sandbox, "ulimit -d 300000;", "-j 2");
    assert_eq!(rows, ["limit: in/crash.comp: glslang needs more memory than the process may have"]);
}

#[test]
fn a_crash_that_does_not_come_again_costs_nothing() {
    let sandbox = corpus();
    sandbox.write("25.hook", "kill -SEGV $PPID").run(&format!("{COMPILE} -j 2")).exits(1);
    assert!(!sandbox.path("25.hook").exists());
    assert_eq!(sandbox.contents("run"), sandbox.contents("whole"));
}

#[test]
fn the_timeout_holds_for_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write("a.slow", "").write("shadermill.toml", "[[shader]]\nfiles = '*.slow'\ncommand = ['sleep', '100']");
    sandbox.run("compile shadermill.toml --timeout 0.05").exits(1).complains("sleep takes longer than the --timeout");
}
