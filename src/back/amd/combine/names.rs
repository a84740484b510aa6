//! The name of each combine, which `--disable` and the `rules` table know.

macro_rules! combines {
    ($($(#[$doc:meta])* $name:ident)*) => {
        #[expect(non_camel_case_types, reason = "each is spelled as users write it")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Combine { $($(#[$doc])* $name),* }

        pub const COMBINE_NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

// `docs/amd-combines.md` has an example of each.
combines! {
    // While instructions are selected.
    amd_modifier amd_offset amd_vector amd_undefined amd_inverse_compare amd_lane_pattern amd_lane_mask amd_whole_quads
    amd_uniform_boolean
    // Two instructions as one.
    amd_add3 amd_or3 amd_xor3 amd_and_or amd_lshl_or amd_lshl_add amd_add_lshl amd_xad amd_mad24 amd_mad16 amd_xnor
    amd_and_not amd_or_not amd_min3 amd_max3 amd_med3 amd_minmax amd_carry_in amd_scalar_not amd_scalar_shift_add
    amd_absdiff amd_mad amd_undo_mad amd_mixed_precision amd_mixed_result amd_half_literals amd_packed amd_lds_pair
    amd_scalar_pack amd_repeat
    // One instruction as a part of another's operand or result.
    amd_copy amd_clamp amd_omod amd_canonicalize amd_convert_byte amd_high_half amd_sdwa amd_insert amd_permute amd_dpp
    // Compares, SCC and exec.
    amd_compare_merge amd_bit_test amd_scc amd_exec_and amd_compare_exec amd_exec_restore
    // Once registers are known.
    amd_accumulate amd_short_constant amd_wide_move amd_vcc_branch amd_short_branch amd_loop_test
}

/// Which combines are on, and how often each has fired in this program.
#[derive(Clone, bevy_ecs::component::Component)]
pub struct Combines {
    disabled: u128,
    firings: [u32; COMBINE_NAMES.len()],
}

impl Combines {
    pub fn new(disabled: &[String]) -> Self {
        let is_disabled = |name: &&str| disabled.iter().any(|other| other == name);
        let disabled = COMBINE_NAMES.iter().enumerate().map(|(index, name)| u128::from(is_disabled(name)) << index);
        Combines { disabled: disabled.sum(), firings: [0; _] }
    }

    #[inline]
    pub fn is_on(&self, combine: Combine) -> bool {
        self.disabled >> combine as u32 & 1 == 0
    }

    /// Whether a combine that applies may fire, in which case it is counted.
    #[inline]
    pub fn fire(&mut self, combine: Combine) -> bool {
        self.firings[combine as usize] += u32::from(self.is_on(combine));
        self.is_on(combine)
    }

    pub fn reset(&mut self) {
        self.firings.fill(0);
    }

    pub fn total(&self) -> u32 {
        self.firings.iter().sum()
    }

    /// Each combine that has fired, by its index in `COMBINE_NAMES`, and how often.
    pub fn firings(&self) -> impl Iterator<Item = (usize, u32)> {
        self.firings.into_iter().enumerate().filter(|&(_, count)| count > 0)
    }
}
