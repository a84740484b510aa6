//! From the modules of one input to its units, with what `--link` lets each know about the others.

use std::sync::Arc;

use super::reuse::Reuse;
use crate::back::Target;
use crate::corpus::discover::Input;
use crate::corpus::module::Module;
use crate::corpus::units::{Unit, UnitCompiler, units};
use crate::front::fossilize::Pipeline;
use crate::ir::{Formats, Function, Stage};
use crate::opt::link::{Linkage, constant_outputs, live_inputs};
use crate::pipeline::{Options, Program};
use crate::support::error::Error;

pub struct Linker {
    /// With `--link`, a compiler that stops after the optimizer.
    analyzer: Option<UnitCompiler>,
    pub reuse: Option<Arc<Reuse>>,
    /// Keeps stages apart, for an input whose analysis is known to crash.
    pub is_paused: bool,
}

impl Linker {
    pub fn new(options: &Options) -> Self {
        // What holds with exact floats and any wave size holds for every target and float mode.
        let analysis = || Options { analysis_only: true, snapshots: true, exact_float: true, ..options.clone() };
        Self { analyzer: options.link.then(|| UnitCompiler::new(Arc::new(analysis()))), reuse: None, is_paused: false }
    }

    /// Those of an input's units that are wanted.
    pub fn units<'a>(&mut self, input: &'a Input, modules: &'a [Module]) -> Vec<Unit<'a>> {
        let mut all = self.all_units(input, modules);
        let recipe = &input.recipe;
        let has = Vec::from_iter(all.extract_if(.., |unit| !unit.fits(recipe.stage, recipe.entry.as_deref())));
        if let Some(other) = has.first().filter(|_| all.is_empty() && recipe.is_listed) {
            let error =
                Error::invalid(format!("it has no such entry point; it has the {} `{}`", other.stage, other.entry));
            all.push(Unit::failed(
                &recipe.variant,
                recipe.entry.as_deref().unwrap_or_default(),
                recipe.stage.map_or("", Stage::name),
                error,
            ));
        }
        all
    }

    pub fn all_units<'a>(&mut self, input: &'a Input, modules: &'a [Module]) -> Vec<Unit<'a>> {
        let mut all: Vec<Unit> = modules.iter().flat_map(units).collect();
        for unit in all.iter_mut().filter(|unit| unit.variant.is_empty()) {
            unit.variant = &input.recipe.variant;
        }
        self.link(input, &mut all);
        all
    }

    pub fn link(&mut self, input: &Input, units: &mut [Unit]) {
        let Some(analyzer) = &mut self.analyzer else { return };
        let mut linkage = match input.pipeline.as_deref().map_or(Ok(Formats::default()), Pipeline::formats) {
            Ok(formats) => Linkage { formats, ..Linkage::default() },
            Err(error) => {
                let fail = |unit: &mut Unit| *unit = Unit::failed(unit.variant, &unit.entry, unit.stage, error.clone());
                return units.iter_mut().for_each(fail);
            }
        };
        let mut graphics = Vec::from_iter(units.iter_mut().filter(|unit| unit.stage != Stage::Compute.name()));
        graphics.sort_by_key(|unit| unit.stage != Stage::Vertex.name());
        let flipped = Vec::from_iter(graphics.extract_if(.., |unit| unit.is_flipped));
        let alone = Arc::new(Linkage { formats: linkage.formats.clone(), ..Linkage::default() });
        flipped.into_iter().for_each(|unit| unit.linkage = Some(alone.clone()));
        // Stages meet only if they are one vertex and one fragment shader, and both compile.
        if let [vertex, fragment] = &mut graphics[..]
            && [vertex.stage, fragment.stage] == [Stage::Vertex.name(), Stage::Fragment.name()]
            && !self.is_paused
        {
            let entry = self.reuse.as_ref().map(|reuse| (reuse, reuse.link_key(input, [vertex, fragment], &linkage)));
            if entry.and_then(|(reuse, key)| reuse.load_linkage(key, &mut linkage)).is_none()
                && analyze(analyzer, vertex, fragment, &mut linkage).is_some()
            {
                entry.and_then(|(reuse, key)| reuse.store_linkage(key, &linkage));
            }
        }
        let linkage = Arc::new(linkage);
        graphics.into_iter().for_each(|unit| unit.linkage = Some(linkage.clone()));
    }
}

/// Fills in what the stages know about each other, up to the first that does not compile.
fn analyze<'a>(
    analyzer: &mut UnitCompiler,
    vertex: &mut Unit<'a>,
    fragment: &mut Unit<'a>,
    linkage: &mut Linkage,
) -> Option<()> {
    let mut optimized = |unit: &mut Unit, linkage: &Linkage| -> Option<Box<Function>> {
        unit.linkage = Some(Arc::new(linkage.clone()));
        let mut compiled = analyzer.compile(unit, Target::GFX1030).0;
        match compiled.snapshots.pop().filter(|_| compiled.result.is_ok())?.program {
            Program::Ir(_, function) => Some(function),
            Program::Machine(_) => None,
        }
    };
    linkage.constants = constant_outputs(&*optimized(vertex, linkage)?);
    linkage.read = Some(live_inputs(&*optimized(fragment, linkage)?));
    Some(())
}
