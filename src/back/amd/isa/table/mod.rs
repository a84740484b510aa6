//! The opcode table.
//!
//! Rows are grouped under their format and signature, `(results = sources)`. A row has the opcode's number on each
//! generation (`__` where it is missing; the last one holds for the generations after it), then optionally:
//!
//! - `is TRAIT | TRAIT`
//! - `swap OPCODE`, which gives the same result with the first two sources exchanged
//! - `when OUTCOMES` for a comparison, or `does OPERATION` for an atomic
//! - `, FIRST..LAST "mnemonic"` for generations that have another name for it. That of gfx1100 lasts, until another comes
//!
//! Each file is a macro that appends its rows and calls the next, so that all of them make one enum.

mod buffer;
mod compare;
mod flat;
mod image;
mod lds;
mod scalar;
mod scalar_float;
mod vector;

use {
    buffer::buffer, compare::compare, flat::flat, image::image, lds::lds, scalar::scalar, scalar_float::scalar_float,
    vector::vector,
};

use super::Generation::{self, *};
use super::opcode::{Atomic, Format, Info, MISSING as __, Signature, Traits, Type::*};

const fn for_each_generation(given: &[u16]) -> [u16; Generation::COUNT] {
    let mut numbers = [given[given.len() - 1]; Generation::COUNT];
    numbers.split_at_mut(given.len()).0.copy_from_slice(given);
    numbers
}

macro_rules! signature {
    (($($result:ident)* = $($source:ident)*)) => { Signature::new(&[$($result),*], &[$($source),*]) };
}

/// The first of its arguments: an optional part of a row, then its default.
macro_rules! first {
    ($first:expr $(, $default:expr)?) => {
        $first
    };
}

macro_rules! define {
    ([] $($format:ident $signature:tt {$(
        $name:ident [$($number:tt)*] $(is $($trait:ident)|+)? $(swap $twin:ident)? $(when $outcomes:literal)?
        $(does $atomic:ident)? $(, $from:ident $(.. $to:ident)? $mnemonic:literal)*;
    )*})*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Opcode { $($($name,)*)* }

        impl Opcode {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];
        }

        pub(super) static TABLE: [Info; Opcode::ALL.len()] = [$($(Info {
            name: stringify!($name),
            format: Format::$format,
            signature: signature!($signature),
            numbers: for_each_generation(&[$($number),*]),
            traits: Traits::from_bits_retain(0 $($(| Traits::$trait.bits())+)?),
            twin: first!($(Some(Opcode::$twin),)? None),
            outcomes: first!($($outcomes,)? 0),
            atomic: first!($(Some(Atomic::$atomic),)? None),
            mnemonics: &[$(($from, first!($($to,)? $from), $mnemonic)),*],
        },)*)*];
    };
}

scalar! { [compare vector scalar_float lds buffer flat image define] }
