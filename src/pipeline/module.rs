//! Compiles WebAssembly modules. The functions of one module spread over all threads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::books::{Books, Totals};
use super::entities::Job;
use super::runner::{Half, Runner};
use super::source::{Source, Task};
use super::{BATCH, Compiled, FunctionRecord, Options, Program, Schedule, Snapshot, ValueRecord};
use crate::back::x86;
use crate::back::x86::{Context, Figures, FunctionCode, Image, Layout, Machine, Thunk, Width};
use crate::back::{Output, Statistics, Target};
use crate::front::wasm;
use crate::ir::module::Module;
use crate::ir::{Code, Function};
use crate::opt::LoopRecord;
use crate::support::error::{Error, Result};
use crate::support::guarded;
use crate::support::work::{self, Deadline};
use crate::support::{Seat, Seats, TimeLimit, thread_time};

/// Waking another thread does not pay for less code than this.
const BYTES_PER_THREAD: usize = 16 << 10;
/// A batch holds no more code than this, unless it is one function. Each of its entities keeps its buffers.
const BYTES_PER_BATCH: usize = 4 << 10;

/// What to compile.
#[derive(Clone, Copy)]
pub enum ModuleSource<'a> {
    Wasm(&'a [u8]),
    /// One function, which is exported as `main`.
    Ir(&'a Code),
}

/// What became of one function.
struct Finished {
    code: FunctionCode,
    figures: Figures,
    loops: Vec<LoopRecord>,
    snapshots: Vec<Snapshot>,
    values: Vec<ValueRecord>,
    cpu_time: Duration,
}

/// A module after every pass.
pub struct Built {
    pub module: Arc<Module>,
    /// Empty if the options stop before the back end.
    pub image: Image,
    /// Those that the module defines, without their code.
    functions: Vec<Finished>,
    totals: Totals,
}

impl Built {
    /// The IR of each function in its last snapshot.
    pub fn take_functions(&mut self) -> Vec<Function> {
        let last = |finished: &mut Finished| match finished.snapshots.pop()?.program {
            Program::Ir(_, function) => Some(*function),
            Program::Machine(_) => None,
        };
        self.functions.iter_mut().filter_map(last).collect()
    }
}

pub struct ModuleCompiler {
    options: Arc<Options>,
    schedule: Arc<Schedule>,
    idle: Mutex<Vec<Runner>>,
    /// The CPU time that other threads have spent on the latest module.
    lent_time: Mutex<Duration>,
}

/// The functions of one module, as the threads share them out.
struct Queue<'a> {
    context: Context,
    deadline: Option<Deadline>,
    tasks: &'a [Task<'a>],
    /// Places in `tasks`, largest first.
    batches: Vec<&'a [usize]>,
    taken: AtomicUsize,
    results: Mutex<Vec<Option<Result<Finished>>>>,
    totals: Mutex<Totals>,
}

fn size(task: Task) -> usize {
    if let Task::Body(body) = task { body.size() } else { 0 }
}

impl ModuleCompiler {
    pub fn new(options: Arc<Options>, schedule: Arc<Schedule>) -> Self {
        Self { options, schedule, idle: Mutex::default(), lent_time: Mutex::default() }
    }

    /// `name` is what the module's symbols start with. Also gives the CPU time of all threads.
    pub fn compile(&mut self, source: ModuleSource, name: &str, width: Width) -> (Compiled, Duration) {
        let started = thread_time();
        let compiled = self.build(source, width).and_then(|built| guarded(|| self.present(built, name)));
        let lent = std::mem::take(self.lent_time.get_mut().expect("no panic escapes"));
        (compiled.unwrap_or_else(Compiled::failed), thread_time() - started + lent)
    }

    pub fn build(&self, source: ModuleSource, width: Width) -> Result<Built> {
        let deadline = self.options.deadline();
        guarded(|| match source {
            ModuleSource::Ir(function) => {
                self.build_tasks(Module::around(function)?, vec![Task::Ir(function)], width, deadline)
            }
            ModuleSource::Wasm(bytes) => {
                let mut decoded = wasm::decode(bytes)?;
                let mut module = std::mem::take(&mut decoded.module);
                module.tail_callers =
                    self.validate(&module, &decoded.bodies, deadline).map_err(|error| decoded.explain(error))?;
                self.build_tasks(module, decoded.bodies.iter().map(Task::Body).collect(), width, deadline)
            }
        })
    }

    /// Validates every body, so that a module is refused before any is compiled. Gives those that make tail calls.
    fn validate(&self, module: &Module, bodies: &[wasm::Body], deadline: Option<Deadline>) -> Result<Vec<u32>> {
        let batches = Mutex::new(bodies.chunks(BATCH));
        let next_batch = || batches.lock().expect("no panic escapes").next();
        let findings = Mutex::new(BTreeMap::new());
        self.spread(bodies.iter().map(wasm::Body::size).sum(), || {
            let mut buffers = Default::default();
            for body in std::iter::from_fn(next_batch).flatten() {
                work::start_meter(0, deadline);
                let result = guarded(|| body.validate(&mut buffers));
                work::stop_meter();
                let has_failed = result.is_err();
                if !matches!(result, Ok(false)) {
                    findings.lock().expect("no panic escapes").insert(body.index(), result);
                }
                if has_failed {
                    break;
                }
            }
        });
        let judge = |(index, result): (u32, Result<bool>)| {
            result.map(|_| index).map_err(|error| error.at(format!("function {}", module.function_name(index))))
        };
        findings.into_inner().expect("no panic escapes").into_iter().map(judge).collect()
    }

    fn build_tasks(
        &self,
        module: Module,
        mut tasks: Vec<Task>,
        width: Width,
        deadline: Option<Deadline>,
    ) -> Result<Built> {
        let module = Arc::new(module);
        let defined = tasks.len();
        let machine = Machine { width, cpu: self.options.cpu };
        let has_code = !self.schedule.back.is_empty();
        let thunks = if has_code { Thunk::all(&module) } else { Vec::new() };
        tasks.extend(thunks.iter().copied().map(Task::Thunk));

        let mut order = Vec::from_iter(0..tasks.len());
        order.sort_by_key(|&index| std::cmp::Reverse(size(tasks[index])));
        let queue = Queue {
            context: Context { machine, layout: Layout::new(machine, &module), module: module.clone(), function: None },
            deadline,
            tasks: &tasks,
            batches: batches(&order, &tasks),
            taken: AtomicUsize::new(0),
            results: Mutex::new(Vec::from_iter(tasks.iter().map(|_| None))),
            totals: Mutex::default(),
        };
        self.spread(tasks.iter().copied().map(size).sum(), || {
            let idle = self.idle.lock().expect("no panic escapes").pop();
            let mut runner = idle.unwrap_or_else(|| Runner::new(self.options.clone(), self.schedule.clone()));
            queue.work_through(&mut runner);
            self.idle.lock().expect("no panic escapes").push(runner);
        });

        let mut functions = Vec::with_capacity(tasks.len());
        for (index, result) in (module.imported_functions..).zip(queue.results.into_inner().expect("no panic escapes"))
        {
            let place = |error: Error| error.at(format!("function {}", module.function_name(index)));
            functions.push(result.expect("each task is in a batch").map_err(place)?);
        }
        let codes = Vec::from_iter(functions.iter_mut().map(|finished| std::mem::take(&mut finished.code)));
        functions.truncate(defined);
        let image = if has_code { x86::link(machine, &module, &thunks, &codes)? } else { Image::default() };
        Ok(Built { module, image, functions, totals: queue.totals.into_inner().expect("no panic escapes") })
    }

    /// Runs `work` on as many threads as so many bytes of code are worth.
    fn spread(&self, bytes: usize, work: impl Fn() + Sync) {
        let helpers = bytes / BYTES_PER_THREAD;
        let own_thread = std::thread::current().id();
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
    }

    /// Makes the forms that the options ask for.
    fn present(&self, Built { module, image, mut functions, totals }: Built, name: &str) -> Result<Compiled> {
        let options = &*self.options;
        let prefix = x86::prefix(name);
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
        let mut books = Books { totals, ..Books::default() };
        for (index, (name, finished)) in (0..).zip(names.iter().zip(&mut functions)) {
            books.values.extend(finished.values.drain(..).map(|value| ValueRecord { function: index, ..value }));
            if is_shown(name) {
                books.loops.append(&mut finished.loops);
                join_snapshots(&mut books.snapshots, name, std::mem::take(&mut finished.snapshots));
            }
        }
        // From allocation on there are only bytes, whose text takes the whole module.
        for snapshot in books.snapshots.iter_mut().filter(|snapshot| matches!(snapshot.pass, "allocate" | "assemble")) {
            snapshot.program = Program::Machine(if options.ir_snapshots_only {
                String::new()
            } else {
                x86::assembly(&image, is_shown)
            });
        }

        let total = |figure: fn(&Figures) -> u32| functions.iter().map(|finished| figure(&finished.figures)).sum();
        let output = Output {
            code: words([&image.code, &image.descriptor]),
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
        let record = |(name, Finished { figures, cpu_time, .. })| FunctionRecord { name, figures, cpu_time };
        let functions = names.into_iter().zip(functions).map(record).collect();
        Ok(Compiled { functions, ..books.close(Ok(output), &self.schedule) })
    }
}

impl Queue<'_> {
    fn work_through(&self, runner: &mut Runner) {
        let mut totals = Totals::default();
        let mut sources = Vec::with_capacity(BATCH);
        let job = Job { target: Target::X86(self.context.machine.width), subgroup_size: None };
        let time_limit = self.deadline.map_or(TimeLimit::None, TimeLimit::Shared);
        while let Some(batch) = self.batches.get(self.taken.fetch_add(1, Ordering::Relaxed)) {
            runner.start_batch();
            let mut seats = Seats::default();
            for &index in *batch {
                let seat = runner.admit(job, seats, None, time_limit);
                let task = self.tasks[index];
                runner.function_mut(seat).insert(Context { function: task.function(), ..self.context.clone() });
                sources.push((seat, Source::Module(task)));
                seats.insert(seat);
            }
            runner.run(Half::Front, seats, &sources);
            runner.run(Half::Back, seats, &[]);
            for (&index, (seat, _)) in batch.iter().zip(sources.drain(..)) {
                let result = finish(runner, seat, &mut totals);
                self.results.lock().expect("no panic escapes")[index] = Some(result);
            }
        }
        self.totals.lock().expect("no panic escapes").absorb(&mut totals);
    }
}

fn finish(runner: &mut Runner, seat: Seat, all: &mut Totals) -> Result<Finished> {
    let departure =
        runner.release(seat, |function| std::mem::take(&mut *function.get_mut::<FunctionCode>().expect("it has one")));
    let Books { mut totals, loops, snapshots, values } = departure.books;
    all.absorb(&mut totals);
    let code = departure.result?;
    Ok(Finished { figures: code.figures, code, loops, snapshots, values, cpu_time: departure.cpu_time })
}

/// `order` has the largest task first.
fn batches<'a>(mut order: &'a [usize], tasks: &[Task]) -> Vec<&'a [usize]> {
    let mut batches = Vec::new();
    while let Some(&first) = order.first() {
        let count = (BYTES_PER_BATCH / size(tasks[first]).max(1)).clamp(1, BATCH).min(order.len());
        batches.extend(order.split_off(..count));
    }
    batches
}

/// Adds one function's text after each pass to that of the module.
fn join_snapshots(joined: &mut Vec<Snapshot>, function: &str, own: Vec<Snapshot>) {
    // A pass that only some functions have had goes after the one that came before it in those.
    let mut next = 0;
    for snapshot in own {
        let text = format!("# {}\n{}", function.escape_debug(), snapshot.text());
        let place = joined[next..].iter().position(|other| other.pass == snapshot.pass).map(|index| next + index);
        match place.map(|place| &mut joined[place].program) {
            Some(Program::Machine(all)) => *all += &format!("\n{text}"),
            _ => joined.insert(next, Snapshot { program: Program::Machine(text), ..snapshot }),
        }
        next = place.unwrap_or(next) + 1;
    }
}

/// Bytes as words, with zeros after the last of each part.
fn words(parts: [&[u8]; 2]) -> Vec<u32> {
    let [first, second] = parts.map(|bytes| bytes.len() / 4 + 1);
    let mut words = vec![0; first + second];
    for (bytes, start) in parts.into_iter().zip([0, first]) {
        bytemuck::cast_slice_mut(&mut words[start..])[..bytes.len()].copy_from_slice(bytes);
    }
    words
}
