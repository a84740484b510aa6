//! A manifest as it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use crate::corpus::recipe::Language;
use crate::front::HlslCompiler;
use crate::front::spirv::Constant;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub version: Option<Spanned<u32>>,
    pub root: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub include_paths: Vec<PathBuf>,
    #[serde(default)]
    pub defines: Defines,
    #[serde(default)]
    pub budgets: Vec<Spanned<String>>,
    pub hlsl_compiler: Option<HlslCompiler>,
    pub both_ways: Option<bool>,
    #[serde(default)]
    pub shader: Vec<Shader>,
}

pub type Defines = BTreeMap<Spanned<String>, Value>;

/// Declares a table with the settings of a variant, and more. `flatten` would lose the places of errors.
macro_rules! with_settings {
    ($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$meta])*
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $ty,)*
            pub stage: Option<Spanned<String>>,
            pub entry: Option<String>,
            #[serde(default)]
            pub defines: Defines,
            #[serde(default)]
            pub specialize: BTreeMap<String, Constant>,
        }
    };
}

with_settings! {
    #[derive(Clone, Default)]
    Settings {}
}

with_settings! {
    Shader {
        files: Spanned<Globs>,
        exclude: Option<Spanned<Globs>>,
        language: Option<Language>,
        hlsl_compiler: Option<HlslCompiler>,
        both_ways: Option<bool>,
        command: Option<Spanned<Vec<String>>>,
        #[serde(default)]
        include_paths: Vec<PathBuf>,
        #[serde(default)]
        name: String,
        variants: Option<Axis>,
        #[serde(default)]
        matrix: BTreeMap<Spanned<String>, Axis>,
        #[serde(default)]
        skip: Vec<BTreeMap<Spanned<String>, Value>>,
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a glob, or a list of them")]
pub enum Globs {
    One(String),
    Many(Vec<String>),
}

/// The choices along one axis of a matrix, in their order.
pub enum Axis {
    /// The values of the macro that the axis is named after.
    Values(Vec<Value>),
    Named(Vec<(String, Settings)>),
}

impl<'de> Deserialize<'de> for Axis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AxisVisitor)
    }
}

struct AxisVisitor;

impl<'de> Visitor<'de> for AxisVisitor {
    type Value = Axis;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of a macro's values, or a table of named choices")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<Axis, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(values)).map(Axis::Values)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut choices: A) -> Result<Axis, A::Error> {
        std::iter::from_fn(|| choices.next_entry().transpose()).collect::<Result<_, _>>().map(Axis::Named)
    }
}
