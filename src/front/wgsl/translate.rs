//! The calls to naga.

use std::error::Error as _;

use naga::back::{PipelineConstants, pipeline_constants::process_overrides, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{ScalarKind, ShaderStage};

use super::{Failure, Request, Translation};
use crate::front::source_text;
use crate::front::spirv::{Constant, MAX_ENTRY_POINTS, OpenConstant};
use crate::ir::{Stage, float};
use crate::support::error::{Error, Result};

const ENTRY_POINTS_PER_PART: usize = 64;

impl Request {
    pub(super) fn translate(&self) -> Result<Translation> {
        let mut module = self.parse()?;
        let info = self.validate(&module)?;
        let constants = self.constants(&module)?;
        let overrides = module.overrides.iter().map(|(_, declared)| open_constant(&module, declared)).collect();
        let error = match process_overrides(&module, &info, None, &constants) {
            Ok((resolved, info)) => {
                let modules = self.write_in_parts(&resolved, &info)?;
                return Ok(Translation { modules, failures: Vec::new(), overrides });
            }
            Err(error) => error,
        };

        // An override needs a value only in the entry points that use it.
        let mut failures = Vec::new();
        for entry in &module.entry_points {
            if let Err(error) = process_overrides(&module, &info, Some((entry.stage, &entry.name)), &constants) {
                let stage = Stage::ALL.iter().position(|&it| it == stage(entry.stage)).expect("all are listed");
                failures.push(Failure { entry: entry.name.clone(), stage, error: self.unresolved(&error) });
            }
        }
        if failures.is_empty() {
            return Err(self.unresolved(&error));
        }
        module.entry_points.retain(|entry| failures.iter().all(|failure| failure.entry != entry.name));
        if module.entry_points.is_empty() {
            return Ok(Translation { modules: Vec::new(), failures, overrides });
        }
        let info = self.validate(&module)?;
        let (resolved, info) =
            process_overrides(&module, &info, None, &constants).map_err(|error| self.unresolved(&error))?;
        Ok(Translation { modules: self.write_in_parts(&resolved, &info)?, failures, overrides })
    }

    fn invalid(&self, place: Option<naga::SourceLocation>, message: String) -> Error {
        match place {
            Some(place) => Error::invalid(message).at(format!("{}:{}", self.file, place.line_number)),
            None => Error::invalid(message).at(&self.file),
        }
    }

    fn unresolved(&self, error: &impl std::fmt::Display) -> Error {
        self.invalid(None, format!("{error}; --specialize, or `specialize` in a shadermill.toml, gives values"))
    }

    fn parse(&self) -> Result<naga::Module> {
        naga::front::wgsl::parse_str(&self.text).map_err(|error| {
            let place = error.location(&self.text);
            let rest = place.and_then(|place| self.text.get(place.offset as usize..));
            let advice = "WGSL has no directives with `#`; a `command` in a shadermill.toml can run your preprocessor";
            match error.message() {
                _ if rest.is_some_and(|rest| rest.starts_with('#')) => self.invalid(place, advice.to_owned()),
                // The second is what naga says when its parser has recursed too deep.
                "brace nesting limit reached" | "internal WGSL front end error" => {
                    Error::limit("it nests too deep for naga").at(&self.file)
                }
                message => self.invalid(place, message.to_owned()),
            }
        })
    }

    fn validate(&self, module: &naga::Module) -> Result<ModuleInfo> {
        Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module).map_err(|error| {
            let causes = std::iter::successors(error.source(), |&cause| cause.source());
            let message = causes.fold(error.to_string(), |all, cause| format!("{all}: {cause}"));
            self.invalid(error.location(&self.text), message)
        })
    }

    /// The values that were given, under the keys by which naga knows the overrides.
    fn constants(&self, module: &naga::Module) -> Result<PipelineConstants> {
        let mut constants = PipelineConstants::default();
        for (_, declared) in module.overrides.iter() {
            let Some(key) = declared.id.map(|id| id.to_string()).or(declared.name.clone()) else { continue };
            let is_meant = |name: &String| *name == key || Some(name) == declared.name.as_ref();
            let Some((_, text)) = self.values.iter().find(|(name, _)| is_meant(name)) else { continue };
            let scalar = module.types[declared.ty].inner.scalar();
            let value = scalar.zip(Constant::parse(text)).and_then(|(scalar, value)| number(scalar, value));
            let unfit = || self.invalid(None, format!("the override {key} cannot be {text}"));
            constants.insert(key.clone(), value.ok_or_else(unfit)?);
        }
        Ok(constants)
    }

    /// Each unit reads its whole module, so one with very many entry points is halved until they are few.
    fn write_in_parts(&self, module: &naga::Module, info: &ModuleInfo) -> Result<Vec<Vec<u32>>> {
        let count = module.entry_points.len();
        if !self.may_split || count <= ENTRY_POINTS_PER_PART || count > MAX_ENTRY_POINTS {
            return Ok(vec![self.write(module, info)?]);
        }
        let mut parts = Vec::new();
        for dropped in [count / 2..count, 0..count / 2] {
            let mut half = module.clone();
            half.entry_points.drain(dropped);
            naga::compact::compact(&mut half, naga::compact::KeepUnused::No);
            parts.append(&mut self.write_in_parts(&half, &self.validate(&half)?)?);
        }
        Ok(parts)
    }

    fn write(&self, module: &naga::Module, info: &ModuleInfo) -> Result<Vec<u32>> {
        // WGSL promises that an index out of range reaches no other variable, and Vulkan does not.
        let policy = if self.checks_indices { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
        let language = spv::SourceLanguage::WGSL;
        let options = spv::Options {
            lang_version: (1, self.version),
            flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
            debug_info: Some(spv::DebugInfo { source_code: &self.text, file_name: &self.file, language }),
            bounds_check_policies: BoundsCheckPolicies {
                index: policy,
                buffer: policy,
                image_load: policy,
                binding_array: policy,
            },
            ..spv::Options::default()
        };
        let words = spv::write_vec(module, info, &options, None)
            .map_err(|error| Error::unsupported(format!("naga: {error}")).at(&self.file))?;
        Ok(source_text::without_text(&words))
    }
}

fn open_constant(module: &naga::Module, declared: &naga::Override) -> OpenConstant {
    use naga::{Expression, Literal};
    let default = match declared.init.map(|init| &module.global_expressions[init]) {
        Some(Expression::Literal(Literal::Bool(value))) => value.to_string(),
        Some(Expression::Literal(Literal::I32(value))) => value.to_string(),
        Some(Expression::Literal(Literal::U32(value))) => value.to_string(),
        Some(Expression::Literal(Literal::F32(value))) => format!("{value:?}"),
        _ => "?".to_owned(),
    };
    OpenConstant { id: declared.id.map(u32::from), name: declared.name.clone(), default }
}

/// The value as naga takes it, if it is of the override's type. naga would cut 0.5 to an integer without a word.
fn number(scalar: naga::Scalar, value: Constant) -> Option<f64> {
    match (scalar.kind, value) {
        (ScalarKind::Float, Constant::Bits(bits)) => Some(float::decode(bits, 8 * scalar.width)),
        (ScalarKind::Sint, Constant::Bits(bits)) => u32::try_from(bits).ok().map(|bits| bits.cast_signed().into()),
        (ScalarKind::Sint | ScalarKind::Uint | ScalarKind::Bool, Constant::Float(_)) => None,
        _ => Some(value.number()),
    }
}

fn stage(stage: ShaderStage) -> Stage {
    match stage {
        ShaderStage::Vertex => Stage::Vertex,
        ShaderStage::Task => Stage::Task,
        ShaderStage::Mesh => Stage::Mesh,
        ShaderStage::Fragment => Stage::Fragment,
        ShaderStage::Compute => Stage::Compute,
        ShaderStage::RayGeneration => Stage::RayGeneration,
        ShaderStage::Miss => Stage::Miss,
        ShaderStage::AnyHit => Stage::AnyHit,
        ShaderStage::ClosestHit => Stage::ClosestHit,
    }
}
