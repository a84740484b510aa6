//! Opens a run, checks that it is whole, and reads its tables.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::key::Key;
use crate::run::stats::Throughput;
use crate::run::store::seal;
use crate::run::store::seal::{Checksums, Expected, StoredJson};
use crate::run::store::{FORMAT_VERSION, MANIFEST, check_shards, code_path, is_run, is_shard_part, parts, tables};

/// Enough to spread the cost of a batch, and few enough to stay in the cache.
const ROWS_PER_BATCH: usize = 16 * 1024;

const TYPES: &str = "string, int64, uint64, float64, boolean and lists of int64";

/// What a reader needs of `run.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub label: Option<String>,
    pub options: BTreeMap<String, Value>,
    pub finished_unix_time: u64,
    pub units: usize,
    /// Those of the manifests that were compiled.
    pub budgets: Vec<String>,
    /// Only `bench` writes it.
    pub bench: Option<Throughput>,
    inputs: Vec<PathBuf>,
    root: PathBuf,
    parts: BTreeMap<String, usize>,
    /// The first release wrote none.
    part_checksums: Option<Checksums>,
}

/// One file of a table.
pub struct Part {
    path: PathBuf,
    expected: Expected,
}

pub struct Run {
    pub folder: PathBuf,
    pub manifest: Manifest,
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self> {
        let name = folder.display();
        let path = folder.join(MANIFEST);
        if !path.exists() {
            fs::metadata(folder).with_context(|| format!("cannot read {name}"))?;
            ensure!(!is_run(folder), "{name} is an incomplete run: it is under way, or was interrupted");
            bail!("{name} is not a run: it has no {MANIFEST}");
        }
        let damaged = || format!("{} is damaged", path.display());
        let stored = StoredJson::read(&path)?;
        let version =
            stored.json["format_version"].as_u64().context("it has no format_version").with_context(damaged)?;
        ensure!(
            version <= FORMAT_VERSION.into(),
            "{name} has the newer format {version}, and this Shadermill reads up to {FORMAT_VERSION}; install a newer one"
        );
        let json = stored.checked(&path)?;
        let manifest: Manifest = serde_json::from_value(json).with_context(damaged)?;
        let tables = Vec::from_iter(manifest.parts.keys().map(String::as_str));
        check_shards(folder, &tables).with_context(|| format!("{name} is not a whole run"))?;
        Ok(Self { folder: folder.to_owned(), manifest })
    }

    /// The tables that are there, and those that `run.json` says should be.
    pub fn tables(&self) -> Vec<String> {
        let mut all = tables(&self.folder);
        all.extend(self.manifest.parts.clone());
        all.into_keys().collect()
    }

    /// A unit's code as text: its IR, or else its assembly. `None` if the run has no such file.
    pub fn listing(&self, key: &Key, ir: bool) -> Result<Option<String>> {
        let extensions = if ir { &["ir"][..] } else { &["s", "spvasm"] };
        let mut paths = extensions.iter().map(|extension| code_path(&self.folder, key.unit(), extension));
        // A run from elsewhere may hold any name, and only its own files are read.
        let is_inside = !key.target.contains(['/', '.']);
        let read = |path: PathBuf| fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()));
        paths.find(|path| is_inside && path.is_file()).map(read).transpose()
    }

    /// The runs of earlier releases lack some.
    pub fn has_table(&self, table: &str) -> bool {
        self.manifest.parts.contains_key(table)
    }

    /// A table's files. There may be more than `run.json` counts, since shards merge by copying.
    pub fn parts(&self, table: &str) -> Result<Vec<Part>> {
        let name = self.folder.display();
        let tables = self.tables();
        ensure!(
            tables.iter().any(|known| known == table),
            "{name} has no table `{table}`; it has {}",
            tables.join(", ")
        );
        let found = parts(&self.folder.join(table));
        let expected = self.manifest.parts.get(table).map_or(1, |&n| n.max(1));
        ensure!(found.len() >= expected, "{name}/{table} is missing a part: it has {} of {expected}", found.len());
        let Some(checksums) = self.manifest.part_checksums.as_ref().filter(|_| self.manifest.parts.contains_key(table))
        else {
            return Ok(found.into_iter().map(|path| Part { path, expected: Expected::Nothing }).collect());
        };
        let part = |path: PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{table}/{file}");
            let expected = match checksums.get(&name) {
                Some(checksum) => Expected::Checksum(checksum.clone()),
                None if is_shard_part(&file) => Expected::Name(name),
                None => bail!("{} is not one of the run's parts", path.display()),
            };
            Ok(Part { path, expected })
        };
        found.into_iter().map(part).collect()
    }

    /// Hands over the `wanted` columns of all of a table's parts, in batches, of which the first is empty.
    pub fn read(
        &self,
        table: &str,
        wanted: &dyn Fn(&str) -> bool,
        each: &mut dyn FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut first: Option<SchemaRef> = None;
        for part in self.parts(table)? {
            part.read(wanted, &mut |batch| {
                let fields = batch.schema_ref().fields();
                fields.iter().try_for_each(|field| check_type(field))?;
                let expected = first.get_or_insert_with(|| batch.schema()).fields();
                let is_alike = |(one, other): (&FieldRef, &FieldRef)| {
                    one.name() == other.name() && one.data_type().equals_datatype(other.data_type())
                };
                let are_alike = fields.len() == expected.len() && fields.iter().zip(expected).all(is_alike);
                ensure!(are_alike, "its columns are not the table's");
                each(batch)
            })?;
        }
        Ok(())
    }

    pub fn schema(&self, table: &str) -> Result<SchemaRef> {
        let Part { path, expected } = &self.parts(table)?[0];
        let file = Bytes::from(seal::read_part(path, expected)?);
        let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new());
        Ok(metadata.with_context(|| format!("{} is damaged", path.display()))?.schema().clone())
    }

    pub fn disables(&self, name: &str) -> bool {
        let names = self.manifest.options.get("disable").and_then(Value::as_array);
        names.is_some_and(|names| names.iter().any(|disabled| disabled == name))
    }

    /// Whether `file` would have a row if it were still there. A rerun of a few shaders covers only those.
    pub fn covers(&self, file: &str) -> bool {
        let plain = |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        let path = plain(&self.manifest.root.join(file));
        // A manifest speaks for its folder.
        let is_manifest = |input: &Path| input.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        self.manifest.inputs.iter().any(|input| {
            let folder = input.parent().filter(|_| is_manifest(input));
            path.starts_with(plain(folder.unwrap_or(input)))
        })
    }
}

pub fn check_type(field: &Field) -> Result<()> {
    match field.data_type() {
        DataType::Utf8View | DataType::Int64 | DataType::UInt64 | DataType::Float64 | DataType::Boolean => Ok(()),
        DataType::List(item) if *item.data_type() == DataType::Int64 => Ok(()),
        other => bail!("the column `{}` has the type {other}, and a run has only {TYPES}", field.name()),
    }
}

impl Part {
    /// Hands over the `wanted` columns in batches, of which the first is empty. Text comes as views, which copy nothing
    /// out of a dictionary.
    pub fn read(&self, wanted: &dyn Fn(&str) -> bool, each: &mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let file = Bytes::from(seal::read_part(&self.path, &self.expected)?);
        let read = || -> Result<()> {
            let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
            let as_view = |field: &Arc<Field>| match field.data_type() {
                DataType::Utf8 | DataType::LargeUtf8 => Field::clone(field).with_data_type(DataType::Utf8View),
                _ => Field::clone(field),
            };
            let schema = Arc::new(Schema::new(metadata.schema().fields().iter().map(as_view).collect::<Vec<_>>()));
            let chosen: Vec<usize> =
                (0..schema.fields().len()).filter(|&index| wanted(schema.field(index).name())).collect();
            each(&RecordBatch::new_empty(Arc::new(schema.project(&chosen)?)))?;
            let mask = ProjectionMask::roots(metadata.parquet_schema(), chosen);
            let options = ArrowReaderOptions::new().with_schema(schema);
            let metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)?;
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
            builder.with_projection(mask).with_batch_size(ROWS_PER_BATCH).build()?.try_for_each(|batch| each(&batch?))
        };
        read().with_context(|| format!("{} is damaged", self.path.display()))
    }
}
