//! What stands in for glslang in a build without it. Every source is then unsupported.

use std::convert::Infallible;

use super::ShaderKind;
use crate::front::Environment;
use crate::support::error::Error;

pub const NO_ENTRY_POINT: &str = "";

type Includer<'a> = &'a mut dyn FnMut(&str, &str, bool) -> Option<(String, String)>;

pub fn version() -> String {
    "none".to_owned()
}

pub struct Hlsl {
    pub text: String,
    never: Infallible,
}

impl Hlsl {
    pub fn attempt(self, _: &str) {
        match self.never {}
    }
}

pub struct Glslang {
    pub log: String,
    never: Infallible,
}

impl Glslang {
    pub fn new(_: ShaderKind, _: Environment) -> Result<Self, Error> {
        Err(Error::unsupported("GLSL and HLSL, in a build without the cargo feature `sources`"))
    }

    pub fn preprocess(&mut self, _: ShaderKind, _: bool, _: &str, _: &str, _: Includer) -> Result<String, String> {
        match self.never {}
    }

    pub fn compile<'a>(&mut self, _: impl Iterator<Item = &'a str>) -> Result<Vec<u32>, String> {
        match self.never {}
    }

    pub fn preprocess_hlsl(&mut self, _: &str, _: &str, _: &str, _: Includer) -> Result<Hlsl, String> {
        match self.never {}
    }

    pub fn compile_hlsl(&mut self, _: Hlsl, _: &str) -> Result<Vec<u32>, String> {
        match self.never {}
    }
}
