//! Structures that fit an instruction's 64-bit immediate, and their text.

use std::fmt::Write;

use super::Value;

/// A member of a packed structure.
pub trait Field: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
    fn print(self) -> String;
    fn parse(text: &str) -> Option<Self>;
}

/// A structure kept in an immediate. Its text lists the members that are not zero: `space=shared offset=4`.
pub trait Packed: Copy {
    fn pack(self) -> u64;
    fn unpack(bits: u64) -> Self;
    fn print(self, out: &mut String);
    /// Sets one member from its text, or fails if there is no such member or value.
    fn set(&mut self, name: &str, text: &str) -> Option<()>;
}

pub(super) fn print_field(name: &str, field: impl Field, out: &mut String) {
    if field.to_bits() != 0 {
        let _ = write!(out, " {name}={}", field.print());
    }
}

macro_rules! plain_fields {
    ($($ty:ty: |$bits:ident| $from:expr),*) => {$(
        impl Field for $ty {
            #[inline]
            fn to_bits(self) -> u64 {
                self.into()
            }
            #[inline]
            fn from_bits($bits: u64) -> Self {
                $from
            }
            fn print(self) -> String {
                self.to_string()
            }
            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}

plain_fields!(bool: |bits| bits != 0, u8: |bits| bits as u8, u16: |bits| bits as u16, u32: |bits| bits as u32);

impl Field for Value {
    #[inline]
    fn to_bits(self) -> u64 {
        self.0.into()
    }
    #[inline]
    fn from_bits(bits: u64) -> Self {
        Value(bits as u32)
    }
    fn print(self) -> String {
        self.0.to_string()
    }
    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Value)
    }
}

/// Declares an enum that can be a member of a packed structure. Its first variant is the default.
macro_rules! named {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name { $($(#[$doc])* $variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl $crate::ir::Field for $name {
            #[inline]
            fn to_bits(self) -> u64 {
                self as u64
            }
            #[inline]
            fn from_bits(bits: u64) -> Self {
                Self::ALL.get(bits as usize).copied().unwrap_or_default()
            }
            fn print(self) -> String {
                self.name().to_owned()
            }
            fn parse(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.name() == text)
            }
        }
    };
}

/// Declares a packed structure: each member with its width in bits.
macro_rules! packed {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty = $width:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name { $($(#[$doc])* pub $field: $ty),* }

        const _: () = assert!(u64::BITS.checked_sub(0 $(+ $width)*).is_some());

        impl Default for $name {
            fn default() -> Self {
                $crate::ir::Packed::unpack(0)
            }
        }

        impl $crate::ir::Packed for $name {
            #[inline]
            fn pack(self) -> u64 {
                let fields = [$(($crate::ir::Field::to_bits(self.$field), $width)),*];
                debug_assert!(fields.iter().all(|(bits, width)| bits >> width == 0), "{self:?} does not fit");
                fields.iter().rev().fold(0, |packed, (bits, width)| packed << width | bits)
            }

            #[inline]
            fn unpack(mut bits: u64) -> Self {
                let mut take = |width: u32| {
                    let field = bits & ((1 << width) - 1);
                    bits >>= width;
                    field
                };
                Self { $($field: $crate::ir::Field::from_bits(take($width))),* }
            }

            fn print(self, out: &mut String) {
                $($crate::ir::packed::print_field(stringify!($field), self.$field, out);)*
            }

            fn set(&mut self, name: &str, text: &str) -> Option<()> {
                match name {
                    $(stringify!($field) => {
                        self.$field = <$ty as $crate::ir::Field>::parse(text)
                            .filter(|&field| $crate::ir::Field::to_bits(field) >> $width == 0)?
                    })*
                    _ => return None,
                }
                Some(())
            }
        }
    };
}

pub(super) use {named, packed};
