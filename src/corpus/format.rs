//! Tells what a file holds: by its name, and for a source whose name says too little, by its text.

use std::path::{Path, PathBuf};

use super::recipe::{Language, Recipe};
use super::skim::{Skimmed, kind_named, skim};
use crate::front::glsl::ShaderKind;

pub const EXTENSIONS: &str =
    ".spv, .foz, .shader_test, a stage such as .frag, .glsl, .hlsl, .slang, .wgsl, .wasm, .wat, .wast or .ir";
pub const OTHER_LANGUAGES: &str = "for another language, give the command that makes SPIR-V in a shadermill.toml";

/// Those of shaders that only a manifest's command can read.
const FOREIGN: [&str; 10] = ["metal", "cg", "fx", "usf", "shader", "compute", "gdshader", "sc", "cl", "spvasm"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Spirv,
    Archive,
    Script,
    Ir,
    Wasm,
    Wat,
    Wast,
    Glsl(ShaderKind),
    Hlsl(ShaderKind),
    /// With the stage that its name tells.
    Slang(Option<ShaderKind>),
    Wgsl,
    /// Whatever the recipe's command takes.
    Command,
    /// A folder that cannot be searched. It gets a row, since its shaders get none.
    Folder,
}

/// Why a file is no input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Excluded,
    Unlisted,
    OtherStage,
    Header,
    NoPipeline,
    NoStage,
    OtherLanguage,
    OtherKind,
}

impl Reason {
    /// What follows "3 files".
    pub fn describe(self) -> String {
        match self {
            Self::Excluded => "by --include or --exclude".to_owned(),
            Self::Unlisted => "that the manifest does not list".to_owned(),
            Self::OtherStage => "of other stages".to_owned(),
            Self::Header => "without an entry point, as headers".to_owned(),
            Self::NoPipeline => "that hold only what the pipelines of other archives use".to_owned(),
            Self::NoStage => "with no stage in the name or in a #pragma shader_stage; --stage gives one".to_owned(),
            Self::OtherLanguage => format!("in languages that Shadermill does not read; {OTHER_LANGUAGES}"),
            Self::OtherKind => "of other kinds".to_owned(),
        }
    }
}

fn has_extension(path: &Path, name: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(name))
}

fn kind_by_extension(path: &Path) -> Option<ShaderKind> {
    ShaderKind::ALL.into_iter().find(|kind| has_extension(path, kind.extension()))
}

/// From `a.frag` or `a.frag.glsl`.
fn kind_by_name(path: &Path) -> Option<ShaderKind> {
    kind_by_extension(path).or_else(|| kind_by_extension(Path::new(path.file_stem()?)))
}

fn skimmed(path: &Path, entry: &str, hints: Hints) -> Skimmed {
    skim(path, entry, &[&hints.recipe.source.include_paths, hints.include_paths].concat())
}

/// What the command line or a manifest says about a file.
#[derive(Clone, Copy)]
pub struct Hints<'a> {
    pub language: Option<Language>,
    pub recipe: &'a Recipe,
    /// Those of `-I`.
    pub include_paths: &'a [PathBuf],
    /// The user has named the file or a glob for it, so it is no header, and `language` holds whatever its name ends in.
    pub is_chosen: bool,
}

impl Format {
    pub fn of(path: &Path, hints: Hints) -> Result<Self, Reason> {
        let Hints { language, recipe, is_chosen, .. } = hints;
        let is = |name: &str| has_extension(path, name);
        let plain = [
            ("spv", Self::Spirv),
            ("foz", Self::Archive),
            ("shader_test", Self::Script),
            ("vk_shader_test", Self::Script),
            ("ir", Self::Ir),
            ("wasm", Self::Wasm),
            ("wat", Self::Wat),
            ("wast", Self::Wast),
        ];
        if recipe.command.is_some() {
            return Ok(Self::Command);
        } else if let Some((_, format)) = plain.into_iter().find(|(name, _)| is(name)) {
            return Ok(format);
        }
        let own =
            [("glsl", Language::Glsl), ("hlsl", Language::Hlsl), ("wgsl", Language::Wgsl), ("slang", Language::Slang)]
                .into_iter()
                .find(|(name, _)| is(name));
        let language = match (own, kind_by_extension(path)) {
            (Some((_, own)), _) => language.filter(|_| is_chosen).unwrap_or(own),
            (_, Some(_)) => language.unwrap_or(Language::Glsl),
            _ if is_chosen && let Some(language) = language => language,
            _ if FOREIGN.into_iter().any(is) => return Err(Reason::OtherLanguage),
            _ if is_chosen && recipe.is_listed && recipe.stage.is_some() => Language::Glsl,
            _ => return Err(Reason::OtherKind),
        };
        match language {
            Language::Wgsl => Ok(Self::Wgsl),
            Language::Slang
                if !is_chosen
                    && !skimmed(path, hints.recipe.entry.as_deref().unwrap_or("main"), hints).may_be_slang_shader() =>
            {
                Err(Reason::Header)
            }
            Language::Slang => Ok(Self::Slang(kind_by_name(path))),
            Language::Glsl => source_kind(path, "main", hints).map(Self::Glsl),
            Language::Hlsl => source_kind(path, recipe.entry.as_deref().unwrap_or("main"), hints).map(Self::Hlsl),
        }
    }

    pub fn is_source(self) -> bool {
        matches!(self, Self::Glsl(_) | Self::Hlsl(_) | Self::Slang(_) | Self::Wgsl | Self::Command)
    }

    /// Whether the lines of its code are lines of files that we have read.
    pub fn has_text(self) -> bool {
        self.is_source() || self == Self::Script
    }
}

/// A manifest's stage holds over the name, and the name and the pragma over the command line's.
fn source_kind(path: &Path, entry: &str, hints: Hints) -> Result<ShaderKind, Reason> {
    let recipe = hints.recipe;
    let given = recipe.stage.map(|stage| kind_named(stage.name()).ok_or(Reason::OtherStage)).transpose()?;
    if let Some(kind) = given.filter(|_| recipe.is_listed) {
        return Ok(kind);
    }
    let mut own = kind_by_name(path);
    let skimmed = || skimmed(path, entry, hints);
    // Games have models and scripts with these extensions too.
    if matches!(own, Some(ShaderKind::Task | ShaderKind::Mesh)) && !hints.is_chosen && !skimmed().may_have_entry {
        return Err(Reason::OtherKind);
    }
    let mut is_header = false;
    if own.is_none() {
        let skimmed = skimmed();
        own = skimmed.kind;
        is_header = !hints.is_chosen && !skimmed.may_have_entry;
    }
    match (own, given) {
        (Some(own), Some(given)) if own != given => Err(Reason::OtherStage),
        (Some(own), _) => Ok(own),
        _ if is_header => Err(Reason::Header),
        (_, given) => given.ok_or(Reason::NoStage),
    }
}
