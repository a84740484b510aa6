//! The passes and statistics that a user's crate has added.

use bevy_ecs::component::Component;

use super::pass::{Kind, Pass, PassSystem};

#[derive(Clone, Default)]
pub struct Extensions {
    pub(super) passes: Vec<Pass>,
    pub(super) statistics: Vec<Pass>,
}

impl Extensions {
    pub fn add_pass<Marker>(&mut self, name: &'static str, system: impl PassSystem<Marker>) {
        self.passes.push(Pass::new(name, Kind::Plan, system).of_user());
    }

    pub fn add_statistic<Marker>(&mut self, name: &'static str, system: impl PassSystem<Marker>) {
        self.statistics.push(Pass::new(name, Kind::Statistic(self.statistics.len()), system));
    }

    pub fn statistic_names(&self) -> impl Iterator<Item = &'static str> {
        self.statistics.iter().map(|statistic| statistic.name)
    }
}

/// The cache's keys cover this, and the build covers what the systems do.
impl std::fmt::Debug for Extensions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.passes.iter().chain(&self.statistics).map(|pass| (pass.name, pass.function)))
            .finish()
    }
}

/// Where a statistic's system leaves its figure for one function.
#[derive(Default, Component)]
pub struct Statistic(pub(super) Option<u32>);

impl Statistic {
    /// Sets the figure. A module's is the sum of its functions'. A unit for which none is set has a null.
    pub fn set(&mut self, figure: u32) {
        self.0 = Some(figure);
    }
}
