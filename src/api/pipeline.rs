//! The list of passes, for a crate that adds to it.

use crate::pipeline::{Extensions, OPTIMIZER, Options, PassSystem, Schedule};

/// The compiler's passes and statistics, with any of your own.
///
/// ```no_run
/// use shadermill::columns::{Op, Ops, Uses};
/// use shadermill::{Functions, Pipeline, Statistic};
///
/// fn count_loads(functions: Functions<(&Ops, &Uses, &mut Statistic)>) {
///     for (ops, uses, statistic) in functions {
///         statistic.set(ops.iter().filter(|&(value, op)| op == Op::Load && uses.is_live(value)).count() as u32);
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     Pipeline::standard().add_statistic("loads", count_loads).run_cli()
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pipeline(pub(super) Extensions);

impl Pipeline {
    /// The passes of the `shadermill` program.
    pub fn standard() -> Self {
        Self(Extensions::default())
    }

    /// Adds a pass to each of the optimizer's rounds, after the built-in ones.
    ///
    /// It reads any columns, and writes its decisions into [`Edits`](crate::columns::Edits). It has rows in `passes` and
    /// `rules`, `--disable` and `show --after` take its name, and `verify` checks what it does.
    ///
    /// # Panics
    ///
    /// If a pass, a rule or a combine has that name already.
    pub fn add_pass<Marker>(mut self, name: &'static str, system: impl PassSystem<Marker>) -> Self {
        self.check_name(name);
        self.0.add_pass(name, system);
        self
    }

    /// Adds a column to `units`, for which lower is better. Reports, gates and the dashboard treat it like any other.
    ///
    /// The system reads any columns of the optimized IR, and sets each function's [`Statistic`](crate::Statistic).
    /// A run is refused unless the name is in lower case and no other column has it.
    ///
    /// # Panics
    ///
    /// If a pass, a rule or a combine has that name already.
    pub fn add_statistic<Marker>(mut self, name: &'static str, system: impl PassSystem<Marker>) -> Self {
        self.check_name(name);
        self.0.add_statistic(name, system);
        self
    }

    fn check_name(&self, name: &str) {
        let schedule = Schedule::new(&Options { extensions: self.0.clone(), values: true, ..Options::default() });
        assert!(!schedule.has_name(name) && !["all", OPTIMIZER].contains(&name), "the name `{name}` is taken");
    }

    /// Runs the `shadermill` command that the process's arguments name, with this pipeline.
    ///
    /// Call it first thing in `main`: glslang, naga and the Vulkan driver run in further processes of the same program.
    #[cfg(feature = "cli")]
    pub fn run_cli(self) -> std::process::ExitCode {
        crate::cli::main(self.0)
    }
}
