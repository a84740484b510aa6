//! Finds the driver that a target names, and the environment in which it acts as that target.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::device::RADV_ID;
use super::figures;
use super::host::HELPER_COMMAND;
use super::protocol::{About, Purpose, Reply, Request};
use crate::back::Target;
use crate::back::amd::isa::Generation;
use crate::support::error::{Error, Result};
use crate::support::helper::Helper;

/// For compiling a pipeline or running one launch, unless `SHADERMILL_DRIVER_SECONDS` says otherwise.
const SECONDS: u64 = 60;

const RADV_ADVICE: &str = "Install Mesa's RADV, which needs no GPU: `apt-get install libvulkan1 mesa-vulkan-drivers` on \
    Debian and Ubuntu, `dnf install mesa-vulkan-drivers` on Fedora. From Mesa 26 on it also needs `mesa-drm-shim`. \
    VK_ICD_FILENAMES picks another build";
const DRIVER_ADVICE: &str = "`-t driver` needs a GPU whose driver has Vulkan 1.3 and \
    VK_KHR_pipeline_executable_properties: install its vendor's driver, or `mesa-vulkan-drivers`, and `libvulkan1`. \
    `-t radv-gfx1030` needs no GPU";

/// The user's settings that change what Mesa compiles.
const SETTINGS: [&str; 5] = ["RADV_DEBUG", "RADV_PERFTEST", "ACO_DEBUG", "NIR_DEBUG", "INTEL_DEBUG"];

/// A driver that has answered.
pub struct Found {
    pub about: About,
    variables: Vec<(&'static str, String)>,
}

pub fn time_limit() -> Duration {
    let seconds = std::env::var("SHADERMILL_DRIVER_SECONDS").ok().and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(SECONDS).max(1))
}

/// If there is no such driver, the error says what to install.
pub fn find(target: Target, purpose: Purpose) -> Result<Arc<Found>> {
    type Known = BTreeMap<(Target, Purpose), Result<Arc<Found>>>;
    static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().expect("no holder panics");
    known.entry((target, purpose)).or_insert_with(|| search(target, purpose).map(Arc::new)).clone()
}

fn search(target: Target, purpose: Purpose) -> Result<Found> {
    let Target::Radv(generation) = target else {
        let lacking = |error| Error::unsupported(format!("no Vulkan driver: {error}. {DRIVER_ADVICE}"));
        return Found::ask(Vec::new(), purpose).map_err(lacking);
    };
    let mut first_error = None;
    for (chip, variables) in ways_to_be(generation) {
        match Found::ask(variables, purpose) {
            // A real GPU of another kind may answer where the way does not work.
            Ok(found) if found.about.id == RADV_ID && found.about.device.to_lowercase().contains(chip) => {
                return Ok(found);
            }
            Ok(found) => first_error.get_or_insert(Error::unsupported(format!("there is only {}", found.about.device))),
            Err(error) => first_error.get_or_insert(error),
        };
    }
    let cause = first_error.expect("there is a way to try");
    Err(Error::unsupported(format!("no RADV driver for {}: {cause}. {RADV_ADVICE}", generation.name())))
}

/// Each name that some Mesa has for the generation's chip, and the variables that make RADV compile for it.
fn ways_to_be(generation: Generation) -> [(&'static str, Vec<(&'static str, String)>); 3] {
    let chip = generation.limits().chip;
    let forced = |name: &'static str| (name, vec![("RADV_FORCE_FAMILY", name.to_owned())]);
    let shim = vec![("AMDGPU_GPU_ID", chip.to_owned()), ("LD_PRELOAD", "libamdgpu_noop_drm_shim.so".to_owned())];
    [forced(chip), forced(generation.name()), (chip, shim)]
}

fn with_option(variable: &'static str, option: &str) -> (&'static str, String) {
    (variable, format!("{option},{}", std::env::var(variable).unwrap_or_default()))
}

impl Found {
    fn ask(mut variables: Vec<(&'static str, String)>, purpose: Purpose) -> Result<Self> {
        variables.push(("MESA_SHADER_CACHE_DISABLE", "true".to_owned()));
        variables.push(("__GL_SHADER_DISK_CACHE", "0".to_owned()));
        // Mesa 22 has pipeline libraries only on request.
        variables.push(with_option("RADV_PERFTEST", "gpl"));
        variables.extend((purpose == Purpose::Figures).then(|| with_option("RADV_DEBUG", "nocache")));
        match helper_with(&variables).ask::<Result<Reply>>(&Request::Describe)?? {
            Reply::About(about) => Ok(Self { about, variables }),
            Reply::Compiled(_) => Err(Error::internal("the driver's host answered another question")),
        }
    }

    pub(super) fn helper(&self) -> Helper {
        helper_with(&self.variables)
    }

    /// The name and the meaning of each column for a statistic that we have none for.
    pub fn own_columns(&self) -> impl Iterator<Item = (String, &str)> {
        self.about.statistics.iter().filter_map(|(name, meaning)| Some((figures::own_column(name)?, &meaning[..])))
    }

    /// What `run.json` says of it.
    pub fn summary(&self) -> serde_json::Value {
        let About { name, version, device, build, .. } = &self.about;
        let settings = BTreeMap::from_iter(SETTINGS.iter().filter_map(|&name| Some((name, std::env::var(name).ok()?))));
        serde_json::json!({ "name": name, "version": version, "device": device, "build": build, "settings": settings })
    }
}

fn helper_with(variables: &[(&'static str, String)]) -> Helper {
    let helper = Helper::new("the driver", HELPER_COMMAND, time_limit());
    variables.iter().fold(helper, |helper, (name, value)| helper.with_variable(name, value))
}
