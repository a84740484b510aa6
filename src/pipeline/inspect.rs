//! Looks at a function between two passes: validates its IR, and takes snapshots.

use std::sync::Arc;

use bevy_ecs::world::EntityRef;

use super::books::Books;
use super::pass::{Kind, Pass};
use super::{Options, Program, Snapshot, Watch};
use crate::back::spirv::disassemble;
use crate::back::{Output, amd, x86};
use crate::ir::{self, Code, CodeRef, Function, Ops, Shader};
use crate::opt::{self, Rounds};
use crate::rules::Rewriting;
use crate::support::error::{Error, Result};

pub struct Inspector {
    options: Arc<Options>,
    validates: bool,
    /// For previews. The passes' own would count the rules' firings twice.
    rewriting: Option<Rewriting>,
}

/// The instructions that a pass has left.
pub fn size_after(kind: Kind, function: EntityRef) -> u32 {
    if kind == Kind::Rewrite {
        function.components::<&Ops>().len() as u32
    } else if let Some(rows) = function.get::<amd::Rows>() {
        rows.len() as u32
    } else if let Some(output) = function.get::<Output>() {
        output.statistics.instructions
    } else {
        x86::size(function)
    }
}

impl Inspector {
    pub fn new(options: Arc<Options>) -> Self {
        Self { validates: options.validate || cfg!(debug_assertions), options, rewriting: None }
    }

    pub fn looks_at(&self, pass: &Pass) -> bool {
        self.validates || self.options.snapshots || pass.is_users
    }

    pub fn milestone(&self, name: &'static str, function: EntityRef, books: &mut Books) -> Result<()> {
        books.snapshots.push(Snapshot { pass: name, has_acted: true, program: copy(function, &CodeRef::of(function)) });
        Ok(())
    }

    /// `has_decided` tells whether a pass that plans has found anything to do.
    pub fn after(&mut self, pass: &Pass, has_decided: bool, function: EntityRef, books: &mut Books) -> Result<()> {
        let is_sweep = pass.name == "sweep";
        let has_acted = match pass.kind {
            Kind::Plan => has_decided,
            Kind::Rewrite => !is_sweep || function.components::<&Rounds>().was_swept,
            Kind::Emit => true,
            Kind::Analysis | Kind::Statistic(_) => false,
        };
        let is_in_rounds = is_sweep || pass.kind == Kind::Plan;
        let is_wanted = match &self.options.watch {
            Watch::Pass(name) if name == pass.name => {
                // Only the last round in which it acts is kept, or else the last of all.
                let earlier = books.snapshots.iter().position(|snapshot| snapshot.pass == pass.name);
                let stays = earlier.is_some_and(|index| books.snapshots[index].has_acted && !has_acted);
                earlier.filter(|_| !stays).map(|index| books.snapshots.remove(index));
                !stays
            }
            Watch::All => has_acted,
            _ => self.options.snapshots && has_acted && !is_in_rounds,
        };
        // The sweep that follows would get the blame for a bad decision, so it is tried alone first.
        let checks_plan = has_acted && (pass.is_users || self.options.validate);
        if pass.kind == Kind::Plan && (is_wanted || checks_plan) {
            let rewriting = self.rewriting.get_or_insert_with(|| self.options.rewriting());
            let preview =
                opt::preview(function, rewriting).map_err(|error| error.at(format!("the pass `{}`", pass.name)))?;
            validate(pass, function, &preview)?;
            books.snapshots.extend(is_wanted.then(|| Snapshot {
                pass: pass.name,
                has_acted,
                program: copy(function, &preview),
            }));
            return Ok(());
        }
        if is_wanted {
            let is_of_machine = pass.kind == Kind::Emit || pass.name == "pressure";
            let program =
                if is_of_machine { self.machine_text(function) } else { copy(function, &CodeRef::of(function)) };
            books.snapshots.push(Snapshot { pass: pass.name, has_acted, program });
        }
        if self.validates && has_acted && pass.kind == Kind::Rewrite {
            validate(pass, function, &CodeRef::of(function))?;
        }
        Ok(())
    }

    fn machine_text(&self, function: EntityRef) -> Program {
        Program::Machine(if self.options.ir_snapshots_only {
            String::new()
        } else if function.contains::<amd::Rows>() {
            amd::text(function)
        } else if let Some(output) = function.get::<Output>() {
            disassemble(&output.code).unwrap_or_else(|error| error.message)
        } else {
            x86::text(function)
        })
    }
}

fn copy(function: EntityRef, code: &Code) -> Program {
    Program::Ir(function.components::<&Shader>().clone().into(), Function::from(code).into())
}

fn validate(pass: &Pass, function: EntityRef, code: &Code) -> Result<()> {
    let broken =
        |(value, fault)| Error::internal(format!("the pass `{}` broke the IR at {value:?}: {fault}", pass.name));
    ir::validate(function.components::<&Shader>(), code).map_err(broken)
}
