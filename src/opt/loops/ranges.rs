//! Notes in each loop's phis the values that they can take, for the rules and the back ends.

use super::Loops;
use crate::ir::Immediates;
use crate::support::Functions;

/// This is the one change that is made in place: no value moves, so nothing that is known of the function goes stale.
pub fn ranges(functions: Functions<(&Loops, &mut Immediates)>) {
    for (loops, immediates) in functions {
        for &(phi, range) in &loops.ranges {
            immediates.set_range(phi, range);
        }
    }
}
