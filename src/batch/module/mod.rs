//! Compiles WebAssembly modules. The functions of one module spread over all threads.

mod check;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use check::{test_script, verify_module};

use super::pipeline::{self, Compiled, Options, PassRecord, Snapshot};
use super::units::{guarded, thread_time};
use crate::error::{Error, Result};
use crate::front::wasm;
use crate::ir::module::{Module, environment};
use crate::ir::{self, Function};
use crate::target::x86::{self, Figures, Image, Layout, Machine, Thunk, Width};
use crate::target::{Output, Statistics};
use crate::work::Deadline;
use worker::{Finished, PASSES, Task, Worker};

/// Waking another thread does not pay for less code than this.
const BYTES_PER_THREAD: usize = 16 << 10;

/// What to compile.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Wasm(&'a [u8]),
    /// One function, which is exported as `main`.
    Ir(&'a Function),
}

/// A row of the `functions` table.
pub struct FunctionRecord {
    pub name: String,
    pub figures: Figures,
    pub cpu_time: Duration,
}

/// What all functions of a module are compiled under.
#[derive(Clone, Copy)]
struct Job<'a> {
    options: &'a Options,
    machine: Machine,
    module: &'a Module,
    layout: Layout,
    deadline: Option<Deadline>,
}

/// A module after every pass.
struct Built {
    module: Module,
    /// Empty with `front_end_only`.
    image: Image,
    /// Those that the module defines, without their code.
    functions: Vec<(Figures, Finished)>,
    passes: Vec<PassRecord>,
    /// By fusion, then by rule.
    firings: Vec<u32>,
}

pub struct ModuleCompiler {
    options: Arc<Options>,
    idle: Mutex<Vec<Worker>>,
    /// The CPU time that other threads have spent on the latest module.
    lent_time: Mutex<Duration>,
}

impl ModuleCompiler {
    pub fn new(options: Arc<Options>) -> Self {
        Self { options, idle: Mutex::default(), lent_time: Mutex::default() }
    }

    /// `name` is what the module's symbols start with. Also gives the CPU time of all threads.
    pub fn compile(&mut self, source: Source, name: &str, width: Width) -> (Compiled, Duration) {
        let started = thread_time();
        let compiled = self.build(source, width).and_then(|built| self.present(built, name));
        let lent = std::mem::take(self.lent_time.get_mut().expect("no panic escapes"));
        (compiled.unwrap_or_else(Compiled::failed), thread_time() - started + lent)
    }

    fn build(&self, source: Source, width: Width) -> Result<Built> {
        guarded(|| match source {
            Source::Ir(function) => self.build_tasks(Module::around(function)?, vec![Task::Ir(function)], width),
            Source::Wasm(bytes) => {
                let mut decoded = wasm::decode(bytes)?;
                let module = std::mem::take(&mut decoded.module);
                self.build_tasks(module, decoded.bodies.iter().map(Task::Body).collect(), width)
                    .map_err(|error| decoded.explain(error))
            }
        })
    }

    fn build_tasks(&self, module: Module, mut tasks: Vec<Task>, width: Width) -> Result<Built> {
        let (options, defined) = (&*self.options, tasks.len());
        let machine = Machine { width, cpu: options.cpu };
        let thunks = if options.front_end_only { Vec::new() } else { Thunk::all(&module) };
        tasks.extend(thunks.iter().copied().map(Task::Thunk));
        let (layout, deadline) = (Layout::new(machine, &module), options.deadline());
        let results = self.spread(&Job { options, machine, module: &module, layout, deadline }, &tasks);

        let mut passes = Vec::from(PASSES.map(|name| PassRecord { name, nanoseconds: 0, size: 0, work: 0 }));
        let mut firings = vec![0; x86::FUSION_NAMES.len() + options.rule_set().rules.len()];
        self.idle.lock().expect("no panic escapes").iter_mut().for_each(|it| it.hand_over(&mut passes, &mut firings));
        let (mut functions, mut codes) = (Vec::new(), Vec::new());
        for (index, result) in (module.imported_functions..).zip(results) {
            let mut finished = result.map_err(|error| error.at(format!("function {}", module.function_name(index))))?;
            codes.push(std::mem::take(&mut finished.code));
            functions.push((codes[codes.len() - 1].figures, finished));
        }
        functions.truncate(defined);
        let image =
            if options.front_end_only { Image::default() } else { x86::link(machine, &module, &thunks, &codes)? };
        Ok(Built { module, image, functions, passes, firings })
    }

    /// Runs the tasks on all threads, largest first, and gives their results in order.
    fn spread(&self, job: &Job, tasks: &[Task]) -> Vec<Result<Finished>> {
        let size = |task: &Task| if let Task::Body(body) = task { body.size() } else { 0 };
        let mut order: Vec<usize> = (0..tasks.len()).collect();
        order.sort_by_key(|&index| !size(&tasks[index]));
        let (taken, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(tasks.len())));
        let work = || {
            let idle = self.idle.lock().expect("no panic escapes").pop();
            let (mut worker, mut done) = (idle.unwrap_or_else(|| Worker::new(job.options)), Vec::new());
            while let Some(&index) = order.get(taken.fetch_add(1, Ordering::Relaxed)) {
                let result = job
                    .deadline
                    .map_or(Ok(()), Deadline::check)
                    .map(|()| guarded(|| crate::work::metered(job.deadline, || worker.compile(job, tasks[index]))));
                // A pass that was cut short leaves its buffers in any state.
                if let Ok(Err(_)) = result {
                    worker = Worker::new(job.options);
                }
                done.push((index, result.flatten()));
            }
            results.lock().expect("no panic escapes").append(&mut done);
            self.idle.lock().expect("no panic escapes").push(worker);
        };
        let (helpers, own_thread) =
            (tasks.iter().map(size).sum::<usize>() / BYTES_PER_THREAD, std::thread::current().id());
        rayon::in_place_scope(|scope| {
            for _ in 0..helpers.min(rayon::current_num_threads() - 1) {
                scope.spawn(|_| {
                    let started = thread_time();
                    work();
                    if std::thread::current().id() != own_thread {
                        *self.lent_time.lock().expect("no panic escapes") += thread_time() - started;
                    }
                });
            }
            work();
        });
        let mut results = results.into_inner().expect("no panic escapes");
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Makes the forms that the options ask for.
    fn present(&self, Built { module, image, mut functions, passes, firings }: Built, name: &str) -> Result<Compiled> {
        let (options, prefix) = (&*self.options, x86::prefix(name));
        // A function is picked by its index or by its name.
        let is_shown = |name: &str| {
            options.function.as_deref().is_none_or(|wanted| {
                name == wanted
                    || name
                        .split_once(':')
                        .is_some_and(|(index, own)| index.parse::<u32>().is_ok() && [index, own].contains(&wanted))
            })
        };
        let names: Vec<_> =
            (module.imported_functions..).take(functions.len()).map(|it| module.function_name(it)).collect();
        if let Some(wanted) = options.function.as_ref().filter(|_| !names.iter().any(|name| is_shown(name))) {
            return Err(Error::invalid(format!("the module defines no function `{wanted}`")));
        }
        let snapshot = |(step, &pass): (usize, &&'static str)| {
            let shown = names.iter().zip(&functions).filter(|(name, _)| is_shown(name));
            let texts = shown.map(|(name, (_, it))| {
                format!("# {}\n{}", name.escape_debug(), ir::text::print(&environment(), &it.snapshots[step]))
            });
            Snapshot { pass, program: pipeline::Program::Machine(Vec::from_iter(texts).join("\n")) }
        };
        let snapshots = PASSES[..if options.snapshots { 2 } else { 0 }].iter().enumerate().map(snapshot).collect();
        let total = |figure: fn(&Figures) -> u32| functions.iter().map(|(figures, _)| figure(figures)).sum();
        let output = Output {
            code: [&image.code, &image.descriptor].iter().flat_map(|bytes| words(bytes)).collect(),
            statistics: Statistics {
                instructions: total(|figures| figures.instructions),
                code_size: image.code.len() as u32,
                loops: total(|figures| figures.loops),
                ..Statistics::default()
            },
            assembly: options.assembly.then(|| x86::assembly(&image, is_shown)),
            binary: options.binary.then(|| x86::object(&image, &prefix)).transpose()?,
            header: options.binary.then(|| x86::header(&module, &prefix)),
            ..Output::default()
        };
        let rules = options.rule_set();
        let rule_names = x86::FUSION_NAMES.iter().copied().chain(rules.rules.iter().map(|rule| rule.name.as_str()));
        let shown = names.iter().zip(&mut functions).filter(|(name, _)| is_shown(name));
        let loops = shown.flat_map(|(_, (_, it))| std::mem::take(&mut it.loops)).collect();
        let record = |(name, (figures, it)): (String, (Figures, Finished))| FunctionRecord {
            name,
            figures,
            cpu_time: it.cpu_time,
        };
        Ok(Compiled {
            result: Ok(output),
            passed_through: None,
            passes,
            firings: rule_names
                .zip(firings)
                .filter(|&(_, count)| count > 0)
                .map(|(name, count)| (name.into(), count))
                .collect(),
            loops,
            snapshots,
            functions: names.into_iter().zip(functions).map(record).collect(),
        })
    }
}

/// Bytes as words, with zeros after the last.
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let (whole, rest) = bytes.as_chunks();
    let last = rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    whole.iter().map(|&word| u32::from_le_bytes(word)).chain([last])
}
