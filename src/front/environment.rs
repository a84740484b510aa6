//! What `--target-env` names.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::{Deserialize, Serialize};

use crate::support::error::{Error, Result};

/// The interface that takes the modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    /// With the minor version.
    Vulkan(u8),
    /// OpenGL 4, with the minor version.
    OpenGl(u8),
    /// Any: only the version of SPIR-V is given.
    Universal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub client: Client,
    /// The minor version of the newest SPIR-V that it takes.
    pub spirv: u8,
}

const NAMED: [(&str, Client, u8); 15] = [
    ("vulkan1.0", Client::Vulkan(0), 0),
    ("vulkan1.1", Client::Vulkan(1), 3),
    ("vulkan1.1spv1.4", Client::Vulkan(1), 4),
    ("vulkan1.2", Client::Vulkan(2), 5),
    ("vulkan1.3", Client::Vulkan(3), 6),
    ("vulkan1.4", Client::Vulkan(4), 6),
    ("opengl4.0", Client::OpenGl(0), 0),
    ("opengl4.5", Client::OpenGl(5), 0),
    ("spv1.0", Client::Universal, 0),
    ("spv1.1", Client::Universal, 1),
    ("spv1.2", Client::Universal, 2),
    ("spv1.3", Client::Universal, 3),
    ("spv1.4", Client::Universal, 4),
    ("spv1.5", Client::Universal, 5),
    ("spv1.6", Client::Universal, 6),
];

impl Environment {
    /// What GLSL and HLSL are compiled for, unless the user names another.
    pub const VULKAN_1_2: Self = Self { client: Client::Vulkan(2), spirv: 5 };

    fn all() -> impl Iterator<Item = (&'static str, Self)> {
        NAMED.into_iter().map(|(name, client, spirv)| (name, Self { client, spirv }))
    }

    pub fn parser() -> impl TypedValueParser<Value = Self> {
        let find = |given: String| Self::all().find(|&(name, _)| name == given).expect("it is a possible value").1;
        PossibleValuesParser::new(Self::all().map(|(name, _)| name)).map(find)
    }

    pub fn name(self) -> &'static str {
        Self::all().find(|&(_, known)| known == self).expect("each has a name").0
    }

    /// The minor version of the Vulkan that sources are compiled for.
    pub fn vulkan(self) -> Result<u8> {
        match (self.client, self.spirv) {
            (Client::Vulkan(minor), _) => Ok(minor),
            (Client::OpenGl(_), _) => {
                Err(Error::unsupported(format!("sources become SPIR-V for Vulkan, not for {}", self.name())))
            }
            (Client::Universal, 0) => Ok(0),
            (Client::Universal, 1..=4) => Ok(1),
            (Client::Universal, 5) => Ok(2),
            (Client::Universal, _) => Ok(3),
        }
    }

    /// Refuses a module that is too new.
    pub fn check(self, words: &[u32]) -> Result<()> {
        let minor = words.get(1).map_or(0, |version| (version >> 8) as u8);
        if minor <= self.spirv {
            return Ok(());
        }
        let name = self.name();
        Err(Error::invalid(format!("the module is SPIR-V 1.{minor}, and {name} takes none after 1.{}", self.spirv)))
    }
}
