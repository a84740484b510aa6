//! Compiles SPIR-V with a Vulkan driver, as one more target. `docs/driver-targets.md` says what is measured.
//!
//! [`find`] picks the driver for a target, and a helper process runs it, so that a crash or a hang costs one unit.
//! There [`reflect`] reads what an entry point needs, [`stages`] puts a [`description`] of a pipeline around it, with a
//! [`partner`] for each stage that it cannot be without, and [`host`] has that compiled and asks for its figures.
//! [`device`], [`pipeline`] and [`host`] hold all that is `unsafe`.

pub mod description;
pub mod device;
mod figures;
mod find;
mod host;
mod object;
pub mod partner;
pub mod pipeline;
mod protocol;
pub mod reflect;
mod stages;

use std::collections::BTreeMap;
use std::time::Duration;

use spirv::Capability::Float16;

pub use figures::OWN_PREFIX;
pub use find::{find, time_limit};
pub use host::{HELPER_COMMAND, serve};
pub use protocol::{Executable, Order, Purpose};

use crate::back::amd::assemble::MachineCode;
use crate::back::amd::cost;
use crate::back::amd::isa::Machine;
use crate::back::output::Cost;
use crate::back::{Output, Statistics, Target};
use crate::front::spirv::validate;
use crate::support::error::{Error, Result, Status};
use crate::support::helper::Helper;
use protocol::{Reply, Request};

/// One thread's way to the drivers. Each is started when it is first needed.
pub struct Drivers {
    timeout: Option<Duration>,
    helpers: BTreeMap<(Target, Purpose), Helper>,
}

impl Drivers {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { timeout, helpers: BTreeMap::new() }
    }

    /// What the driver makes of one entry point.
    pub fn build(&mut self, target: Target, order: &Order, purpose: Purpose) -> Result<Executable> {
        let found = find(target, purpose)?;
        let helper = self.helpers.entry((target, purpose)).or_insert_with(|| found.helper());
        if !helper.is_running() {
            // Loading the driver is no part of a unit's time.
            helper.timeout = None;
            helper.ask::<Result<Reply>>(&Request::Describe)??;
            helper.timeout = self.timeout;
        }
        match helper.ask::<Result<Reply>>(&Request::Compile { order: order.clone(), purpose }).flatten() {
            Ok(Reply::Compiled(executable)) => Ok(executable),
            Ok(Reply::About(_)) => Err(Error::internal("the driver's host answered another question")),
            // A driver need not check its input. It may do anything with what the device lacks, or with what is invalid.
            Err(error) if error.status == Status::Internal && !found.about.has_halves && order.declares(Float16) => {
                Err(Error::unsupported("floats of 16 bits, which the driver lacks on this device"))
            }
            Err(error) if error.status == Status::Internal => {
                Err(validate(&order.words).err().filter(|fault| fault.status == Status::Invalid).unwrap_or(error))
            }
            Err(error) => Err(error),
        }
    }

    /// The same as a back end would give it, with the CPU time that the driver took.
    pub fn compile(&mut self, target: Target, order: &Order) -> Result<(Output, Duration)> {
        let executable = self.build(target, order, Purpose::Figures)?;
        let mut reported = figures::in_columns(&executable);
        let mut bound = None;
        if let Some((machine, cost)) = self.model(target, order) {
            let figures = [("latency", cost.latency), ("inv_throughput", cost.inv_throughput)];
            reported.figures.extend(figures.map(|(column, cycles)| (column.to_owned(), cycles)));
            bound = reported.figure("waves_per_simd").map(|waves| cost.bound(machine.whole_waves(waves)).to_owned());
        }
        let instructions = reported.figure("instructions").unwrap_or(0);
        let statistics = Statistics { instructions, bound, reported: Some(reported.into()), ..Statistics::default() };
        Ok((Output { statistics, assembly: executable.listing, ..Output::default() }, executable.cpu_time))
    }

    /// Our estimates for RADV's code, if that can be had. With its caches off, as for timing, it does not hand that out.
    fn model(&mut self, target: Target, order: &Order) -> Option<(Machine, Cost)> {
        let Target::Radv(generation) = target else { return None };
        let executable = self.build(target, &Order { wants_listing: false, ..order.clone() }, Purpose::Code).ok()?;
        let machine = Machine { generation, wave_size: executable.wave_size as u8 };
        let found = executable.find_code()?;
        let instructions = MachineCode::from_bytes(machine, found.bytes, found.size).decode().ok()?;
        Some((machine, cost::measure(&instructions, machine)))
    }
}
