//! The ways in which selection makes one instruction of several, as the `rules` table and `--disable` name them.

macro_rules! fusions {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Fusion { $($(#[$doc])* $variant),* }

        pub const FUSION_NAMES: &[&str] = &[$($name),*];
    };
}

fusions! {
    /// `add eax, [m]`
    Load "x86_fold_load",
    /// `add [m], eax`
    Update "x86_read_modify_write",
    /// `cmp; jcc`
    Branch "x86_compare_and_branch",
    /// `cmp; cmov`
    Select "x86_compare_and_select",
    /// `cmp; jcc; cmp; jcc`
    Logic "x86_logic_and_branch",
    /// `test eax, 4`
    Test "x86_test_bits",
    /// `lea eax, [a + b * 4 + 8]`
    Sum "x86_sum_as_lea",
    /// `[memory + a + 8]` and `[memory + a * 4]`, where the address is known not to wrap.
    Offset "x86_address_offset",
    Scale "x86_address_scale",
    /// The same for an `or` of bits that are known to be apart.
    OrAsAdd "x86_or_as_add",
    /// `lea eax, [a + a * 8]`
    Multiply "x86_multiply_by_lea",
    /// No bounds check, for an address in a known range and for one that has been checked before.
    InRange "x86_check_in_range",
    Checked "x86_check_repeated",
}

/// Which fusions may be used, and how often each was.
#[derive(Clone, Copy, Default, bevy_ecs::component::Component)]
pub struct Fusions {
    disabled: u32,
    pub counts: [u32; FUSION_NAMES.len()],
}

impl Fusions {
    pub fn new(is_disabled: impl Fn(&str) -> bool) -> Self {
        let disabled = FUSION_NAMES.iter().rev().fold(0, |mask, name| mask << 1 | u32::from(is_disabled(name)));
        Self { disabled, ..Self::default() }
    }

    #[inline]
    pub fn allow(&self, fusion: Fusion) -> bool {
        self.disabled >> fusion as u32 & 1 == 0
    }

    /// Counts a use, if it is allowed.
    #[inline]
    pub fn take(&mut self, fusion: Fusion) -> bool {
        self.counts[fusion as usize] += u32::from(self.allow(fusion));
        self.allow(fusion)
    }
}
