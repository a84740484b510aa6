//! Decodes a body once, for the validator and for the translator.

use wasmparser::{
    FrameKind, FrameStack, FuncValidator, Operator, Result, ValidatorResources, VisitOperator, VisitSimdOperator,
    for_each_visit_operator, for_each_visit_simd_operator,
};

use super::{Body, FEATURES};

struct Collector<'a, 'v, 'r> {
    validator: &'v mut FuncValidator<&'r ValidatorResources>,
    offset: u64,
    operators: Vec<Operator<'a>>,
}

/// Defines each method of a visitor, given the validator's method for making one.
macro_rules! collect {
    ($visitor:ident $(@$proposal:ident $op:ident $({ $($argument:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        fn $visit(&mut self $($(, $argument: $ty)*)?) -> Result<()> {
            self.operators.push(Operator::$op $({ $($argument: Clone::clone(&$argument)),* })?);
            self.validator.$visitor(self.offset).$visit($($($argument),*)?)
        }
    )*};
}

macro_rules! collect_scalar {
    ($($list:tt)*) => { collect!(visitor $($list)*); };
}

macro_rules! collect_simd {
    ($($list:tt)*) => { collect!(simd_visitor $($list)*); };
}

impl<'a> VisitOperator<'a> for Collector<'a, '_, '_> {
    type Output = Result<()>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    for_each_visit_operator!(collect_scalar);
}

impl<'a> VisitSimdOperator<'a> for Collector<'a, '_, '_> {
    for_each_visit_simd_operator!(collect_simd);
}

impl FrameStack for Collector<'_, '_, '_> {
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}

/// The operators of a body, if it is valid. The validator is left knowing its locals.
pub(super) fn read_operators<'a>(
    validator: &mut FuncValidator<&ValidatorResources>,
    body: &Body<'a>,
) -> Result<Vec<Operator<'a>>> {
    let mut reader = body.code.get_binary_reader();
    reader.set_features(FEATURES);
    validator.read_locals(&mut reader)?;
    let mut collector = Collector { validator, offset: 0, operators: Vec::with_capacity(body.size() * 5 / 8 + 8) };
    while !reader.eof() {
        collector.offset = reader.original_position();
        reader.visit_operator(&mut collector)??;
    }
    reader.finish_expression(&collector).map(|()| collector.operators)
}
