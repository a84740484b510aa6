//! The interpreter's instances, memories, tables and globals.

use std::ops::Range;
use std::sync::Arc;

use super::exceptions::{Exceptions, Tag};
use super::{Engine, MEMORY_BYTES, ModuleProgram, Stop};
use crate::ir::module::{Initial, Kind, Limits, Module, PAGE_BYTES, Request, Service, Sort, Trap};

/// As in the runtime.
const MAX_ELEMENTS: u32 = 10_000_000;

/// The contents of a memory or a table, and how it was declared.
struct Growing<T> {
    items: Vec<T>,
    limits: Limits,
}

/// Each list holds indices into the interpreter's.
pub(super) struct Instance {
    pub program: Arc<ModuleProgram>,
    pub functions: Vec<usize>,
    pub tables: Vec<usize>,
    pub memory: usize,
    pub globals: Vec<usize>,
    pub tags: Vec<Tag>,
    elements: Vec<Vec<u128>>,
    is_data_dropped: Vec<bool>,
}

/// Runs IR. A reference to a function is its index in `functions`, plus one.
#[derive(Default)]
pub struct Interpreter {
    /// The instructions that one call from outside may take, and those that the current one has left.
    budget: u64,
    pub(super) fuel: u64,
    /// Whether arithmetic has given a NaN, whose bits may be others on a machine.
    pub has_made_nan: bool,
    /// By instance and function, whether each instruction has run.
    pub executed: Vec<Vec<Vec<bool>>>,
    pub(super) instances: Vec<Instance>,
    /// The instance that defines each, and its index there.
    pub(super) functions: Vec<(usize, u32)>,
    pub(super) globals: Vec<(u128, Kind, bool)>,
    pub(super) depth: u32,
    pub(super) exceptions: Exceptions,
    memories: Vec<Growing<u8>>,
    tables: Vec<(Kind, Growing<u128>)>,
}

pub(super) fn span(start: u128, count: u128, size: usize, trap: Trap) -> Result<Range<usize>, Stop> {
    if start + count <= size as u128 { Ok(start as usize..(start + count) as usize) } else { Err(Stop::Trap(trap)) }
}

impl<T: Clone> Growing<T> {
    /// In units of `unit` items. Gives the old size, or -1.
    fn grow(&mut self, count: u128, unit: u64, most: u64, item: T) -> u128 {
        let old = self.items.len() as u128 / u128::from(unit);
        if old + count > u128::from(self.limits.maximum.map_or(most, |maximum| most.min(maximum.into()))) {
            return u32::MAX.into();
        }
        self.items.resize((old + count) as usize * unit as usize, item);
        old
    }

    fn satisfies(&self, unit: u64, wanted: Limits) -> bool {
        self.items.len() as u64 / unit >= wanted.minimum.into()
            && wanted.is_shared == self.limits.is_shared
            && wanted.maximum.is_none_or(|most| self.limits.maximum.is_some_and(|own| own <= most))
    }
}

impl Interpreter {
    pub fn new(budget: u64) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn memory(&mut self, instance: usize) -> &mut [u8] {
        self.memories.get_mut(self.instances[instance].memory).map_or(&mut [], |memory| &mut memory.items)
    }

    pub(super) fn table(&mut self, instance: usize, index: u32) -> &mut Vec<u128> {
        &mut self.tables[self.instances[instance].tables[index as usize]].1.items
    }

    pub(super) fn module_of(&self, function: usize) -> (&Module, u32) {
        let (instance, index) = self.functions[function];
        (&self.instances[instance].program.module, index)
    }

    fn initial(&self, instance: &Instance, initial: Initial) -> u128 {
        match initial {
            Initial::Bits(bits) => bits,
            Initial::Global(index) => self.globals[instance.globals[index as usize]].0,
            Initial::Function(index) => instance.functions[index as usize] as u128 + 1,
        }
    }

    fn link(&self, instance: &mut Instance, registry: &[(String, usize)]) -> Result<(), Stop> {
        let module = &instance.program.module;
        for import in &module.imports {
            let (_, from) = registry.iter().rfind(|(name, _)| *name == import.module).ok_or(Stop::UnknownImport)?;
            let from = &self.instances[*from];
            let own = import.index as usize;
            let export =
                from.program.module.exports.iter().find(|it| it.name == import.name).ok_or(Stop::UnknownImport)?;
            let index = export.index as usize;
            let fits = match import.sort {
                sort if sort != export.sort => false,
                Sort::Function => {
                    instance.functions.push(from.functions[index]);
                    from.program.module.signature(export.index) == module.signature(import.index)
                }
                Sort::Table => {
                    instance.tables.push(from.tables[index]);
                    let (kind, table) = &self.tables[from.tables[index]];
                    *kind == module.tables[own].0 && table.satisfies(1, module.tables[own].1)
                }
                Sort::Memory => {
                    instance.memory = from.memory;
                    module.memory.is_some_and(|limits| self.memories[from.memory].satisfies(PAGE_BYTES, limits))
                }
                Sort::Tag => {
                    instance.tags.push(from.tags[index]);
                    from.program.module.payload(export.index) == module.payload(import.index)
                }
                Sort::Global => {
                    instance.globals.push(from.globals[index]);
                    let (_, kind, is_mutable) = self.globals[from.globals[index]];
                    (kind, is_mutable) == (module.globals[own].kind, module.globals[own].is_mutable)
                }
            };
            if !fits {
                return Err(Stop::IncompatibleImport);
            }
        }
        Ok(())
    }

    /// Makes what the module defines.
    fn allocate(&mut self, instance: &mut Instance) -> Result<(), Stop> {
        let module = &instance.program.clone().module;
        for index in module.imported_functions..module.functions.len() as u32 {
            instance.functions.push(self.functions.len());
            self.functions.push((self.instances.len(), index));
        }
        let own_tags = instance.tags.len()..module.tags.len();
        instance.tags.extend(own_tags.map(|index| Tag { instance: self.instances.len(), index }));
        for &(kind, limits @ Limits { minimum, .. }) in &module.tables[instance.tables.len()..] {
            (minimum <= MAX_ELEMENTS).then_some(()).ok_or(Stop::Lacks("more memory"))?;
            instance.tables.push(self.tables.len());
            self.tables.push((kind, Growing { items: vec![0; minimum as usize], limits }));
        }
        if let Some(limits @ Limits { minimum, .. }) = module.memory.filter(|_| instance.memory == usize::MAX) {
            let bytes = Some(u64::from(minimum) * PAGE_BYTES).filter(|&bytes| bytes <= MEMORY_BYTES);
            instance.memory = self.memories.len();
            self.memories.push(Growing { items: vec![0; bytes.ok_or(Stop::Lacks("more memory"))? as usize], limits });
        }
        for (global, initial) in module.globals.iter().filter_map(|global| Some((global, global.initial?))) {
            self.globals.push((self.initial(instance, initial), global.kind, global.is_mutable));
            instance.globals.push(self.globals.len() - 1);
        }
        let items = |items: &[Initial]| items.iter().map(|&item| self.initial(instance, item)).collect();
        instance.elements = module.elements.iter().map(|segment| items(&segment.items)).collect();
        Ok(())
    }

    /// Gives the result, or zero if there is none.
    pub(super) fn serve(&mut self, instance: usize, request: Request, [a, b, c]: [u128; 3]) -> Result<u128, Stop> {
        let Request { name, first, second } = request;
        let program = self.instances[instance].program.clone();
        let memory_size = self.memory(instance).len();
        let own = &self.instances[instance];
        let in_memory = |start, count| span(start, count, memory_size, Trap::Memory);
        let in_table = |table: &[u128], start, count| span(start, count, table.len(), Trap::Table);
        match name {
            Service::MemorySize => return Ok(memory_size as u128 / u128::from(PAGE_BYTES)),
            Service::MemoryGrow => {
                return Ok(self.memories[own.memory].grow(a, PAGE_BYTES, MEMORY_BYTES / PAGE_BYTES, 0));
            }
            Service::MemoryCopy => self.memory(instance).copy_within(in_memory(b, c)?, in_memory(a, c)?.start),
            Service::MemoryFill => self.memory(instance)[in_memory(a, c)?].fill(b as u8),
            Service::MemoryInit => {
                let data = if own.is_data_dropped[first as usize] {
                    &[][..]
                } else {
                    &program.module.data[first as usize].items
                };
                let source = &data[span(b, c, data.len(), Trap::Memory)?];
                self.memory(instance)[in_memory(a, c)?].copy_from_slice(source);
            }
            Service::DataDrop => self.instances[instance].is_data_dropped[first as usize] = true,
            Service::ElementDrop => self.instances[instance].elements[first as usize].clear(),
            Service::Reference => return Ok(self.initial(own, Initial::Function(first))),
            Service::TableGrow => {
                return Ok(self.tables[own.tables[first as usize]].1.grow(b, 1, MAX_ELEMENTS.into(), a));
            }
            Service::TableSize => return Ok(self.table(instance, first).len() as u128),
            Service::TableGet => {
                let table = self.table(instance, first);
                return Ok(table[in_table(table, a, 1)?.start]);
            }
            Service::TableSet | Service::TableFill => {
                let table = self.table(instance, first);
                let range = in_table(table, a, if name == Service::TableSet { 1 } else { c })?;
                table[range].fill(b);
            }
            Service::TableCopy | Service::TableInit => {
                let source = if name == Service::TableInit {
                    &own.elements[second as usize]
                } else {
                    &*self.table(instance, second)
                };
                let items = source[in_table(source, b, c)?].to_vec();
                let table = self.table(instance, first);
                let range = in_table(table, a, c)?;
                table[range].copy_from_slice(&items);
            }
            // There is one thread, so there is none to wake, and a wait lasts for all its time.
            Service::Notify => _ = in_memory(a, 4)?,
            Service::Wait => {
                let memory = &self.memories[own.memory];
                let found = &memory.items[in_memory(a, first.into())?];
                if !memory.limits.is_shared {
                    return Err(Stop::Trap(Trap::Unshared));
                } else if *found != b.to_le_bytes()[..found.len()] {
                    return Ok(1);
                }
                self.fuel = self.fuel.checked_sub(c as u64).ok_or(Stop::Lacks("another thread"))?;
                return Ok(2);
            }
            _ => unreachable!("only thunks call the host, and `exceptions` has the rest"),
        }
        Ok(0)
    }
}

impl Engine for Interpreter {
    fn instantiate(&mut self, program: &Arc<ModuleProgram>, registry: &[(String, usize)]) -> Result<usize, Stop> {
        let module = &program.module;
        let number = self.instances.len();
        let mut instance = Instance {
            program: program.clone(),
            functions: Vec::new(),
            tables: Vec::new(),
            memory: usize::MAX,
            globals: Vec::new(),
            tags: Vec::new(),
            elements: Vec::new(),
            is_data_dropped: vec![false; module.data.len()],
        };
        self.link(&mut instance, registry)?;
        self.allocate(&mut instance)?;
        self.instances.push(instance);
        self.executed.push(vec![Vec::new(); program.functions.len()]);
        let elements =
            module.elements.iter().map(|segment| (segment.destination, segment.items.len(), Service::TableInit));
        let data = module.data.iter().map(|segment| (segment.destination, segment.items.len(), Service::MemoryInit));
        for (segment, (destination, count, name)) in (0..).zip(elements).chain((0..).zip(data)) {
            let Some((table, offset)) = destination else { continue };
            let (first, dropping) =
                if name == Service::TableInit { (table, Service::ElementDrop) } else { (segment, Service::DataDrop) };
            let operands = [self.initial(&self.instances[number], offset), 0, count as u128];
            self.serve(number, Request { name, first, second: segment }, operands)?;
            self.serve(number, Request { name: dropping, first: segment, second: 0 }, operands)?;
        }
        self.fuel = self.budget;
        module.start.map(|start| self.call(self.instances[number].functions[start as usize], &[])).transpose()?;
        Ok(number)
    }

    fn evaluate(&mut self, instance: usize, export: usize, arguments: &[u128]) -> Result<Vec<u128>, Stop> {
        self.fuel = self.budget;
        let instance = &self.instances[instance];
        let export = &instance.program.module.exports[export];
        match export.sort {
            Sort::Global => Ok(vec![self.globals[instance.globals[export.index as usize]].0]),
            _ => self.call(instance.functions[export.index as usize], arguments),
        }
    }

    fn release(&mut self, instance: usize) -> Result<(), Stop> {
        let module = &self.instances[instance].program.module;
        if module.memory.is_some() && module.imports.iter().all(|import| import.sort != Sort::Memory) {
            self.memories[self.instances[instance].memory].items = Vec::new();
        }
        Ok(())
    }
}
