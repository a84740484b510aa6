//! `shadermill.toml`: which files of a tree are shaders, and the variants of each. `docs/manifest.md` has the format.

mod syntax;
mod variants;

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow};
use globset::{GlobBuilder, GlobSet};
use toml::Spanned;

use super::budget::{Budget, ListedBudget};
use super::format::{Format, Hints, OTHER_LANGUAGES, Reason};
use super::recipe::{Language, Recipe};
use crate::front::glsl;
use syntax::{Document, Globs};

pub const NAME: &str = "shadermill.toml";
const VERSION: u32 = 1;

pub struct Manifest {
    pub path: PathBuf,
    /// The folder that its globs and include paths start from.
    pub root: PathBuf,
    text: String,
    groups: Vec<Group>,
    budgets: Vec<Spanned<Budget>>,
}

/// One `[[shader]]`.
struct Group {
    files: Spanned<GlobSet>,
    exclude: GlobSet,
    variants: Vec<Variant>,
}

pub struct Variant {
    pub recipe: Arc<Recipe>,
    language: Option<Language>,
    /// That of its group's `files`.
    span: Range<usize>,
}

impl Manifest {
    /// `is_named` says whether the user gave it as an input, which lets its commands run.
    pub fn read(path: &Path, is_named: bool) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let path = path.to_owned();
        let root = folder.to_owned();
        let text = glsl::decode(&bytes).into_owned();
        let mut manifest = Manifest { path, root, text, groups: Vec::new(), budgets: Vec::new() };
        // A later version may have keys that this one would take for mistakes.
        let version =
            toml::from_str::<toml::Table>(&manifest.text).ok().and_then(|table| table.get("version")?.as_integer());
        if let Some(version) = version.filter(|&version| version > VERSION.into()) {
            return Err(anyhow!(
                "{}: its version is {version}, and this Shadermill reads {VERSION}",
                manifest.path.display()
            ));
        }
        let document: Document = toml::from_str(&manifest.text)
            .map_err(|error| manifest.error(error.span().unwrap_or_default(), error.message().trim()))?;
        if let Some(version) = document.version.as_ref().filter(|version| *version.get_ref() != VERSION) {
            return Err(manifest.error(version.span(), format!("the only version is {VERSION}")));
        }
        if let Some(root) = &document.root {
            manifest.root.push(root.get_ref());
            if !manifest.root.is_dir() {
                return Err(manifest.error(root.span(), format!("{} is not a folder", manifest.root.display())));
            }
        }
        if document.shader.is_empty() {
            return Err(manifest.error(0..0, "there is no [[shader]]"));
        }
        for budget in &document.budgets {
            let parsed = budget.get_ref().parse().map_err(|error| manifest.error(budget.span(), error))?;
            manifest.budgets.push(Spanned::new(budget.span(), parsed));
        }
        variants::check_counts(&manifest, &document)?;
        for shader in &document.shader {
            let span = shader.files.span();
            let recipes = variants::expand(&manifest, &document, shader, is_named)?;
            let variant = |recipe| Variant { recipe: Arc::new(recipe), language: shader.language, span: span.clone() };
            manifest.groups.push(Group {
                files: Spanned::new(span.clone(), manifest.globs(&shader.files)?),
                exclude: shader.exclude.as_ref().map_or(Ok(GlobSet::empty()), |globs| manifest.globs(globs))?,
                variants: recipes.into_iter().map(variant).collect(),
            });
        }
        Ok(manifest)
    }

    fn line(&self, span: &Range<usize>) -> usize {
        1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count()
    }

    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        anyhow!("{}:{}: {message}", self.path.display(), self.line(&span))
    }

    fn globs(&self, globs: &Spanned<Globs>) -> Result<GlobSet> {
        let patterns = match globs.get_ref() {
            Globs::One(pattern) => std::slice::from_ref(pattern),
            Globs::Many(patterns) => patterns,
        };
        let glob =
            |pattern: &String| GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
        let built = patterns.iter().map(glob).collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        built.map_err(|error| self.error(globs.span(), error))
    }

    /// The variants of each file, given its path from the manifest's root.
    pub fn list(&self, files: &[&str]) -> Result<Vec<Vec<&Variant>>> {
        let mut listed = vec![Vec::new(); files.len()];
        for Group { files: globs, exclude, variants } in &self.groups {
            let matches = |(file, _): &(&&str, _)| globs.get_ref().is_match(file) && !exclude.is_match(file);
            if files.iter().zip(&mut listed).filter(matches).map(|(_, listed)| listed.extend(variants)).count() == 0 {
                return Err(self.error(globs.span(), format!("no file in {} matches", self.root.display())));
            }
        }
        for (file, variants) in files.iter().zip(&listed) {
            let mut seen = HashMap::new();
            for Variant { recipe, span, .. } in variants {
                if let Some(first) = seen.insert((&recipe.variant, recipe.stage, &recipe.entry), span) {
                    let name = &recipe.variant;
                    let first = self.line(first);
                    let message =
                        format!("{file} has the variant `{name}` from line {first} too; give one another `name`");
                    return Err(self.error(span.clone(), message));
                }
            }
        }
        Ok(listed)
    }

    pub fn format_of(&self, path: &Path, variant: &Variant) -> Result<Format> {
        let hints = Hints { language: variant.language, recipe: &variant.recipe, include_paths: &[], is_chosen: true };
        Format::of(path, hints).map_err(|reason| {
            let advice = match reason {
                Reason::NoStage => "give its `stage`".to_owned(),
                Reason::OtherStage => "that stage can come only as SPIR-V, or from a `command`".to_owned(),
                _ => format!("give its `language`; {OTHER_LANGUAGES}"),
            };
            self.error(variant.span.clone(), format!("cannot tell how to compile {}: {advice}", path.display()))
        })
    }

    /// Its budgets, for a run in which its root has this name. `files` are those that it lists, from that root.
    pub fn budgets(&self, root: &str, files: &[&str]) -> Result<Vec<ListedBudget>> {
        let listed = |budget: &Spanned<Budget>| {
            Ok(ListedBudget {
                budget: budget.get_ref().under(root)?,
                place: format!("{}:{}", self.path.display(), self.line(&budget.span())),
                idle_glob: budget.get_ref().idle_glob(files),
            })
        };
        self.budgets.iter().map(listed).collect()
    }
}
