//! Checks the rules that every pass must keep.

use super::module::{Linear, Simd, Update, V128};
use super::{
    Access, AtomicOp, Binding, Builtin, Code, Form, ImageAccess, ImageOp, ImageOperand, Op, Properties, Reduction,
    Scan, Shader, Space, Stage, SystemValue, Type, Value, ray,
};

type Check = Result<(), String>;

fn require(condition: bool, fault: &str) -> Check {
    if condition { Ok(()) } else { Err(fault.to_owned()) }
}

/// Finds the first instruction that breaks a rule, and says which rule.
pub fn validate(shader: &Shader, function: &Code) -> Result<(), (Value, String)> {
    let mut scopes = Scopes { function, open: Vec::new(), visible: Vec::new(), phis_of: None, reachable: true };
    for value in function.values() {
        require(function.operands(value).iter().all(|&operand| operand < function.end()), "an operand does not exist")
            .and_then(|()| scopes.check(value))
            .and_then(|()| check_types(shader, function, value))
            .map_err(|fault| (value, format!("{}: {fault}", function.op(value).name())))?;
    }
    scopes.open.last().map_or(Ok(()), |open| Err((open.opening, "the construct is never closed".to_owned())))
}

struct Open {
    opening: Value,
    /// Where the current arm starts.
    arm: Value,
    edges: u32,
}

/// Follows the nesting, and which values are visible.
struct Scopes<'a> {
    function: &'a Code,
    open: Vec<Open>,
    /// The visible values that do not float, in order.
    visible: Vec<Value>,
    /// The number of operands of a phi, where one may stand.
    phis_of: Option<u32>,
    reachable: bool,
}

impl Scopes<'_> {
    fn sees(&self, value: Value) -> bool {
        value < self.function.end()
            && (self.function.op(value).is(Properties::FLOATING) || self.visible.binary_search(&value).is_ok())
    }

    fn check(&mut self, value: Value) -> Check {
        let function = self.function;
        let op = function.op(value);
        let link = function.link(value);
        if op.is(Properties::FLOATING) {
            return Ok(());
        }
        require(
            self.reachable || matches!(op, Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop),
            "cannot be reached",
        )?;
        if op == Op::Phi {
            require(self.phis_of.is_some(), "does not follow a marker")?;
            require(self.phis_of == Some(function.operands(value).len() as u32), "needs one operand for each edge")?;
        } else {
            self.phis_of = None;
            require(function.operands(value).iter().all(|&operand| self.sees(operand)), "an operand is out of scope")?;
        }
        match op {
            Op::If | Op::Block | Op::Loop => {
                require(link.target > value && link.target < function.end(), "is not linked to its end")?;
                self.open.push(Open { opening: value, arm: value, edges: 0 });
                if op == Op::Loop {
                    self.phis_of = Some(2);
                    self.check_edge(value, 0)?;
                }
            }
            Op::Break => {
                let depth = self.open.binary_search_by_key(&link.target, |open| open.opening);
                let depth = depth.ok().filter(|_| function.op(link.target) != Op::If).ok_or("has nothing to leave")?;
                require(link.edge == self.open[depth].edges, "has the wrong edge number")?;
                self.leave(depth)?;
                self.reachable = false;
            }
            Op::Else | Op::EndIf | Op::EndBlock | Op::EndLoop => self.close_arm(value)?,
            Op::Output => require(self.open.is_empty(), "is inside a construct")?,
            _ if function.ty(value) != Type::VOID => self.visible.push(value),
            _ => {}
        }
        Ok(())
    }

    fn close_arm(&mut self, marker: Value) -> Check {
        let function = self.function;
        let op = function.op(marker);
        let link = function.link(marker);
        let depth = self.open.len().checked_sub(1).ok_or("has nothing to close")?;
        let Open { opening, arm, .. } = self.open[depth];
        let closes = matches!(
            (function.op(arm), op),
            (Op::If, Op::Else) | (Op::If | Op::Else, Op::EndIf) | (Op::Block, Op::EndBlock) | (Op::Loop, Op::EndLoop)
        );
        require(closes && function.link(arm).target == marker, "does not match the open construct")?;
        require(link.falls_through == self.reachable, "is wrong about being run into")?;
        match op {
            Op::EndLoop if self.reachable => self.check_edge(opening, 1)?,
            _ if self.reachable => self.leave(depth)?,
            _ => {}
        }
        self.visible.truncate(self.visible.partition_point(|&value| value < arm));
        self.reachable = true;
        if op == Op::Else {
            self.open[depth].arm = marker;
            return Ok(());
        }
        if function.op(arm) == Op::If {
            self.leave(depth)?;
        }
        let edges = self.open[depth].edges;
        self.open.pop();
        self.phis_of = Some(edges);
        self.reachable = edges > 0;
        require(link.target == opening && link.edge == edges, "is not linked to its construct")
    }

    /// Takes the next edge out of an open construct.
    fn leave(&mut self, depth: usize) -> Check {
        self.open[depth].edges += 1;
        self.check_edge(self.function.closing(self.open[depth].opening), self.open[depth].edges as usize - 1)
    }

    fn check_edge(&self, marker: Value, edge: usize) -> Check {
        let in_scope = |phi| self.function.operands(phi).get(edge).is_none_or(|&operand| self.sees(operand));
        require(self.function.phis(marker).all(in_scope), "a phi's operand is out of scope on this edge")
    }
}

fn check_types(shader: &Shader, function: &Code, value: Value) -> Check {
    let op = function.op(value);
    let ty = function.ty(value);
    let operands = function.operands(value);
    let type_of = |index: usize| function.ty(operands[index]);
    let all_are = |expected: Type| operands.iter().all(|&operand| function.ty(operand) == expected);
    let signature = |result: Type, expected: &[Type]| {
        let matches = operands.iter().map(|&operand| function.ty(operand)).eq(expected.iter().copied());
        require(ty == result && matches, "has the wrong operands or result")
    };
    let is_legal = matches!(ty.bits, 1 | 8 | 16 | 32 | 64) && (1..=16).contains(&ty.lanes);
    require(is_legal || ty == Type::VOID && op.is(Properties::EFFECT | Properties::CONTROL), "has no legal type")?;
    if shader.form == Form::Scalar {
        require(ty.lanes == 1 || op != Op::Phi && !op.is(Properties::LANEWISE), "is a vector in the scalar form")?;
    }
    let handles = match op {
        Op::Load | Op::Store | Op::Atomic | Op::BufferSize | Op::Address => 1,
        Op::Image | Op::ImageWrite => 1 + usize::from(function.fields::<ImageAccess>(value).has(ImageOperand::Sampler)),
        _ => 0,
    };
    let is_handle = |&operand: &Value| matches!(function.op(operand), Op::Descriptor | Op::Variable | Op::Ring);
    let takes_handle = operands.iter().skip(handles).any(is_handle);
    require(shader.form == Form::Vector || !takes_handle, "takes a descriptor or a variable")?;
    require(shader.form == Form::Module || !op.is(Properties::MODULE), "exists in the module form alone")?;
    if op.is(Properties::ARITHMETIC) {
        return check_arithmetic(function, value);
    }
    match op {
        Op::Const => signature(ty, &[]).and(require(function.immediate(value) <= ty.mask(), "does not fit its size")),
        Op::Vec => {
            require(operands.len() == usize::from(ty.lanes) && all_are(ty.lane()), "needs one scalar for each lane")
        }
        Op::Extract => {
            let fits = operands.len() == 1 && function.immediate(value) < type_of(0).lanes.into();
            require(fits && type_of(0).lane() == ty, "has no such lane")
        }
        Op::Phi => require(all_are(ty), "has an operand of another type"),
        Op::If | Op::Terminate | Op::Demote | Op::Trap => signature(Type::VOID, &[Type::BOOL]),
        Op::Else | Op::EndIf | Op::Block | Op::EndBlock | Op::Loop | Op::EndLoop | Op::Break | Op::Barrier => {
            signature(Type::VOID, &[])
        }
        Op::Variable => require(function.immediate(value) < shader.variables.len() as u64, "names no variable"),
        Op::Descriptor => {
            let variable = shader.variables.get(function.fields::<Binding>(value).variable as usize);
            require(variable.is_some_and(|variable| variable.space.has_descriptor()), "names no binding")?;
            if shader.form == Form::Scalar { signature(Type::B32, &[Type::B32]) } else { Ok(()) }
        }
        Op::Load | Op::Store | Op::Atomic if shader.form == Form::Scalar => check_access(shader, function, value),
        Op::Load | Op::Store | Op::Atomic => {
            // Outside private memory, what a store writes may be in its template.
            let is_private = function.fields::<Access>(value).space == Space::Private;
            require(operands.len() > usize::from(is_private && op == Op::Store), "has too few operands")?;
            require(!is_private || function.op(operands[0]) == Op::Variable, "has a base in another space")
        }
        Op::BufferSize | Op::Address if shader.form == Form::Scalar => {
            signature(if op == Op::Address { Type::B64 } else { Type::B32 }, &[Type::B32])?;
            require(function.op(operands[0]) == Op::Descriptor, "needs a descriptor")
        }
        Op::Image | Op::ImageWrite if shader.form == Form::Scalar => check_image(function, value),
        Op::Builtin => {
            let SystemValue { name, component } = function.fields(value);
            let components = match name {
                Builtin::Ray => ray::word::COUNT,
                Builtin::LaunchId | Builtin::LaunchSize => 3,
                Builtin::LocalId | Builtin::WorkgroupId | Builtin::WorkgroupCount => 3,
                _ if (Builtin::PerspectiveCenter..=Builtin::LinearSample).contains(&name) => 2,
                Builtin::TessCoord => 2,
                _ => 4,
            };
            signature(ty, &[]).and(require(usize::from(component) < components, "has no such component"))
        }
        Op::Undef | Op::Parameter => signature(ty, &[]),
        Op::Progress | Op::Fence => signature(Type::VOID, &[]),
        Op::Thrown => signature(Type::BOOL, &[]),
        Op::LinearAtomic => {
            let Linear { bytes, update, .. } = function.fields(value);
            let data = operands.get(1).map_or(ty, |&data| function.ty(data));
            let is_integer = matches!(data, Type::B32 | Type::B64);
            let fits = is_integer && bytes.is_power_of_two() && u32::from(bytes) <= data.bytes();
            require(fits, "has the wrong number of bytes")?;
            let result = if update == Update::Store { Type::VOID } else { data };
            signature(result, &[Type::B32, data, data][..=update.operands()])
        }
        Op::Case => signature(Type::BOOL, &[Type::B32]),
        Op::Switch => {
            let is_case = |&case: &Value| function.constant(case).is_some_and(|case| case <= function.immediate(value));
            require(operands.len() > 1 && all_are(Type::B32) && operands[1..].iter().all(is_case), "needs constants")
        }
        Op::LinearLoad | Op::LinearStore => {
            let data = operands.get(1).map_or(ty, |&data| function.ty(data));
            let bytes = u32::from(function.fields::<Linear>(value).bytes);
            let fits = if data == V128 { bytes == 16 } else { data.lanes == 1 && data.bits >= 32 };
            require(fits && bytes.is_power_of_two() && bytes <= data.bytes(), "has the wrong number of bytes")?;
            if op == Op::LinearLoad { signature(ty, &[Type::B32]) } else { signature(Type::VOID, &[Type::B32, data]) }
        }
        Op::Simd => {
            let (expected, result) = function.fields::<Simd>(value).signature().ok_or("has no such lanes")?;
            signature(result, expected)
        }
        Op::Input => signature(Type::B32, &[]),
        Op::Interpolate => signature(Type::B32, &[Type::B32; 2]),
        Op::Output => signature(Type::VOID, &[Type::B32]),
        Op::Corner => {
            signature(Type::B32, &[Type::B32])?;
            require(function.constant(operands[0]).is_some_and(|vertex| vertex < 3), "names no vertex")
        }
        Op::Clock => signature(Type::B64, &[]),
        Op::EmitVertex | Op::OutputCounts => signature(Type::VOID, &[Type::B32; 2]),
        Op::EndPrimitive => signature(Type::VOID, &[]),
        Op::LaunchMeshes => signature(Type::VOID, &[Type::B32; 3]),
        Op::CallShader => {
            signature(Type::B32, &[Type::B32; 12][..function.fields::<ray::Call>(value).callee.operands()])
        }
        Op::Intersect => {
            let vector = Type::new(32, 3);
            signature(Type::new(32, 4), &[Type::B64, Type::B32, vector, vector, vector])
        }
        Op::MatrixMultiply => {
            let [factor, sum] = function.fields::<super::matrix::Matrices>(value).types();
            signature(sum, &[factor, factor, sum])
        }
        Op::IsHelper => signature(Type::BOOL, &[]),
        Op::Ballot => signature(Type::B64, &[Type::BOOL]),
        Op::ReadLane | Op::Shuffle => signature(ty, &[ty, Type::B32]),
        Op::QuadSwizzle => signature(ty, &[ty]).and(require(function.immediate(value) < 256, "has no such pattern")),
        Op::Reduce => {
            let Reduction { scan, cluster, .. } = function.fields(value);
            let fits = cluster == 0 || cluster.is_power_of_two() && scan == Scan::Total;
            signature(ty, &[ty]).and(require(fits, "has no such cluster"))
        }
        _ if op.is(Properties::LANEWISE) => signature(ty, &[ty]),
        _ => Ok(()),
    }
}

fn check_arithmetic(function: &Code, value: Value) -> Check {
    let op = function.op(value);
    let ty = function.ty(value);
    let operands = function.operands(value);
    require(operands.len() == op.operand_sizes().len(), "has the wrong number of operands")?;
    let shared = op.shared_size(|index| function.ty(operands[index]).bits);
    for (&operand, size) in operands.iter().zip(op.operand_sizes()) {
        let Type { bits, lanes } = function.ty(operand);
        require(size.resolve(shared) == Some(bits) && lanes == ty.lanes, "has an operand of the wrong type")?;
    }
    require(op.result_size().resolve(shared).is_none_or(|bits| bits == ty.bits), "has a result of the wrong size")?;
    require(shared >= 16 || !op.is(Properties::FLOAT_OPERANDS), "has no floats of that size")?;
    require(ty.bits >= 16 || !op.is(Properties::FLOAT_RESULT), "has no floats of that size")?;
    let is_logical = matches!(op, Op::Iand | Op::Ior | Op::Ixor | Op::Inot | Op::Ieq | Op::Ine | Op::Bcsel);
    let has_booleans = shared == 1 || ty.bits == 1 && op.result_size().resolve(shared).is_none();
    require(is_logical || !has_booleans, "is not defined on booleans")
}

fn check_image(function: &Code, value: Value) -> Check {
    use ImageOperand::*;
    let (access, ty, operands): (ImageAccess, _, _) =
        (function.fields(value), function.ty(value), function.operands(value));
    let named = ImageOperand::ALL.iter().filter(|&&operand| access.has(operand));
    let count = access.operands.count_ones() as usize;
    require(count == operands.len() && count == named.clone().count(), "has other operands than it names")?;
    let is_words = |ty: Type, most: u8| ty.bits == 32 && ty.lanes <= most;
    for (&name, &operand) in named.zip(operands) {
        let fits = match name {
            Image | Sampler => function.op(operand) == Op::Descriptor,
            Data if access.op == ImageOp::Atomic => function.ty(operand) == Type::B32,
            Coordinates | GradientX | GradientY | Offset | Data => is_words(function.ty(operand), 4),
            _ => function.ty(operand) == Type::B32,
        };
        require(fits, "has an operand of the wrong type")?;
    }
    let writes = matches!(access.op, ImageOp::Store | ImageOp::Atomic);
    let is_query = matches!(access.op, ImageOp::Size | ImageOp::Levels | ImageOp::Samples);
    let needs = [
        (Image, true),
        (Sampler, matches!(access.op, ImageOp::Sample | ImageOp::Gather | ImageOp::QueryLod)),
        (Coordinates, !is_query),
        (Data, writes),
        (Expected, access.op == ImageOp::Atomic && access.atomic == AtomicOp::CompareExchange),
    ];
    let has_them = needs.iter().all(|&(operand, is_needed)| access.has(operand) == is_needed);
    require(has_them && writes == (function.op(value) == Op::ImageWrite), "has the wrong operands for its op")?;
    let fits = match access.op {
        ImageOp::Store => ty == Type::VOID,
        ImageOp::Atomic | ImageOp::Levels | ImageOp::Samples => ty == Type::B32,
        ImageOp::Size => is_words(ty, access.size_lanes()),
        ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch => is_words(ty, ImageAccess::SPARSE_LANES),
        _ => is_words(ty, 4),
    };
    require(fits, "has the wrong result")
}

fn check_access(shader: &Shader, function: &Code, value: Value) -> Check {
    let (access, operands): (Access, _) = (function.fields(value), function.operands(value));
    let expected = match function.op(value) {
        Op::Load => 2,
        Op::Atomic if access.atomic == AtomicOp::CompareExchange => 4,
        _ => 3,
    };
    require(operands.len() == expected && function.ty(operands[1]) == Type::B32, "has the wrong operands")?;
    let ty = function.ty(value);
    let base = operands[0];
    let fits = match function.op(value) {
        Op::Atomic => ty.lanes == 1 && ty.bits > 1 && operands[2..].iter().all(|&data| function.ty(data) == ty),
        op => (op == Op::Store) == (ty == Type::VOID),
    };
    require(fits, "has the wrong data or result")?;
    if access.space.has_locations() {
        let data = if ty == Type::VOID { function.ty(operands[2]) } else { ty };

        let is_plain = function.op(value) != Op::Atomic && data.bits == 32 && function.ty(base) == Type::B32;
        return require(is_plain && access.offset.is_multiple_of(4), "is not of whole dwords");
    }
    let space = match function.op(base) {
        Op::Ring => Some(Space::Ring),
        Op::Const if access.space == Space::Stack => Some(Space::Stack),
        // A wrapped shader has the start of LDS to itself.
        Op::Const if function.ty(base) == Type::B32 => Some(Space::Shared).filter(|_| shader.stage != Stage::Compute),
        Op::Variable | Op::Descriptor => {
            let variable = shader.variables.get(function.fields::<Binding>(base).variable as usize);
            variable
                .map(|variable| variable.space)
                .filter(|space| space.has_descriptor() == (function.op(base) == Op::Descriptor))
        }
        _ => (function.ty(base) == Type::B64).then_some(Space::Global),
    };
    require(space == Some(access.space), "has a base in another space")
}
