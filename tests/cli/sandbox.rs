//! A temporary folder to run the program in, and readers for what it leaves there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;

pub const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/datasets/shaders");

pub const GENERATIONS: [&str; 9] =
    ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1150", "gfx1201"];

/// A compute shader whose code depends on `VALUE`, if that is put in front of it or defined.
pub const STORE: &str = "layout(local_size_x = 64) in;
layout(binding = 0) buffer B { uint b[]; };
void main() { b[gl_GlobalInvocationID.x] = VALUE; }
";

/// A valid mesh shader that no AMD chip can run.
pub const FOR_NVIDIA: &str = "#version 450
#extension GL_NV_mesh_shader : require
layout(points, max_vertices = 1, max_primitives = 1) out;
void main() { gl_PrimitiveCountNV = 1; }
";
pub const GEOMETRY: &str = "#version 450
layout(triangles) in;
layout(points, max_vertices = 1) out;
void main() { gl_Position = gl_in[1].gl_Position; EmitVertex(); }
";

pub fn store(value: &str) -> String {
    format!("#version 450\n{}", STORE.replace("VALUE", value))
}

/// A table's row, with each cell as text. Null cells are left out.
pub type Row = BTreeMap<String, String>;

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().expect("no signal"),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "`{text}` is not in: {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "`{text}` is not in: {}", self.stderr);
        self
    }
}

/// `SHADERMILL=PATH` tests another build, such as an optimized one.
fn program() -> String {
    std::env::var("SHADERMILL").unwrap_or_else(|_| env!("CARGO_BIN_EXE_shadermill").to_owned())
}

pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The files under a folder, by their paths from it.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let folder = self.path(folder);
        let entries = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
        let name = |path: &Path| path.strip_prefix(&folder).unwrap().to_string_lossy().into_owned();
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|entry| (name(entry.path()), fs::read(entry.path()).unwrap())).collect()
    }

    /// Runs the program in the sandbox, with a cache of its own. Arguments are split at spaces, and `$SAMPLES` stands
    /// for `datasets/shaders`.
    pub fn run(&self, arguments: &str) -> Outcome {
        self.run_each(&arguments.split_whitespace().collect::<Vec<_>>())
    }

    /// The same, for arguments that hold spaces.
    pub fn run_each(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs a program of `examples`, which is absent unless `cargo test` was asked for all targets.
    pub fn example(&self, name: &str, arguments: &str) -> Option<Outcome> {
        let program = std::path::Path::new(env!("CARGO_BIN_EXE_shadermill")).with_file_name("examples").join(name);
        outside(Command::new(&program).arg("--help"))?;
        Some(Outcome::of(self.inside(&program.to_string_lossy()).args(arguments.split_whitespace())))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.inside(&program());
        command.args(arguments.iter().map(|argument| argument.replace("$SAMPLES", SAMPLES)));
        command
    }

    /// Runs a script, in which `$SHADERMILL` is the program. A signal that ends its last command gives a code from 129.
    pub fn shell(&self, script: &str) -> Outcome {
        let mut shell = self.inside("sh");
        Outcome::of(shell.args(["-c", &format!("{script}\nexit $?")]).env("SHADERMILL", program()))
    }

    /// The same as `run`, with so many seconds of CPU time and 2 GiB of memory for each process.
    pub fn run_capped(&self, arguments: &str, seconds: u64) -> Outcome {
        self.shell(&format!("ulimit -c 0; ulimit -t {seconds}; ulimit -d 2097152; $SHADERMILL {arguments}"))
    }

    fn inside(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("SHADERMILL_CACHE_DIR", self.path("cache"))
            .env("SHADERMILL_CACHE_SIZE", "64M");
        command
    }

    /// All that is the same in every run of one job: a line for each row without its times, and for each code file.
    pub fn contents(&self, run: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for name in ["units", "passes", "rules", "loops", "functions", "lines", "code"] {
            let folder = format!("{run}/{name}");
            if !self.path(&folder).exists() {
                continue;
            } else if name == "code" {
                lines.extend(
                    self.files(&folder).into_iter().map(|(file, bytes)| format!("{file}: {}", bytes.escape_ascii())),
                );
                continue;
            }
            for mut row in self.table(&folder) {
                row.retain(|column, _| !["cpu_us", "wall_us", "reused"].contains(&column.as_str()));
                lines.push(format!("{name}: {row:?}"));
            }
        }
        lines
    }

    /// The rows of a table such as `run/units`, in the order they were written.
    pub fn table(&self, folder: &str) -> Vec<Row> {
        let cell = |(name, field): (String, Field)| match field {
            Field::Null => None,
            Field::Str(text) => Some((name, text)),
            number => Some((name, number.to_string())),
        };
        let parts = self.files(folder).into_keys().map(|part| File::open(self.path(folder).join(part)).unwrap());
        let rows = parts.flat_map(|part| SerializedFileReader::new(part).unwrap());
        rows.map(|row| row.unwrap().into_columns().into_iter().filter_map(cell).collect()).collect()
    }

    /// Whether Mesa's RADV is there. Without it the test is skipped, unless `CI` is set.
    pub fn has_radv(&self) -> bool {
        self.has_radv_for("gfx1030")
    }

    pub fn has_radv_for(&self, generation: &str) -> bool {
        self.radv_can(&format!("compile probe -t radv-{generation} -o probe-run --force"))
    }

    /// Whether the installed RADV is also one whose code `verify` can launch.
    pub fn has_witness_for(&self, generation: &str) -> bool {
        self.radv_can(&format!("verify probe -t {generation} --against radv --effort 1"))
    }

    fn radv_can(&self, command: &str) -> bool {
        let outcome = self.write("probe/a.comp", store("1")).run(command);
        let is_absent = ["no RADV driver", "cannot tell how this RADV"].iter().any(|it| outcome.stderr.contains(it));
        if is_absent {
            assert!(std::env::var_os("CI").is_none(), "{}", outcome.stderr);
            eprintln!("skipped: no RADV here can do `{command}`");
        }
        !is_absent
    }

    /// Compiles into `run`, expecting the exit code `code`, and returns the units by file. For files of one unit.
    #[track_caller]
    pub fn compile(&self, arguments: &str, code: i32) -> BTreeMap<String, Row> {
        self.run(&format!("compile --force {arguments}")).exits(code);
        self.table("run/units").into_iter().map(|row| (row["file"].clone(), row)).collect()
    }
}

/// Runs an outside program. If it is absent the test is skipped, unless `CI` is set.
pub fn outside(command: &mut Command) -> Option<Output> {
    let output = command.output().ok();
    if output.is_none() {
        let program = command.get_program().display();
        assert!(std::env::var_os("CI").is_none(), "{program} is not installed");
        eprintln!("skipped: {program} is not installed");
    }
    output
}
