//! Phis, as temps that each edge copies to.
//!
//! The copies of an edge may be made early, by lanes that will not take it: those never read them.

use super::boolean::{AND, OR};
use super::{Args, Selector};
use crate::back::amd::combine::Combine;
use crate::back::amd::mir::{Arg, Inst, Kind};
use crate::ir::{Op, Value};

impl Selector<'_> {
    fn live_phis(&self, marker: Value) -> smallvec::SmallVec<[Value; 16]> {
        self.function.phis(marker).filter(|&phi| self.liveness.is_live(phi)).collect()
    }

    /// Whether a phi is a lane mask that each edge adds its own lanes to.
    fn accumulates(&self, phi: Value) -> bool {
        let construct = self.liveness.parent(phi);
        self.function.ty(phi).bits == 1
            && self.divergence.is_divergent(construct)
            && phi > self.function.closing(construct)
    }

    pub(super) fn make_phis(&mut self, marker: Value) {
        for phi in self.live_phis(marker) {
            if self.function.ty(phi).bits != 1 {
                let run = self.program.group(self.bank(phi), self.width(phi) as u8);
                run.temps().for_each(|temp| self.program.temps[temp.index()].is_phi = true);
                self.define_run(phi, run);
                continue;
            }
            let mask = self.new_mask();
            self.define(phi, &[mask]);
            if self.accumulates(phi) {
                self.push(Inst::copy(mask, Arg::ZERO));
            }
        }
    }

    /// Gives the phis after `marker` their values on one edge, which `lanes` take.
    pub(super) fn edge(&mut self, marker: Value, edge: u32, lanes: Arg) {
        let phis = self.live_phis(marker);
        let own_temps = phis
            .first()
            .zip(phis.last())
            .map(|(&first, &last)| (self.get(first), self.dword(last, self.width(last) - 1)));
        let is_own = |source: Arg| matches!((own_temps, source), (Some((Arg::Temp(first, _), Arg::Temp(last, _))), Arg::Temp(temp, _)) if (first.index()..=last.index()).contains(&temp.index()));
        let mut results = Args::new();
        let mut sources = Args::new();
        for phi in phis {
            let operand = self.function.operand(phi, edge as usize);
            if self.accumulates(phi) {
                let mask = self.get(phi);
                let value = self.get(operand);
                if value != Arg::ZERO {
                    let set = if value == Arg::ONES { lanes } else { self.mask_op(AND, &[value, lanes]) };
                    self.set_mask(mask, OR, &[mask, set]);
                }
                continue;
            }
            for index in 0..self.width(phi) {
                let result = self.dword(phi, index);
                let mut source = self.dword(operand, index);
                // The phis of a loop may feed each other, and all are read before any is written.
                if let (Arg::Temp(temp, length), true) = (source, source != result && is_own(source)) {
                    let old = std::mem::replace(&mut source, self.program.group(temp.bank(), length));
                    self.push(Inst::copy(source, old));
                }
                results.push(result);
                let is_undefined = self.function.op(operand) == Op::Undef && result.is_vector();
                sources.push(if is_undefined && self.program.combines.fire(Combine::amd_undefined) {
                    Arg::None
                } else {
                    source
                });
            }
        }
        for (&result, source) in results.iter().zip(sources).filter(|(result, source)| *result != source) {
            self.push(if source == Arg::None {
                Inst::pseudo(Kind::Define, result, source)
            } else {
                Inst::copy(result, source)
            });
        }
        self.keep_phis(marker);
    }

    pub(super) fn keep_phis(&mut self, marker: Value) {
        self.for_each_phi_temp(marker, |temp| Inst::pseudo(Kind::Keep, Arg::None, temp));
    }

    pub(super) fn define_phis(&mut self, marker: Value) {
        self.for_each_phi_temp(marker, |temp| Inst::pseudo(Kind::Define, temp, Arg::None));
    }

    fn for_each_phi_temp(&mut self, marker: Value, make: impl Fn(Arg) -> Inst) {
        for phi in self.live_phis(marker) {
            for index in 0..if self.accumulates(phi) { 0 } else { self.width(phi) } {
                self.push(make(self.dword(phi, index)));
            }
        }
    }
}
