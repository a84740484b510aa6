//! Multiplies out the variants of one `[[shader]]`.

use std::collections::BTreeMap;

use anyhow::Result;
use toml::{Spanned, Value};

use super::Manifest;
use super::syntax::{Axis, Defines, Document, Settings, Shader};
use crate::corpus::recipe::{Command, Recipe, parse_stage};
use crate::front::{SourceOptions, glsl};

/// Before any are skipped. The largest real shaders have a few thousand.
const MAX_VARIANTS: usize = 1 << 16;
/// The same for all shaders of a manifest together.
const MAX_TOTAL: usize = 1 << 20;

/// One way along an axis: what `skip` calls it, its part of the variant's name, and what it sets.
struct Choice {
    key: String,
    name: String,
    settings: Settings,
}

/// A value as `skip` and a variant's name spell it.
fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn choices(axis: &Spanned<String>, values: &Axis) -> Vec<Choice> {
    let of_value = |value: &Value| {
        let name = match value {
            Value::Boolean(true) => axis.get_ref().clone(),
            Value::Boolean(false) => String::new(),
            _ => format!("{axis}={}", spelled(value)),
        };
        let settings = Settings { defines: [(axis.clone(), value.clone())].into(), ..Settings::default() };
        Choice { key: spelled(value), name, settings }
    };
    match values {
        Axis::Values(values) => values.iter().map(of_value).collect(),
        Axis::Named(named) => {
            named.iter().cloned().map(|(name, settings)| Choice { key: name.clone(), name, settings }).collect()
        }
    }
}

fn count(shader: &Shader) -> usize {
    let length = |axis: &Axis| match axis {
        Axis::Values(values) => values.len(),
        Axis::Named(named) => named.len(),
    };
    shader.variants.iter().chain(shader.matrix.values()).map(length).fold(1, usize::saturating_mul)
}

/// Refuses too many variants before any is made.
pub fn check_counts(manifest: &Manifest, document: &Document) -> Result<()> {
    let mut total = 0;
    for shader in &document.shader {
        let count = count(shader);
        let span = shader.files.span();
        if count > MAX_VARIANTS {
            return Err(manifest.error(span, format!("the matrix has more than {MAX_VARIANTS} variants")));
        }
        total += count;
        if total > MAX_TOTAL {
            return Err(manifest.error(span, format!("the manifest has more than {MAX_TOTAL} variants")));
        }
    }
    Ok(())
}

pub fn expand(manifest: &Manifest, document: &Document, shader: &Shader, is_trusted: bool) -> Result<Vec<Recipe>> {
    let span = shader.files.span();
    let variant = Spanned::new(0..0, "variant".to_owned());
    let mut axes = Vec::from_iter(shader.variants.iter().map(|axis| (&variant, axis)).chain(&shader.matrix));
    axes.sort_by_key(|(name, _)| name.span().start);
    let axes = Vec::from_iter(axes.into_iter().map(|(name, axis)| (name.get_ref(), choices(name, axis))));
    // Each exclusion as the index of a choice on some axes.
    let find = |(axis, value): (&Spanned<String>, &Value)| {
        let index = axes.iter().position(|(name, _)| *name == axis.get_ref());
        let choice = index.and_then(|index| axes[index].1.iter().position(|choice| choice.key == spelled(value)));
        index.zip(choice).ok_or_else(|| manifest.error(axis.span(), format!("the matrix has no `{axis} = {value}`")))
    };
    let skipped: Vec<Vec<_>> = shader.skip.iter().map(|skip| skip.iter().map(find).collect()).collect::<Result<_>>()?;

    let Shader { stage, entry, defines, specialize, .. } = shader;
    let own = Settings {
        stage: stage.clone(),
        entry: entry.clone(),
        defines: defines.clone(),
        specialize: specialize.clone(),
    };
    let command = match &shader.command {
        Some(command) if command.get_ref().is_empty() => {
            return Err(manifest.error(command.span(), "the command is empty"));
        }
        command => command.as_ref().map(|arguments| Command {
            arguments: arguments.get_ref().clone(),
            manifest: manifest.path.clone(),
            is_trusted,
        }),
    };
    let include_paths =
        Vec::from_iter(shader.include_paths.iter().chain(&document.include_paths).map(|path| manifest.root.join(path)));
    let mut recipes = Vec::new();
    for mut number in 0..count(shader) {
        let mut digit = |base: usize| {
            let digit = number % base;
            number /= base;
            digit
        };
        let indices = Vec::from_iter(axes.iter().map(|(_, choices)| digit(choices.len())));
        if skipped.iter().any(|skip| skip.iter().all(|&(axis, choice)| indices[axis] == choice)) {
            continue;
        }
        let chosen = Vec::from_iter(axes.iter().zip(indices).map(|((_, choices), index)| &choices[index]));
        let layers = || [&own].into_iter().chain(chosen.iter().map(|choice| &choice.settings));
        let names = [&shader.name].into_iter().chain(chosen.iter().map(|choice| &choice.name));
        let stage = layers().filter_map(|layer| layer.stage.as_ref()).next_back();
        recipes.push(Recipe {
            variant: Vec::from_iter(names.filter(|name| !name.is_empty()).map(String::as_str)).join("-"),
            stage: stage
                .map(|it| parse_stage(it.get_ref()).map_err(|error| manifest.error(it.span(), error)))
                .transpose()?,
            entry: layers().filter_map(|layer| layer.entry.clone()).next_back(),
            is_listed: true,
            source: SourceOptions {
                include_paths: include_paths.clone(),
                defines: macros(manifest, [&document.defines].into_iter().chain(layers().map(|layer| &layer.defines)))?,
                hlsl_compiler: shader.hlsl_compiler.or(document.hlsl_compiler),
                both_ways: shader.both_ways.or(document.both_ways).unwrap_or(false),
                ..SourceOptions::default()
            },
            specialization: Vec::from_iter(BTreeMap::from_iter(layers().flat_map(|layer| layer.specialize.clone()))),
            command: command.clone(),
        });
    }
    if recipes.is_empty() { Err(manifest.error(span, "it has no variant left")) } else { Ok(recipes) }
}

/// Each macro as `NAME=VALUE`. A later table's value holds.
fn macros<'a>(manifest: &Manifest, tables: impl Iterator<Item = &'a Defines>) -> Result<Vec<String>> {
    let defined = BTreeMap::from_iter(tables.flatten().map(|(name, value)| (name.get_ref(), (name.span(), value))));
    let spell = |(name, (span, value))| {
        let text = match value {
            &Value::Boolean(is_defined) => is_defined.then(|| "1".to_owned())?,
            Value::String(_) | Value::Integer(_) | Value::Float(_) => spelled(value),
            _ => return Some(Err(manifest.error(span, "a macro's value is a string, a number, true or false"))),
        };
        Some(glsl::parse_define(&format!("{name}={text}")).map_err(|error| manifest.error(span, error)))
    };
    defined.into_iter().filter_map(spell).collect()
}
