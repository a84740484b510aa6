//! A compiled unit as the cache holds it: all that a run keeps of it but the times.

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::back::output::LaunchItem;
use crate::back::x86::Figures;
use crate::back::{Output, Statistics};
use crate::ir::Location;
use crate::opt::LoopRecord;
use crate::pipeline::FunctionRecord;
use crate::pipeline::{Compiled, PassRecord, ValueRecord};
use crate::run::product::Product;
use crate::support::error::Error;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    /// A failure comes with the unit's own path, on which the words and the offsets in its message depend.
    #[serde(borrow)]
    result: Result<Code<'a>, (Error, Option<&'a str>)>,
    passed_through: Option<Error>,
    statistics: Cow<'a, [Option<u32>]>,
    values: Cow<'a, [ValueRecord]>,
    passes: Vec<(&'a str, u32, u64)>,
    firings: Vec<(&'a str, u32)>,
    loops: Vec<(u32, &'a str, Option<u64>, u32, &'a str)>,
    functions: Vec<(&'a str, Figures)>,
}

#[derive(Serialize, Deserialize)]
struct Code<'a> {
    hash: u64,
    statistics: Statistics,
    assembly: Option<&'a str>,
    binary: Option<&'a [u8]>,
    header: Option<&'a str>,
    ir: Option<&'a str>,
    launch: Cow<'a, [LaunchItem]>,
    /// `None` stands for the unit's own path.
    files: Vec<Option<&'a str>>,
    /// File, line and instructions.
    lines: Vec<(u32, u32, u32)>,
}

pub fn encode(product: &Product, own_path: Option<&str>) -> Option<Vec<u8>> {
    // Without `..`, a new field cannot be forgotten here.
    let Compiled { result, passed_through, passes, firings, statistics, loops, values, snapshots: _, functions } =
        &product.compiled;
    let result = match result {
        Ok(Output { code: _, statistics, assembly, binary, header, executable: _, files, lines, launch, peaks: _ }) => {
            Ok(Code {
                hash: product.code_hash,
                statistics: statistics.clone(),
                assembly: assembly.as_deref(),
                binary: binary.as_deref(),
                header: header.as_deref(),
                ir: product.ir.as_deref(),
                launch: launch.into(),
                files: files.iter().map(|file| Some(&file[..]).filter(|&file| Some(file) != own_path)).collect(),
                lines: lines.iter().map(|&(location, count)| (location.file(), location.line(), count)).collect(),
            })
        }
        Err(error) => Err((error.clone(), own_path)),
    };
    let entry = Entry {
        result,
        passed_through: passed_through.clone(),
        statistics: statistics.into(),
        values: values.into(),
        passes: passes.iter().map(|pass| (pass.name, pass.size, pass.work)).collect(),
        firings: firings.iter().map(|(name, count)| (&name[..], *count)).collect(),
        loops: loops.iter().map(|it| (it.line, it.kind, it.trips, it.cost, it.decision)).collect(),
        functions: functions.iter().map(|function| (&function.name[..], function.figures)).collect(),
    };
    postcard::to_extend(&entry, Vec::with_capacity(1024)).ok()
}

pub fn decode(bytes: &[u8], own_path: Option<&str>) -> Option<Product> {
    let Entry { result, passed_through, statistics, values, passes, firings, loops, functions } =
        postcard::from_bytes(bytes).ok()?;
    let (code_hash, ir) = result.as_ref().map_or((0, None), |code| (code.hash, code.ir.map(str::to_owned)));
    let result = match result {
        Ok(Code { statistics, assembly, binary, header, files, lines, launch, .. }) => Ok(Output {
            launch: launch.into_owned(),
            statistics,
            assembly: assembly.map(str::to_owned),
            binary: binary.map(<[u8]>::to_vec),
            header: header.map(str::to_owned),
            files: files.into_iter().map(|file| file.or(own_path).map(str::to_owned)).collect::<Option<_>>()?,
            lines: lines.into_iter().map(|(file, line, count)| (Location::new(file, line), count)).collect(),
            ..Output::default()
        }),
        Err((error, path)) if path == own_path => Err(error),
        Err(_) => return None,
    };
    let pass = |(name, size, work)| PassRecord { name: intern(name), nanoseconds: 0, size, work };
    let a_loop = |(line, kind, trips, cost, decision)| {
        let kind = intern(kind);
        let decision = intern(decision);
        LoopRecord { line, kind, trips, cost, decision, description: String::new() }
    };
    let function =
        |(name, figures): (&str, _)| FunctionRecord { name: name.to_owned(), figures, cpu_time: Duration::ZERO };
    let compiled = Compiled {
        result,
        passed_through,
        passes: passes.into_iter().map(pass).collect(),
        firings: firings.into_iter().map(|(name, count)| (Arc::from(name), count)).collect(),
        loops: loops.into_iter().map(a_loop).collect(),
        statistics: statistics.into_owned(),
        values: values.into_owned(),
        snapshots: Vec::new(),
        functions: functions.into_iter().map(function).collect(),
    };
    Some(Product { compiled, code_hash, ir, cpu_time: None, is_reused: true })
}

/// The name of a pass or of a loop's fate. This build wrote it, so there are few.
fn intern(name: &str) -> &'static str {
    thread_local!(static NAMES: RefCell<FxHashSet<&'static str>> = RefCell::default());
    NAMES.with_borrow_mut(|names| {
        names.get(name).copied().unwrap_or_else(|| {
            let name: &'static str = Box::leak(name.into());
            names.insert(name);
            name
        })
    })
}
