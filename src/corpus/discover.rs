//! Finds the shader files under the command line's inputs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobSet};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::budget::ListedBudget;
pub use super::format::Format;
use super::format::{EXTENSIONS, Hints, OTHER_LANGUAGES, Reason};
pub use super::input::Input;
use super::input::{Origin, measure};
use super::manifest::{self, Manifest};
use super::recipe::{Language, Recipe};
use crate::front::fossilize;
use crate::ir::Stage;
use crate::support::paths::{name_from, normalized, push_name};

/// A file's name, and where it was found.
type Found = (String, Arc<Origin>);

#[derive(Debug, Default)]
pub struct Corpus {
    /// Largest first, so that no long job is left for the end, and then by name.
    pub inputs: Vec<Input>,
    /// The files that they are in.
    pub files: usize,
    /// How many files in the folders are no inputs.
    pub ignored: BTreeMap<Reason, usize>,
    pub warnings: Vec<String>,
    /// The manifests' budgets, with their globs from the root.
    pub budgets: Vec<ListedBudget>,
    /// The folders that were searched, and the manifests.
    pub searched: Vec<PathBuf>,
}

/// Which of the files are wanted.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Choosing shaders")]
pub struct Selection {
    /// Only the files whose path or name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub include: Vec<Glob>,
    /// Not the files whose path or name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Glob>,
    /// Only this stage, which is also that of sources that don't tell theirs
    #[arg(long, value_parser = super::recipe::parse_stage)]
    pub stage: Option<Stage>,
    /// Only entry points of this name, which is also the function to compile in HLSL
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// The language of .vert, .frag and .comp files, and of the sources that are named
    #[arg(long, ignore_case = true)]
    pub language: Option<Language>,
    /// Those of `-I`. A file that only includes others is a shader if one of those has the entry point.
    #[arg(skip)]
    pub include_paths: Vec<PathBuf>,
}

struct Search<'a> {
    root: Arc<Path>,
    selection: &'a Selection,
    globs: [GlobSet; 2],
    is_run: fn(&Path) -> bool,
    /// That of the files that no manifest describes.
    recipe: Arc<Recipe>,
    last_ignored: String,
    corpus: Corpus,
}

/// Fails if an input is missing or there is no shader at all. A file that is named twice counts once.
///
/// The search stays out of the folders for which `is_run` holds.
pub fn discover(paths: &[PathBuf], root: &Path, selection: &Selection, is_run: fn(&Path) -> bool) -> Result<Corpus> {
    if !root.is_dir() {
        bail!("the root {} is not a folder", root.display());
    }
    let mut search = Search {
        root: normalized(root)?.into(),
        selection,
        is_run,
        globs: [GlobSet::new(&selection.include)?, GlobSet::new(&selection.exclude)?],
        recipe: Arc::new(Recipe { stage: selection.stage, entry: selection.entry.clone(), ..Recipe::default() }),
        last_ignored: String::new(),
        corpus: Corpus::default(),
    };
    for start in paths {
        if fs::metadata(start).with_context(|| format!("cannot read {}", start.display()))?.is_dir() {
            search.folder(start)?;
        } else if start.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            search.manifest(start, true)?;
        } else {
            search.file(start)?;
        }
    }
    let mut corpus = search.corpus;
    if corpus.inputs.is_empty() {
        match corpus.ignored.keys().all(|&reason| reason == Reason::OtherKind) {
            true => bail!("found no shaders: no file's name ends in {EXTENSIONS}"),
            false => bail!("found no shaders\n{}", corpus.describe_ignored().trim_end()),
        }
    }
    measure(&mut corpus.inputs);
    corpus.inputs.par_sort_by(|a, b| b.size.cmp(&a.size).then_with(|| a.key().cmp(&b.key())));
    corpus.inputs.dedup_by(|a, b| a.key() == b.key());
    corpus.count_files();
    corpus.warn_of_twins();
    corpus.split_archives();
    Ok(corpus)
}

impl Search<'_> {
    fn format_of(&self, path: &Path, is_chosen: bool) -> Result<Format, Reason> {
        let Selection { language, include_paths, .. } = self.selection;
        Format::of(path, Hints { language: *language, recipe: &self.recipe, include_paths, is_chosen })
    }

    fn alone(&self, path: &Path, name: String) -> Found {
        let origin = Origin { path: path.to_owned(), named: name.len(), root: self.root.clone() };
        (name, origin.into())
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let name = name_from(&self.root, path)?;
        match self.format_of(path, true) {
            Err(Reason::OtherKind | Reason::OtherLanguage) => {
                bail!("{}: the name of a shader must end in {EXTENSIONS}; {OTHER_LANGUAGES}", path.display())
            }
            Err(Reason::NoStage) => bail!("{}: a source {}", path.display(), Reason::NoStage.describe()),
            format => self.add(self.alone(path, name), 0, format, self.recipe.clone()),
        }
        Ok(())
    }

    /// A manifest that is found speaks for the folder that it is in.
    fn folder(&mut self, start: &Path) -> Result<()> {
        let skipped = name_from(&self.root, start)?.len();
        let manifests = self.walk(start, true, |search, path, found| {
            let format = search.format_of(path, false);
            search.add(found, skipped, format, search.recipe.clone());
        })?;
        manifests.iter().try_for_each(|path| self.manifest(path, false))
    }

    fn manifest(&mut self, path: &Path, is_named: bool) -> Result<()> {
        let manifest = Manifest::read(path, is_named)?;
        let prefix = name_from(&self.root, &manifest.root)?;
        let mut files = Vec::new();
        self.walk(&manifest.root, false, |_, _, found| files.push(found))?;
        let within = Vec::from_iter(files.iter().map(|(name, _)| name[prefix.len()..].trim_start_matches('/')));
        let listed = manifest.list(&within)?;
        let shaders = within.iter().zip(&listed).filter(|(_, variants)| !variants.is_empty());
        self.corpus.budgets.extend(manifest.budgets(&prefix, &Vec::from_iter(shaders.map(|(file, _)| *file)))?);
        for ((name, origin), listed) in files.into_iter().zip(listed) {
            let path = &origin.path_of(&name);
            if listed.is_empty() && path.file_name() != manifest.path.file_name() {
                *self.corpus.ignored.entry(Reason::Unlisted).or_default() += 1;
            }
            for variant in listed {
                let format = manifest.format_of(path, variant)?;
                let recipe = &variant.recipe;
                let stage = if let Format::Glsl(kind) | Format::Hlsl(kind) = format {
                    Some(kind.name())
                } else {
                    recipe.stage.map(Stage::name)
                };
                let is_wanted = stage
                    .is_none_or(|stage| self.selection.stage.is_none_or(|wanted| wanted.name() == stage))
                    && (recipe.entry.is_none()
                        || self.selection.entry.is_none()
                        || recipe.entry == self.selection.entry);
                let recipe = match (self.selection.stage, &self.selection.entry) {
                    (None, None) => recipe.clone(),
                    (stage, entry) => Arc::new(Recipe {
                        stage: recipe.stage.or(stage),
                        entry: recipe.entry.clone().or(entry.clone()),
                        is_listed: false,
                        ..Recipe::clone(recipe)
                    }),
                };
                self.add(
                    (name.clone(), origin.clone()),
                    prefix.len(),
                    is_wanted.then_some(format).ok_or(Reason::OtherStage),
                    recipe,
                );
            }
        }

        self.corpus.searched.push(path.to_owned());
        Ok(())
    }

    /// Hands over each file under a folder, and gives the manifests whose folders were left out.
    fn walk(
        &mut self,
        start: &Path,
        heeds_manifests: bool,
        mut each: impl FnMut(&mut Self, &Path, Found),
    ) -> Result<Vec<PathBuf>> {
        // The walk's paths lack the end of `shaders/.` and `shaders//`, and names are cut from them by length.
        let start = &PathBuf::from_iter(start.components());
        let mut name = name_from(&self.root, start)?;
        let origin = Arc::new(Origin { path: start.to_owned(), named: name.len(), root: self.root.clone() });
        let mut manifests = Vec::new();
        let mut entries = WalkDir::new(start).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    let manifest =
                        Some(entry.path().join(manifest::NAME)).filter(|path| heeds_manifests && path.is_file());
                    // The code in an earlier run is output, and `--force` may be about to remove it.
                    if manifest.is_some() || entry.depth() > 0 && (self.is_run)(entry.path()) {
                        entries.skip_current_dir();
                    }
                    manifests.extend(manifest);
                    continue;
                }
                Ok(entry) => entry.into_path(),
                Err(error) if error.depth() == 0 => {
                    bail!("cannot read {}: {}", start.display(), io::Error::from(error))
                }
                Err(error) => match error.path() {
                    // A shader that is a broken link gets a row that says so.
                    Some(path) if !path.is_dir() && self.format_of(path, false).is_ok() => path.to_owned(),
                    Some(path) if may_hide_shaders(&error) => {
                        let found = self.alone(path, name_from(&self.root, path)?);
                        self.add(found, origin.named, Ok(Format::Folder), self.recipe.clone());
                        continue;
                    }
                    None if may_hide_shaders(&error) => bail!("cannot search {}: {error}", start.display()),
                    _ => {
                        self.corpus.warnings.push(error.to_string());
                        continue;
                    }
                },
            };
            let rest = &path.as_os_str().as_encoded_bytes()[start.as_os_str().len()..];
            name.truncate(origin.named);
            push_name(&mut name, rest);
            // A name with bytes spelled out does not lead back to its file.
            let found = if str::from_utf8(rest).is_ok() {
                (name.clone(), origin.clone())
            } else {
                self.alone(&path, name.clone())
            };
            each(self, &path, found);
        }
        manifests.sort();
        self.corpus.searched.push(start.to_owned());
        Ok(manifests)
    }

    /// The first `skipped` bytes of the name are the folder that was searched.
    fn add(&mut self, (name, origin): Found, skipped: usize, format: Result<Format, Reason>, recipe: Arc<Recipe>) {
        let spellings = [&name, name[skipped..].trim_start_matches('/'), name.rsplit('/').next().unwrap_or(&name)];
        let [included, excluded] =
            self.globs.each_ref().map(|globs| !globs.is_empty() && spellings.iter().any(|it| globs.is_match(it)));
        // Nobody knows whether the files in such a folder would match.
        let is_wanted = !excluded && (included || self.globs[0].is_empty() || format == Ok(Format::Folder));
        match format.and_then(|format| is_wanted.then_some(format).ok_or(Reason::Excluded)) {
            Ok(format) => self.corpus.inputs.push(Input { name, origin, format, size: 0, pipeline: None, recipe }),
            // The variants of a file come together, and it counts once.
            Err(_) if self.last_ignored == name => {}
            Err(reason) => {
                *self.corpus.ignored.entry(reason).or_default() += 1;
                self.last_ignored = name;
            }
        }
    }
}

impl Corpus {
    /// Keeps the inputs that `select` leaves.
    pub fn narrow(&mut self, select: impl FnOnce(&mut Vec<Input>)) {
        select(&mut self.inputs);
        self.count_files();
    }

    /// The inputs of one file stand together.
    fn count_files(&mut self) {
        self.files = self.inputs.chunk_by(|a, b| a.name == b.name).count();
    }

    /// A line for each reason.
    pub fn describe_ignored(&self) -> String {
        let line = |(reason, &count): (&Reason, &usize)| {
            format!("Ignored {count} file{} {}\n", if count == 1 { "" } else { "s" }, reason.describe())
        };
        self.ignored.iter().map(line).collect()
    }

    /// Warns if a source is beside its own SPIR-V, as `a.frag` is beside `a.frag.spv` or `a.spv`.
    fn warn_of_twins(&mut self) {
        let stem = |name: &'_ str| name.rfind('.').unwrap_or(name.len());
        let of = |is_kind: fn(Format) -> bool| {
            self.inputs.iter().filter(move |input| is_kind(input.format)).map(|input| input.name.as_str())
        };
        if of(|format| format == Format::Spirv).next().is_none() {
            return;
        }
        let sources: HashSet<&str> = of(Format::is_source).flat_map(|name| [name, &name[..stem(name)]]).collect();
        let twins =
            Vec::from_iter(of(|format| format == Format::Spirv).filter(|name| sources.contains(&name[..stem(name)])));
        if let Some(first) = twins.iter().min() {
            let others = if twins.len() > 1 { format!(", as are {} more", twins.len() - 1) } else { String::new() };
            self.warnings
                .push(format!("{first} is beside its source{others}; both count, unless you pass --exclude '*.spv'"));
        }
    }

    /// An archive that cannot be read stays as it is, and gets a row that says why.
    fn split_archives(&mut self) {
        let archives: Vec<Input> = self.inputs.extract_if(.., |input| input.format == Format::Archive).collect();
        if archives.is_empty() {
            return;
        }
        let siblings = fossilize::Siblings::new(archives.iter().map(Input::path).collect());
        let mut without_pipelines = Vec::new();
        for archive in archives {
            let index = match fossilize::index(&archive.path(), archive.size, &siblings) {
                Ok(index) => index,
                Err(error) if error.message == fossilize::NO_PIPELINE => {
                    without_pipelines.push(archive);
                    continue;
                }
                Err(_) => {
                    self.inputs.push(archive);
                    continue;
                }
            };
            self.warnings.extend(index.warning.map(|warning| format!("{}: {warning}", archive.name)));
            let size = archive.size / index.pipelines.len() as u64;
            self.inputs.extend(index.pipelines.into_iter().map(|pipeline| Input {
                name: archive.name.clone(),
                origin: archive.origin.clone(),
                format: Format::Archive,
                size,
                pipeline: Some(pipeline.into()),
                recipe: archive.recipe.clone(),
            }));
        }
        if self.inputs.iter().all(|input| input.pipeline.is_none()) {
            self.inputs.extend(without_pipelines);
        } else if !without_pipelines.is_empty() {
            self.files -= without_pipelines.len();
            self.ignored.insert(Reason::NoPipeline, without_pipelines.len());
        }
        self.inputs.sort_by_key(|input| std::cmp::Reverse(input.size));
    }
}

/// A cycle of links and a link to nothing hide none.
fn may_hide_shaders(error: &walkdir::Error) -> bool {
    let is_harmless =
        |error: &io::Error| error.kind() == io::ErrorKind::NotFound || error.raw_os_error() == Some(libc::ELOOP);
    error.io_error().is_some_and(|error| !is_harmless(error))
}
