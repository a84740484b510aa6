//! What the encoder's files import from the rest of Shadermill.

pub mod abi {
    pub type Physical = u8;

    pub const AX: Physical = 0;
    pub const SP: Physical = 4;
    pub const BP: Physical = 5;
    pub const XMM: Physical = 16;
    pub const NO_REGISTER: Physical = 255;
}

pub mod component {
    pub use std::fmt::Debug as Component;
}

pub mod ir {
    pub mod module {
        pub type Trap = u8;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cpu {
    #[default]
    Sse41,
    Avx2,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    pub cpu: Cpu,
}

impl Machine {
    pub fn is_64(self) -> bool {
        true
    }

    pub fn context(self) -> abi::Physical {
        14
    }

    pub fn field(self, field: u8) -> i32 {
        8 * i32::from(field)
    }
}
