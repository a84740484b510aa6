//! Runs SPIR-V on a real Vulkan driver, as one more [`Engine`].
//!
//! Each stage runs alone, like those of the other engines. A vertex shader's outputs are captured by transform
//! feedback, and a fragment shader gets a tiny triangle for each fragment. [`interface`] reads what a module needs,
//! [`staging`] turns a launch into a [`job`] of plain bytes, and a helper process has the driver run that: [`memory`],
//! [`pipeline`] and [`execute`] are its side. So a crash or a hang costs one launch.

mod execute;
mod interface;
mod job;
mod memory;
mod patch;
mod pipeline;
mod staging;
mod texels;

use std::cell::{OnceCell, RefCell};
use std::io;

pub use patch::without_contraction;

use super::launch::{Engine, Fault, Launch, Outcome};
use crate::driver::device::{Device, Needs};
use crate::driver::time_limit;
use crate::ir::Stage;
use crate::support::error::{Error, Result};
use crate::support::helper;
use crate::support::helper::Helper;
use interface::Interface;
use job::{About, Reply, Request};
use staging::Staging;

/// The argument that makes this program the driver's host.
pub const HELPER_COMMAND: &str = "vulkan-helper";

const ADVICE: &str = "`-t spirv` runs shaders on a driver for Vulkan 1.3. One that needs no GPU is Mesa's lavapipe: \
    `apt-get install libvulkan1 mesa-vulkan-drivers` on Debian and Ubuntu, `dnf install mesa-vulkan-drivers` on Fedora";

/// Answers requests until the parent hangs up.
pub fn serve() -> io::Result<()> {
    let mut device = Device::open(&Needs { extensions: &[], is_robust: true })
        .map(|device| (device, pipeline::Pipelines::default()));
    helper::serve(|request: Request| {
        let (device, pipelines) = device.as_mut().map_err(|error| format!("{error:#}"))?;
        match request {
            Request::Describe => {
                let name = format!("{}, {}", device.name(), device.driver_version());
                Ok(Reply::About(About { name, subgroup_size: device.subgroup_size }))
            }
            Request::Run(job) => execute::run(device, pipelines, &job).map_err(|error| format!("{error:#}")),
        }
    })
}

/// One thread's way to the driver, which is loaded when it is first needed.
pub struct Driver {
    helper: RefCell<Helper>,
    about: OnceCell<Result<About>>,
}

impl Default for Driver {
    fn default() -> Self {
        // With threads of its own, lavapipe would order atomics differently from run to run.
        let helper = Helper::new("the driver", HELPER_COMMAND, time_limit()).with_variable("LP_NUM_THREADS", "0");
        Self { helper: RefCell::new(helper), about: OnceCell::new() }
    }
}

impl Driver {
    fn ask(&self, request: &Request) -> Result<Reply> {
        self.helper.borrow_mut().ask::<Result<Reply, String>>(request)?.map_err(Error::internal)
    }

    /// If there is no driver, the error says how to get one.
    pub fn about(&self) -> Result<&About> {
        let describe = || match self.ask(&Request::Describe) {
            Ok(Reply::About(about)) => Ok(about),
            Ok(_) => Err(Error::internal("the driver's host answered another question")),
            Err(error) => Err(Error::unsupported(format!("no Vulkan driver: {error}. {ADVICE}"))),
        };
        self.about.get_or_init(describe).as_ref().map_err(Clone::clone)
    }

    /// Fails if the entry point needs what no launch can give it.
    pub fn load(&self, words: &[u32], entry: &str, stage: Stage) -> Result<Loaded<'_>> {
        Ok(Loaded { driver: self, interface: Interface::read(words, entry, stage)? })
    }
}

/// An entry point that is ready to run.
pub struct Loaded<'a> {
    driver: &'a Driver,
    interface: Interface,
}

impl Loaded<'_> {
    /// The sum of the sizes of the floats that it can compute.
    pub fn float_sizes(&self) -> u8 {
        self.interface.float_sizes
    }
}

impl Engine for Loaded<'_> {
    fn run(&self, launch: &Launch) -> Outcome {
        let (job, staging) = Staging::new(&self.interface, launch);
        let mut outcome = Outcome::start(launch);
        match self.driver.ask(&Request::Run(job.into())) {
            Ok(Reply::Done { buffers, images }) => staging.collect(&buffers, &images, &mut outcome),
            Ok(_) => outcome.fault = Some(Fault::Error("the driver's host answered another question".to_owned())),
            Err(error) => outcome.fault = Some(Fault::Error(error.message)),
        }
        outcome
    }
}
