//! The opcode table.

use bitflags::bitflags;

bitflags! {
    /// What passes may assume about an op.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Properties: u16 {
        /// Works on each lane of a vector alone, has no effect, and [`super::evaluate`] defines it.
        const ARITHMETIC = 1 << 0;
        /// The first two operands can be swapped.
        const COMMUTATIVE = 1 << 1;
        /// Reads floats.
        const FLOAT_OPERANDS = 1 << 2;
        /// Gives a float.
        const FLOAT_RESULT = 1 << 3;
        /// Visible everywhere, whatever its place in the stream.
        const FLOATING = 1 << 4;
        /// Must run even if its result is unused.
        const EFFECT = 1 << 5;
        /// Depends on which lanes of the wave are active.
        const CONVERGENT = 1 << 6;
        /// A marker or a `break`.
        const CONTROL = 1 << 7;
        /// The result depends on the operands and the immediate alone.
        const PURE = 1 << 8;
        /// Works on each lane of a vector alone.
        const LANEWISE = 1 << 9;
        /// Exists only in a shader that the AMD back end has wrapped for its hardware stage.
        const WRAPPED = 1 << 14;
        /// Exists in the module form alone.
        const MODULE = 1 << 15;
    }
}

/// The bit size of an operand or a result of an arithmetic op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The size that all `T`s of the op share.
    T,
    /// Any size, independent of `T`.
    Any,
    /// Twice `T`.
    Twice,
    Bits(u8),
}

struct Row {
    name: &'static str,
    operands: &'static [Size],
    result: Size,
}

const T: Size = Size::T;
const ANY: Size = Size::Any;
const TWICE: Size = Size::Twice;
const B1: Size = Size::Bits(1);
const B32: Size = Size::Bits(32);
const B64: Size = Size::Bits(64);

const PURE: u16 = Properties::PURE.bits();
const LANEWISE: u16 = Properties::LANEWISE.bits();
const INTEGER: u16 = Properties::ARITHMETIC.bits() | PURE | LANEWISE;
const FROM_FLOAT: u16 = INTEGER | Properties::FLOAT_OPERANDS.bits();
const TO_FLOAT: u16 = INTEGER | Properties::FLOAT_RESULT.bits();
const FLOAT: u16 = FROM_FLOAT | TO_FLOAT;
const SWAPS: u16 = Properties::COMMUTATIVE.bits();
const FLOATING: u16 = Properties::FLOATING.bits() | PURE;
const EFFECT: u16 = Properties::EFFECT.bits();
const CONVERGENT: u16 = Properties::CONVERGENT.bits();
const MODULE: u16 = Properties::MODULE.bits();
const WRAPPED: u16 = Properties::WRAPPED.bits();
const CONTROL: u16 = Properties::CONTROL.bits();
const DERIVATIVE: u16 = CONVERGENT | LANEWISE | Properties::FLOAT_OPERANDS.bits() | Properties::FLOAT_RESULT.bits();

macro_rules! ops {
    ($($(#[$doc:meta])* $variant:ident $name:literal $(($($operand:ident),*) -> $result:ident)? : $properties:expr;)*) => {
        /// An operation. Arithmetic ops on booleans are the bitwise ones at one bit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        #[non_exhaustive]
        pub enum Op { $(#[doc = concat!("`", $name, "` in IR text and in rules.")] $(#[$doc])* $variant),* }

        impl Op {
            pub(crate) const ALL: &[Op] = &[$(Op::$variant),*];

            pub(crate) fn from_name(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$variant),)*
                    _ => None,
                }
            }
        }

        /// Apart from the rest of the table, since every pass reads it for every instruction.
        const PROPERTIES: [Properties; Op::ALL.len()] = [$(Properties::from_bits_retain($properties)),*];

        static TABLE: [Row; Op::ALL.len()] = [$(Row {
            name: $name,
            operands: &[$($($operand),*)?],
            result: [$($result,)? ANY][0],
        }),*];
    };
}

ops! {
    // Values and vectors.
    /// The immediate, in every lane.
    Const "const": FLOATING;
    /// Any bits; each use may see others.
    Undef "undef": FLOATING;
    /// A vector of its scalar operands.
    Vec "vec": PURE;
    /// The lane that the immediate names.
    Extract "extract": PURE;
    Phi "phi": 0;

    // Control flow. The immediate is a `Link`.
    If "if": CONTROL;
    Else "else": CONTROL;
    EndIf "end_if": CONTROL;
    Block "block": CONTROL;
    EndBlock "end_block": CONTROL;
    Loop "loop": CONTROL;
    EndLoop "end_loop": CONTROL;
    Break "break": CONTROL;

    // Integers.
    Iadd "iadd" (T, T) -> T: INTEGER | SWAPS;
    Isub "isub" (T, T) -> T: INTEGER;
    Imul "imul" (T, T) -> T: INTEGER | SWAPS;
    UmulHigh "umul_high" (T, T) -> T: INTEGER | SWAPS;
    ImulHigh "imul_high" (T, T) -> T: INTEGER | SWAPS;
    /// The product of the low 24 bits of each operand.
    Umul24 "umul24" (B32, B32) -> B32: INTEGER | SWAPS;
    Ineg "ineg" (T) -> T: INTEGER;
    Iabs "iabs" (T) -> T: INTEGER;
    /// Division by zero is undefined, here and in the next four; so is the least integer by -1.
    Udiv "udiv" (T, T) -> T: INTEGER;
    Umod "umod" (T, T) -> T: INTEGER;
    Idiv "idiv" (T, T) -> T: INTEGER;
    /// The remainder with the sign of the dividend.
    Irem "irem" (T, T) -> T: INTEGER;
    /// The remainder with the sign of the divisor.
    Imod "imod" (T, T) -> T: INTEGER;
    Imin "imin" (T, T) -> T: INTEGER | SWAPS;
    Imax "imax" (T, T) -> T: INTEGER | SWAPS;
    Umin "umin" (T, T) -> T: INTEGER | SWAPS;
    Umax "umax" (T, T) -> T: INTEGER | SWAPS;
    /// The dot product of four signed bytes, plus the third operand, wrapping.
    Sdot4 "sdot4" (B32, B32, B32) -> B32: INTEGER | SWAPS;
    Udot4 "udot4" (B32, B32, B32) -> B32: INTEGER | SWAPS;

    // Bits.
    Iand "iand" (T, T) -> T: INTEGER | SWAPS;
    Ior "ior" (T, T) -> T: INTEGER | SWAPS;
    Ixor "ixor" (T, T) -> T: INTEGER | SWAPS;
    Inot "inot" (T) -> T: INTEGER;
    /// Shift counts are taken modulo the size.
    Ishl "ishl" (T, B32) -> T: INTEGER;
    Ishr "ishr" (T, B32) -> T: INTEGER;
    Ushr "ushr" (T, B32) -> T: INTEGER;
    /// Value, offset, width. Both counts are taken modulo 32, so a width of 32 gives zero.
    Ubfe "ubfe" (B32, B32, B32) -> B32: INTEGER;
    Ibfe "ibfe" (B32, B32, B32) -> B32: INTEGER;
    /// The bits of the second operand where the first has ones, else those of the third.
    BitSelect "bit_select" (T, T, T) -> T: INTEGER;
    BitCount "bit_count" (T) -> B32: INTEGER;
    BitReverse "bit_reverse" (T) -> T: INTEGER;
    /// The position of the lowest one, or -1.
    FindLsb "find_lsb" (T) -> B32: INTEGER;
    /// The position of the highest one, or -1.
    UfindMsb "ufind_msb" (T) -> B32: INTEGER;
    /// The position of the highest bit that differs from the sign, or -1.
    IfindMsb "ifind_msb" (T) -> B32: INTEGER;
    /// Joins a low and a high half.
    Pack "pack" (T, T) -> TWICE: INTEGER;
    /// The high half. The low half is `u2u`.
    HighHalf "high_half" (TWICE) -> T: INTEGER;

    // Compares and selects.
    Ieq "ieq" (T, T) -> B1: INTEGER | SWAPS;
    Ine "ine" (T, T) -> B1: INTEGER | SWAPS;
    Ilt "ilt" (T, T) -> B1: INTEGER;
    Ige "ige" (T, T) -> B1: INTEGER;
    Ult "ult" (T, T) -> B1: INTEGER;
    Uge "uge" (T, T) -> B1: INTEGER;
    /// False if an operand is NaN, as are `flt` and `fge`. Their unordered twins are `inot` of the opposite.
    Feq "feq" (T, T) -> B1: FROM_FLOAT | SWAPS;
    /// True if an operand is NaN.
    Fneu "fneu" (T, T) -> B1: FROM_FLOAT | SWAPS;
    Flt "flt" (T, T) -> B1: FROM_FLOAT;
    Fge "fge" (T, T) -> B1: FROM_FLOAT;
    Bcsel "bcsel" (B1, T, T) -> T: INTEGER;

    // Floats. All round to nearest even and follow the shader's denormal mode.
    Fadd "fadd" (T, T) -> T: FLOAT | SWAPS;
    Fsub "fsub" (T, T) -> T: FLOAT;
    Fmul "fmul" (T, T) -> T: FLOAT | SWAPS;
    /// A product that is never -0.
    Fscale "fscale" (T, T) -> T: FLOAT;
    /// A product that is +0 if a factor is zero, even where the other is infinite or a NaN.
    FmulLegacy "fmul_legacy" (B32, B32) -> B32: FLOAT | SWAPS;
    Fdiv "fdiv" (T, T) -> T: FLOAT;
    /// Rounds once.
    Ffma "ffma" (T, T, T) -> T: FLOAT | SWAPS;
    /// Changes the sign bit alone, as does `fabs`: neither flushes a denormal.
    Fneg "fneg" (T) -> T: FLOAT;
    Fabs "fabs" (T) -> T: FLOAT;
    /// Clamps to [+0, 1]; NaN gives +0.
    Fsat "fsat" (T) -> T: FLOAT;
    /// Ignores a NaN operand, and takes -0 to be less than +0.
    Fmin "fmin" (T, T) -> T: FLOAT | SWAPS;
    Fmax "fmax" (T, T) -> T: FLOAT | SWAPS;
    Ffloor "ffloor" (T) -> T: FLOAT;
    Fceil "fceil" (T) -> T: FLOAT;
    Ftrunc "ftrunc" (T) -> T: FLOAT;
    FroundEven "fround_even" (T) -> T: FLOAT;
    /// `x - floor(x)`, kept below 1.
    Ffract "ffract" (T) -> T: FLOAT;
    Ldexp "ldexp" (T, B32) -> T: FLOAT;
    /// In [0.5, 1) by magnitude; zero, infinity and NaN stay as they are, with an exponent of 0.
    FrexpSignificand "frexp_significand" (T) -> T: FLOAT;
    FrexpExponent "frexp_exponent" (T) -> B32: FROM_FLOAT;

    // The approximate primitives, defined in `approximate`. At 32 bits the first five flush denormals in every mode.
    Frcp "frcp" (T) -> T: FLOAT;
    Frsq "frsq" (T) -> T: FLOAT;
    Fsqrt "fsqrt" (T) -> T: FLOAT;
    Fexp2 "fexp2" (T) -> T: FLOAT;
    Flog2 "flog2" (T) -> T: FLOAT;
    /// The sine of an angle given in whole turns.
    FsinTurns "fsin_turns" (T) -> T: FLOAT;
    FcosTurns "fcos_turns" (T) -> T: FLOAT;
    /// What AMD's instructions make of a double: the first 23 bits or so of `frcp` and of `frsq`.
    FrcpEstimate "frcp_estimate" (B64) -> B64: FLOAT;
    FrsqEstimate "frsq_estimate" (B64) -> B64: FLOAT;

    // Cube maps, from a direction x, y, z.
    /// The face, 0.0 to 5.0.
    CubeFace "cube_face" (B32, B32, B32) -> B32: FLOAT;
    /// The coordinates on the face, before the division by the major axis.
    CubeS "cube_s" (B32, B32, B32) -> B32: FLOAT;
    CubeT "cube_t" (B32, B32, B32) -> B32: FLOAT;
    /// Twice the major axis, with its sign.
    CubeMajor "cube_major" (B32, B32, B32) -> B32: FLOAT;

    // Conversions. Booleans convert through `bcsel` and compares.
    U2u "u2u" (T) -> ANY: INTEGER;
    I2i "i2i" (T) -> ANY: INTEGER;
    F2f "f2f" (T) -> ANY: FLOAT;
    U2f "u2f" (T) -> ANY: TO_FLOAT;
    I2f "i2f" (T) -> ANY: TO_FLOAT;
    /// Rounds toward zero. To 32 bits it saturates and NaN gives 0; to other sizes those cases are undefined.
    F2u "f2u" (T) -> ANY: FROM_FLOAT;
    F2i "f2i" (T) -> ANY: FROM_FLOAT;
    /// Two floats rounded toward zero to 16 bits, the first in the low half.
    PackHalf "pack_half" (B32, B32) -> B32: FROM_FLOAT;

    // The arithmetic that only modules have.
    RotateLeft "rotate_left" (T, B32) -> T: INTEGER | MODULE;
    LeadingZeros "leading_zeros" (T) -> B32: INTEGER | MODULE;
    TrailingZeros "trailing_zeros" (T) -> B32: INTEGER | MODULE;
    /// NaN if an operand is, and takes -0 to be less than +0.
    Fminimum "fminimum" (T, T) -> T: FLOAT | SWAPS | MODULE;
    Fmaximum "fmaximum" (T, T) -> T: FLOAT | SWAPS | MODULE;
    FsqrtExact "fsqrt_exact" (T) -> T: FLOAT | MODULE;
    /// The exact remainder, with the sign of the dividend.
    Frem "frem" (T, T) -> T: FLOAT | MODULE;
    /// The first with the sign bit of the second.
    Fcopysign "fcopysign" (T, T) -> T: FLOAT | MODULE;
    /// Rounds toward zero, and is undefined where that does not fit.
    F2uInRange "f2u_in_range" (T) -> ANY: FROM_FLOAT | MODULE;
    F2iInRange "f2i_in_range" (T) -> ANY: FROM_FLOAT | MODULE;

    // Memory. The immediate is an `Access`.
    /// The base of the variable that the immediate names, unless that has a descriptor.
    Variable "variable": FLOATING;
    /// A buffer, image or sampler, by its index in a descriptor array. The immediate is a `Binding`.
    /// It is used directly: never through a phi or a select.
    Descriptor "descriptor": PURE;
    /// Base, place.
    Load "load": 0;
    /// Base, place, data.
    Store "store": EFFECT;
    /// Base, place, data, and for a compare-exchange the expected value. Gives the old value.
    Atomic "atomic": EFFECT;
    /// The size in bytes of the buffer that a descriptor names.
    BufferSize "buffer_size": PURE;
    /// That of the acceleration structure or the storage buffer that a descriptor names.
    Address "address": PURE;
    /// The immediate is a `Barrier`.
    Barrier "barrier": EFFECT;
    /// Reads or queries an image. The immediate is an `ImageAccess`, which names the operands.
    Image "image": 0;
    /// Stores to an image, or updates it atomically.
    ImageWrite "image_write": EFFECT;

    // The stage's interface, in the scalar form. All are 32-bit scalars but `front_facing`.
    /// The immediate is a `SystemValue`.
    Builtin "builtin": PURE;
    /// A vertex attribute or a flat varying. The immediate is a `Slot`.
    Input "input": PURE;
    /// A varying at barycentric coordinates i, j: `fma(j, p2 - p0, fma(i, p1 - p0, p0))`.
    Interpolate "interpolate": PURE;
    /// A varying at the vertex of the triangle that a constant names. The immediate is a `Slot`.
    Corner "corner": PURE;
    /// Writes a `Slot`: once, outside all constructs and after all other effects.
    Output "output": EFFECT;
    /// Ends the invocations where the operand is true. For derivatives they go on as helpers, but round a loop only
    /// beside an invocation of their quad that lives.
    Terminate "terminate": EFFECT;
    /// Makes helpers of the invocations where the operand is true: they run on and write nothing.
    Demote "demote": EFFECT;
    IsHelper "is_helper": CONVERGENT;
    /// 64 bits that count time, in the `Scope` that the immediate is.
    Clock "clock": EFFECT;
    /// A geometry shader has stored a vertex. The operands count those before it: in all, and in its strip.
    EmitVertex "emit_vertex": EFFECT;
    EndPrimitive "end_primitive": EFFECT;
    /// The vertices and the primitives of a mesh. A geometry shader ends with one, whose first operand counts its
    /// vertices up to the last that completes a primitive.
    OutputCounts "output_counts": EFFECT;
    /// The mesh workgroups that a task asks for, along each axis.
    LaunchMeshes "launch_meshes": EFFECT;
    /// Runs another part of a ray tracing pipeline, which may write any memory. The immediate is a `ray::Call`.
    CallShader "call_shader": EFFECT;
    /// A node's name, and a ray: how far it goes, its origin, its direction and the reciprocals of that. For a box it
    /// gives the children that the ray enters, nearest first, and then `NONE`. For a triangle it gives the distance's
    /// numerator, a denominator, and the numerators of two weights; a miss is at infinity.
    Intersect "intersect": 0;

    // Across the lanes of a wave.
    DdxCoarse "ddx_coarse": DERIVATIVE;
    DdyCoarse "ddy_coarse": DERIVATIVE;
    DdxFine "ddx_fine": DERIVATIVE;
    DdyFine "ddy_fine": DERIVATIVE;
    /// 64 bits: one for each active lane where the operand is true.
    Ballot "ballot": CONVERGENT;
    /// The operand in the lowest active lane.
    ReadFirst "read_first": CONVERGENT | LANEWISE;
    /// The first operand in the lane that the second names, which all active lanes agree on.
    ReadLane "read_lane": CONVERGENT | LANEWISE;
    /// The first operand in the lane that the second names. An inactive lane's value is undefined.
    Shuffle "shuffle": CONVERGENT | LANEWISE;
    /// Lane n of each quad reads the lane in bits 2n and 2n + 1 of the immediate.
    QuadSwizzle "quad_swizzle": CONVERGENT | LANEWISE;
    /// The immediate is a `Reduction`, which defines the order of the operations.
    Reduce "reduce": CONVERGENT | LANEWISE;

    /// `a * b + c`, of matrices of 16 by 16 that the lanes of a whole wave hold. The immediate is a `Matrices`.
    MatrixMultiply "matrix_multiply": CONVERGENT;

    // Instructions that the vector form carries for the SPIR-V target, which alone reads their immediate.
    Opaque "opaque": PURE;
    OpaqueConvergent "opaque_convergent": CONVERGENT;
    /// May read and write any memory.
    OpaqueEffect "opaque_effect": EFFECT;

    // What the hardware's stages are made of.
    /// What a register holds when the wave starts. The immediate is a `Passed`.
    Argument "argument": PURE | WRAPPED;
    /// A base in the ring space, from the four dwords of a buffer's descriptor.
    Ring "ring": PURE | WRAPPED;
    /// True in as many lanes as the operand says, from the first on.
    FirstLanes "first_lanes": PURE | WRAPPED;
    /// The ones in the two halves of a lane mask that are below each lane's bit, plus the third operand.
    LanesBelow "lanes_below": PURE | WRAPPED;
    /// Sends the message that the immediate names, with the operand.
    Message "message": EFFECT | WRAPPED;
    /// The vertices and the primitives that the wave exports, and the word for each lane's primitive.
    Export "export": EFFECT | WRAPPED;
    /// Ends a part of a ray tracing shader. The operands are what the arguments of the next shader hold.
    HandOn "hand_on": EFFECT | WRAPPED;

    // Modules. `super::module` has the immediates. All that can trap is an effect, and so keeps its order.
    Parameter "parameter": PURE | MODULE;
    /// Ends the call, with its operands as the results. A `break` follows, to make the rest unreachable.
    Return "return": EFFECT | MODULE;
    /// Stops execution if the operand is true.
    Trap "trap": EFFECT | MODULE;
    /// Does nothing, and keeps the loop around it: one that never ends may not be dropped.
    Progress "progress": EFFECT | MODULE;
    /// Calls the function that the immediate names, and gives its first result.
    Call "call": EFFECT | MODULE;
    /// The last operand is the index into a table.
    CallIndirect "call_indirect": EFFECT | MODULE;
    /// These two end the call with another, which gives its results. A `break` follows, as after `return`.
    TailCall "tail_call": EFFECT | MODULE;
    TailCallIndirect "tail_call_indirect": EFFECT | MODULE;
    Service "service": EFFECT | MODULE;
    /// The result that the immediate names, of the call just before.
    Result "result": EFFECT | MODULE;
    /// Whether the call just before, and its `result`s, ended in an exception. Without this, that leaves the function.
    Thrown "thrown": EFFECT | MODULE;
    /// An index, then constants. Gives the constant at that index, or the last. The immediate is the greatest of them.
    /// For each lesser number in turn, a `case` follows, and an `if` on it that holds one `break`.
    Switch "switch": EFFECT | MODULE;
    /// Whether a `switch` gave the immediate.
    Case "case": EFFECT | MODULE;
    /// Address.
    LinearLoad "linear_load": EFFECT | MODULE;
    /// Address, data.
    LinearStore "linear_store": EFFECT | MODULE;
    /// An aligned address, then what its `Update` takes. All of these and all fences happen in one order.
    LinearAtomic "linear_atomic": EFFECT | MODULE;
    Fence "fence": EFFECT | MODULE;
    Get "get": EFFECT | MODULE;
    Set "set": EFFECT | MODULE;
    Simd "simd": PURE | MODULE;
}

impl Op {
    /// Its name in IR text and in rules.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].name
    }

    /// Whether the op has any of `properties`.
    #[inline]
    pub const fn is(self, properties: Properties) -> bool {
        PROPERTIES[self as usize].intersects(properties)
    }

    /// The operand sizes of an arithmetic op.
    #[inline]
    pub(crate) fn operand_sizes(self) -> &'static [Size] {
        TABLE[self as usize].operands
    }

    /// The result size of an arithmetic op.
    #[inline]
    pub(crate) fn result_size(self) -> Size {
        TABLE[self as usize].result
    }

    /// What `T` stands for, given the size of each operand of an arithmetic op.
    #[inline]
    pub(crate) fn shared_size(self, operand_bits: impl Fn(usize) -> u8) -> u8 {
        match self.operand_sizes() {
            [Size::T, ..] => operand_bits(0),
            [Size::Twice] => operand_bits(0) / 2,
            [_, Size::T, ..] => operand_bits(1),
            _ => 32,
        }
    }
}

impl Size {
    /// The size in bits where `T` is `shared`, unless it is free.
    #[inline]
    pub fn resolve(self, shared: u8) -> Option<u8> {
        match self {
            Size::T => Some(shared),
            Size::Twice => Some(shared * 2),
            Size::Bits(bits) => Some(bits),
            Size::Any => None,
        }
    }
}
