//! The small functions between the host and a module's own. The host's side of both is the exchange.

use crate::ir::module::{Cell, Kind, Module, Region, Request, Service, Sort, environment};
use crate::ir::{Builder, Op, Packed, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thunk {
    /// Stands for an imported function, if the host gives one of its own.
    Exit(u32),
    /// Calls an exported function, or the start function.
    Entry(u32),
}

impl Thunk {
    /// Those that a module needs, in order.
    pub fn all(module: &Module) -> Vec<Thunk> {
        let exported = module.exports.iter().filter(|export| export.sort == Sort::Function).map(|export| export.index);
        let mut thunks: Vec<_> = (0..module.imported_functions)
            .map(Thunk::Exit)
            .chain(exported.chain(module.start).map(Thunk::Entry))
            .collect();
        thunks.sort_unstable();
        thunks.dedup();
        thunks
    }

    /// Leaves its IR in the builder.
    pub fn build(self, module: &Module, builder: &mut Builder) {
        let (Thunk::Exit(index) | Thunk::Entry(index)) = self;
        let signature = module.signature(index);
        let is_entry = self == Thunk::Entry(index);
        let region = if is_entry { Region::Exchange } else { Region::default() };
        let cell = |index, kind: &Kind| Cell { index, region, float: kind.is_float() }.pack();
        builder.start(&environment(), 0);
        let read = if is_entry { Op::Get } else { Op::Parameter };
        let arguments: Vec<_> = (0..)
            .zip(&signature.parameters)
            .map(|(at, kind)| builder.emit(read, kind.ty(), &[], cell(at, kind)))
            .collect();
        let mut results = Vec::new();
        if is_entry {
            builder.call(Op::Call, index.into(), &arguments, &signature.results, &mut results);
            for (at, (result, kind)) in (0..).zip(results.drain(..).zip(&signature.results)) {
                builder.emit(Op::Set, Type::VOID, &[result], cell(at, kind));
            }
        } else {
            let request = Request { name: Service::Host, first: index, second: 0 };
            builder.call(Op::Service, request.pack(), &arguments, &signature.results, &mut results);
        }
        builder.emit(Op::Return, Type::VOID, &results, 0);
    }
}
