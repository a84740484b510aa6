//! Reads the `.foz` archives in which Fossilize records a game's pipelines.
//!
//! An archive is a header and then records, each with a tag, a hash and a payload of JSON. [`index`] reads only the
//! records' headers. A [`Pipeline`] then fetches its own payload and those of its modules, so the workers can share an
//! archive of any size, and a damaged payload costs only the pipelines that need it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::spirv::specialize;
use crate::ir::{Formats, Stage};
use crate::support::error::{Error, Result};

/// The version follows, as one byte.
const MAGIC: &[u8; 15] = b"\x81FOSSILIZEDB\0\0\0";
/// Forty hexadecimal digits, which end with the tag and the hash, and then four words.
const RECORD_HEADER: usize = 56;
/// In bytes after inflating: the record of a pipeline or a render pass, and those of all modules of one pipeline.
const STATE_LIMIT: u32 = 4 << 20;
const MODULES_LIMIT: u32 = 64 << 20;

const MODULE_TAG: u64 = 4;
const RENDER_PASS_TAG: u64 = 5;
/// Graphics, compute and ray tracing.
const PIPELINE_TAGS: [u64; 3] = [6, 7, 9];
/// `VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO`
const REQUIRED_SUBGROUP_SIZE: u64 = 1_000_225_001;

const STORED: u32 = 1;
const DEFLATED: u32 = 2;

/// In the order of the bits of `VkShaderStageFlagBits`.
const STAGES: [Stage; 14] = [
    Stage::Vertex,
    Stage::TessellationControl,
    Stage::TessellationEvaluation,
    Stage::Geometry,
    Stage::Fragment,
    Stage::Compute,
    Stage::Task,
    Stage::Mesh,
    Stage::RayGeneration,
    Stage::AnyHit,
    Stage::ClosestHit,
    Stage::Miss,
    Stage::Intersection,
    Stage::Callable,
];

#[derive(Clone, Copy, Debug)]
struct Record {
    /// Of the payload.
    offset: u64,
    stored_size: u32,
    format: u32,
    /// Of the stored bytes; 0 if the writer made none.
    checksum: u32,
    size: u32,
}

/// The records of one archive that pipelines refer to, by their tags and hashes.
#[derive(Debug)]
struct Archive {
    path: PathBuf,
    parts: FxHashMap<(u64, u64), Record>,
}

/// The archives that may hold what a pipeline's own lacks.
///
/// Fossilize writes to `NAME.1.foz` only what `NAME.foz` and other read-only archives do not hold, and Steam names those
/// as it likes. A record's hash is that of its content, so whichever archive has it will do.
#[derive(Debug, Default)]
pub struct Siblings {
    inputs: Vec<PathBuf>,
    /// They are indexed when the first record is missed.
    archives: OnceLock<Vec<Archive>>,
}

impl Siblings {
    /// These archives, and the others in their folders.
    pub fn new(inputs: Vec<PathBuf>) -> Arc<Self> {
        Arc::new(Self { inputs, archives: OnceLock::new() })
    }

    fn archives(&self) -> &[Archive] {
        self.archives.get_or_init(|| {
            let folders =
                BTreeSet::from_iter(self.inputs.iter().map(|path| Path::new(".").join(path).with_file_name("")));
            let entries = folders.into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
            let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
            paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("foz")));
            paths.sort();
            let read = |path: &PathBuf| Some(Contents::read(path, fs::metadata(path).ok()?.len()).ok()?.archive);
            paths.iter().filter_map(read).collect()
        })
    }
}

#[derive(Debug)]
pub struct Pipeline {
    pub hash: u64,
    record: Record,
    archive: Arc<Archive>,
    siblings: Arc<Siblings>,
}

pub struct Index {
    /// By hash.
    pub pipelines: Vec<Pipeline>,
    /// Why the end of the archive was left out.
    pub warning: Option<String>,
}

/// One stage of a pipeline. If the pipeline cannot be read, it has one of these with no names.
#[derive(Clone)]
pub struct PipelineStage {
    /// The pipeline's hash. A ray tracing pipeline's second `main` of a stage adds `-2`, and so on.
    pub variant: String,
    pub entry: String,
    pub stage: &'static str,
    /// The module, with the pipeline's specialization applied.
    pub words: Result<Vec<u32>>,
    /// The lanes that the pipeline requires a subgroup to have.
    pub subgroup_size: Option<u32>,
}

#[derive(Deserialize)]
struct Pipelines {
    #[serde(rename = "graphicsPipelines", alias = "computePipelines", alias = "raytracingPipelines")]
    by_hash: BTreeMap<String, PipelineInfo>,
}

/// A library of fixed-function state has no stage at all.
#[derive(Deserialize)]
struct PipelineInfo {
    #[serde(default)]
    stages: Vec<StageInfo>,
    stage: Option<StageInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StageInfo {
    name: String,
    module: String,
    stage: u32,
    specialization_info: Option<Specialization>,
    #[serde(default)]
    p_next: Vec<Extension>,
}

/// A structure in a stage's `pNext` chain.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extension {
    s_type: u64,
    required_subgroup_size: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specialization {
    #[serde(default)]
    data: String,
    #[serde(default)]
    map_entries: Vec<MapEntry>,
}

#[derive(Deserialize)]
struct MapEntry {
    #[serde(rename = "constantID")]
    id: u32,
    offset: usize,
    size: usize,
}

#[derive(Deserialize)]
struct Modules {
    #[serde(rename = "shaderModules")]
    by_hash: BTreeMap<String, ModuleInfo>,
}

/// The words are in `code` as Base64, or else follow the JSON as numbers of seven bits to a byte.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModuleInfo {
    code_size: usize,
    code: Option<String>,
    #[serde(default)]
    varint_offset: usize,
    #[serde(default)]
    varint_size: usize,
}

fn unreadable(error: io::Error) -> Error {
    Error::invalid(format!("cannot read the file: {error}"))
}

fn hexadecimal(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Finds the pipelines of an archive of `length` bytes. One that has none is `unsupported`, unless it is damaged.
pub fn index(path: &Path, length: u64, siblings: &Arc<Siblings>) -> Result<Index> {
    let Contents { archive, pipelines, fault } = Contents::read(path, length)?;
    if pipelines.is_empty() {
        let cut_short = |fault| Error::invalid(format!("{fault}, before its first pipeline"));
        return Err(fault.map_or_else(|| Error::unsupported(NO_PIPELINE), cut_short));
    }
    let archive = Arc::new(archive);
    let pipeline = |(hash, record)| Pipeline { hash, record, archive: archive.clone(), siblings: siblings.clone() };
    let warning = fault.map(|fault| format!("{fault}; only the records before it are read"));
    Ok(Index { pipelines: pipelines.into_iter().map(pipeline).collect(), warning })
}

pub const NO_PIPELINE: &str = "the archive has no pipeline";

/// What the records' headers tell.
struct Contents {
    archive: Archive,
    pipelines: BTreeMap<u64, Record>,
    /// Why the end was left out.
    fault: Option<String>,
}

impl Contents {
    fn read(path: &Path, length: u64) -> Result<Self> {
        let mut start = [0; 16];
        let foreign = || Error::invalid("not a Fossilize archive: the magic number is wrong");
        // Opening a pipe would wait, and its length is 0.
        if length < start.len() as u64 {
            return Err(foreign());
        }
        let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
        file.read_exact(&mut start).map_err(unreadable)?;
        match start.strip_prefix(MAGIC) {
            Some([5 | 6]) => {}
            Some(version) => return Err(Error::unsupported(format!("Fossilize's format version {}", version[0]))),
            None => return Err(foreign()),
        }
        let mut parts = FxHashMap::default();
        let mut pipelines = BTreeMap::new();
        let mut at = start.len() as u64;
        let mut header = [0; RECORD_HEADER];
        let fault = loop {
            let offset = at + RECORD_HEADER as u64;
            if offset > length {
                break (at < length).then_some("truncated");
            }
            file.read_exact(&mut header).map_err(unreadable)?;
            let Some((tag, hash)) = hexadecimal(&header[8..24]).zip(hexadecimal(&header[24..40])) else {
                break Some("damaged");
            };
            let words = header[40..].as_chunks().0;
            let [stored_size, format, checksum, size] = std::array::from_fn(|index| u32::from_le_bytes(words[index]));
            if offset + u64::from(stored_size) > length {
                break Some("truncated");
            }
            let record = Record { offset, stored_size, format, checksum, size };
            if [MODULE_TAG, RENDER_PASS_TAG].contains(&tag) {
                parts.insert((tag, hash), record);
            } else if PIPELINE_TAGS.contains(&tag) {
                pipelines.insert(hash, record);
            }
            file.seek_relative(stored_size.into()).map_err(unreadable)?;
            at = offset + u64::from(stored_size);
        };
        let fault = fault.map(|fault| format!("the archive is {fault} in the record at byte {at}"));
        Ok(Self { archive: Archive { path: path.to_owned(), parts }, pipelines, fault })
    }
}

impl Record {
    fn bytes(self) -> u64 {
        self.stored_size.max(self.size).into()
    }

    /// The payload's JSON, and the bytes after it.
    fn read<T: DeserializeOwned>(self, archive: &Archive, limit: u32) -> Result<(T, Vec<u8>)> {
        if self.bytes() > limit.into() {
            return Err(Error::limit(format!("its record is larger than {} MiB", limit >> 20)));
        }
        let mut stored = vec![0; self.stored_size as usize];
        File::open(&archive.path).and_then(|file| file.read_exact_at(&mut stored, self.offset)).map_err(unreadable)?;
        if self.checksum != 0 && self.checksum != crc32fast::hash(&stored) {
            return Err(Error::invalid("the checksum of its record is wrong"));
        }
        let mut json = match self.format {
            STORED => stored,
            DEFLATED => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&stored, self.size as usize)
                .map_err(|error| Error::invalid(format!("cannot inflate its record: {error}")))?,
            other => return Err(Error::unsupported(format!("its record has the compression format {other}"))),
        };
        let rest =
            json.iter().position(|&byte| byte == 0).map_or_else(Vec::new, |end| json.drain(end..).skip(1).collect());
        Ok((serde_json::from_slice(&json).map_err(|error| Error::invalid(format!("its record: {error}")))?, rest))
    }
}

impl PipelineStage {
    pub fn failed(variant: String, error: Error) -> Self {
        Self { variant, entry: String::new(), stage: "", words: Err(error), subgroup_size: None }
    }
}

impl Pipeline {
    pub fn variant(&self) -> String {
        format!("{:016x}", self.hash)
    }

    pub fn stages(&self) -> Vec<PipelineStage> {
        self.read_stages().unwrap_or_else(|error| vec![PipelineStage::failed(self.variant(), error)])
    }

    /// The vertex and colour formats, as far as they are recorded.
    pub fn formats(&self) -> Result<Formats> {
        // A record is an object for its kind, with one member for its hash.
        let read = |(archive, record): (&Archive, Record), kinds: &[&str]| -> Result<serde_json::Value> {
            let (json, _): (serde_json::Value, _) = record.read(archive, STATE_LIMIT)?;
            Ok(kinds.iter().find_map(|kind| json[kind].as_object()?.values().next()).cloned().unwrap_or_default())
        };
        let pipeline = read((&self.archive, self.record), &["graphicsPipelines"])?;
        let hash =
            pipeline["renderPass"].as_str().and_then(|hash| hexadecimal(hash.as_bytes())).filter(|&hash| hash != 0);
        let render_pass = hash.map(|hash| {
            self.find(RENDER_PASS_TAG, hash)
                .and_then(|found| read(found, &["renderPasses", "renderPasses2"]))
                .map_err(|error| error.at(format!("render pass {hash:016x}")))
        });
        Ok(super::pipeline_state::formats(&pipeline, render_pass.transpose()?.as_ref()))
    }

    fn read_stages(&self) -> Result<Vec<PipelineStage>> {
        let (Pipelines { by_hash }, _) =
            self.record.read(&self.archive, STATE_LIMIT).map_err(|error| error.at("the pipeline"))?;
        let mut counts = FxHashMap::<_, u32>::default();
        let infos = Vec::from_iter(by_hash.into_values().flat_map(|info| info.stages.into_iter().chain(info.stage)));
        let records = infos.iter().filter_map(|info| self.find_module(&info.module).ok());
        if records.map(|(_, record)| record.bytes()).sum::<u64>() > MODULES_LIMIT.into() {
            return Err(Error::limit(format!("the pipeline's modules are larger than {} MiB", MODULES_LIMIT >> 20)));
        }
        let read = |info: StageInfo| {
            let stage = STAGES.get(info.stage.trailing_zeros() as usize);
            let stage = stage.ok_or_else(|| Error::unsupported(format!("the shader stage {:#x}", info.stage)))?.name();
            let count = counts.entry((stage, info.name.clone())).and_modify(|count| *count += 1).or_insert(1);
            let variant = if *count == 1 { self.variant() } else { format!("{}-{count}", self.variant()) };
            let words = self.module(&info.module).map_err(|error| error.at(format!("module {}", info.module)));
            let words = match &info.specialization_info {
                Some(specialization) => words.and_then(|words| specialization.apply(&words)),
                None => words,
            };
            let required = info.p_next.iter().find(|extension| extension.s_type == REQUIRED_SUBGROUP_SIZE);
            let subgroup_size = required.and_then(|extension| extension.required_subgroup_size);
            Ok(PipelineStage { variant, entry: info.name, stage, words, subgroup_size })
        };
        infos.into_iter().map(read).collect()
    }

    /// A record that the pipeline refers to, and the archive that has it.
    fn find(&self, tag: u64, hash: u64) -> Result<(&Archive, Record)> {
        let siblings = std::iter::once_with(|| self.siblings.archives()).flatten();
        let mut archives = std::iter::once(&*self.archive).chain(siblings);
        let found = archives.find_map(|archive| Some((archive, *archive.parts.get(&(tag, hash))?)));
        found.ok_or_else(|| Error::invalid("it is not in the archive, nor in another beside it"))
    }

    fn find_module(&self, hash: &str) -> Result<(&Archive, Record)> {
        self.find(MODULE_TAG, hexadecimal(hash.as_bytes()).ok_or_else(|| Error::invalid("that is no hash"))?)
    }

    fn module(&self, hash: &str) -> Result<Vec<u32>> {
        let (archive, record) = self.find_module(hash)?;
        let (Modules { by_hash }, rest) = record.read(archive, MODULES_LIMIT)?;
        let words = by_hash.values().next().and_then(|info| info.words(&rest));
        words.ok_or_else(|| Error::invalid("its record does not hold the words that it declares"))
    }
}

impl ModuleInfo {
    fn words(&self, rest: &[u8]) -> Option<Vec<u32>> {
        let words: Vec<u32> = match &self.code {
            Some(code) => {
                BASE64_STANDARD.decode(code).ok()?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
            }
            None => {
                let numbers =
                    rest.get(self.varint_offset..)?.get(..self.varint_size)?.split_inclusive(|&byte| byte < 0x80);
                numbers
                    .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 7 | u32::from(byte & 0x7f)))
                    .collect()
            }
        };
        (4 * words.len() == self.code_size).then_some(words)
    }
}

impl Specialization {
    fn apply(&self, words: &[u32]) -> Result<Vec<u32>> {
        let data = BASE64_STANDARD
            .decode(&self.data)
            .map_err(|error| Error::invalid(format!("specialization data: {error}")))?;
        let value =
            |&MapEntry { id, offset, size }: &MapEntry| match data.get(offset..).and_then(|rest| rest.get(..size)) {
                Some(bytes) => Ok((id, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))),
                None => Err(Error::invalid(format!("specialization constant {id} is outside the pipeline's data"))),
            };
        let values: FxHashMap<u32, u64> = self.map_entries.iter().map(value).collect::<Result<_>>()?;
        specialize(words, |spec_id, _| values.get(&spec_id).copied())
    }
}
