//! The lines of a `[test]` section.

use super::assembly::Topology;
use super::draw::{Draw, State, VertexSource};
use super::resources::{BufferName, Setting};
use super::surface::{Color, Format, PixelProbe};
use super::value::{
    BufferProbe, COMPARISONS, Layout, Packing, Patch, Tolerance, parse_count, parse_float, parse_type, parse_values,
};
use super::{Dialect, parse_size};
use crate::front::glsl::reflect::{Scalar, Shape};
use crate::support::error::{Error, Result, require};

/// The first words of commands for what the runner lacks. Any other unknown word is taken for a mistake.
const LACKING: &str = "active atomic blit block calllist clip deletelist disable enable endlist fb fbo frustum hint \
    image light newlist parameter patch polygon program provoking resident shade subuniform texcoord texparameter \
    texture verify vertex viewport xfb";

pub enum Command {
    Clear(Color),
    Draw(Draw),
    Compute([u32; 3]),
    /// From here on, clears and probes go to the texture of this unit.
    Attach(u32),
    Write(BufferName, Patch),
    Set(Setting),
    ProbePixels(PixelProbe),
    ProbeBuffer(BufferName, BufferProbe),
}

/// Holds the settings that only say how to read later lines.
pub struct Parser {
    pub expects_link_error: bool,
    dialect: Dialect,
    size: [u32; 2],
    clear_color: Color,
    tolerance: Tolerance,
    push: Packing,
    uniform: Packing,
    storage: Packing,
    block_element: u32,
    patch_vertices: u32,
    state: State,
}

fn floats<const N: usize>(words: &[&str]) -> Result<[f32; N]> {
    let numbers: Vec<f32> = words.iter().map(|word| parse_float(word)).collect::<Result<_>>()?;
    numbers.try_into().map_err(|_| Error::invalid(format!("expected {N} numbers, and found {}", words.len())))
}

/// `[set:]binding[.element]`
fn parse_buffer(kind: &str, text: &str) -> Result<BufferName> {
    let (set, rest) = text.split_once(':').unwrap_or(("0", text));
    let (binding, element) = rest.split_once('.').unwrap_or((rest, "0"));
    let place = [parse_count(set)?, parse_count(binding)?, parse_count(element)?];
    Ok(if kind == "ubo" { BufferName::Uniform(place) } else { BufferName::Storage(place) })
}

fn parse_patch(packing: Packing, type_name: &str, offset: &str, values: &[&str]) -> Result<Patch> {
    let shape = parse_type(type_name)?;
    Ok(Patch { layout: Layout::packed(shape, parse_count(offset)?, packing), scalars: parse_values(values, shape)? })
}

fn lacking(words: &[&str]) -> Error {
    Error::unsupported(format!("it needs the command `{}`", words.join(" ")))
}

/// Takes `word` off the front, if it is there.
fn take(words: &mut &[&str], word: &str) -> bool {
    words.first() == Some(&word) && words.split_off_first().is_some()
}

impl Parser {
    pub fn new(dialect: Dialect, size: [u32; 2]) -> Self {
        Self {
            expects_link_error: false,
            dialect,
            size,
            clear_color: [0.0; 4],
            tolerance: Tolerance { amounts: [0.01; 4], is_percent: false },
            push: Packing::default(),
            uniform: Packing { std140: true, row_major: false },
            storage: Packing::default(),
            block_element: 0,
            patch_vertices: 3,
            state: State::new(dialect),
        }
    }

    pub fn parse(&mut self, line: &str) -> Result<Option<Command>> {
        let is_separator = |it: char| it.is_whitespace() || matches!(it, '(' | ')' | ',' | ';');
        let words: Vec<&str> = line.split(is_separator).filter(|word| !word.is_empty()).collect();
        if self.configure(&words)? { Ok(None) } else { self.command(&words).map(Some) }
    }

    fn packing(&mut self, kind: &str) -> &mut Packing {
        match kind {
            "ubo" => &mut self.uniform,
            "ssbo" => &mut self.storage,
            _ => &mut self.push,
        }
    }

    /// Tells whether the line was one that makes no command.
    fn configure(&mut self, words: &[&str]) -> Result<bool> {
        match *words {
            ["clear", "color", ref color @ ..] => self.clear_color = floats(color)?,
            ["tolerance", ref amounts @ ..] => {
                let is_percent = amounts.iter().any(|amount| amount.ends_with('%'));
                let amounts = amounts.iter().map(|amount| amount.trim_end_matches('%')).filter(|it| !it.is_empty());
                let amounts = match amounts.map(parse_float).collect::<Result<Vec<f64>>>()?[..] {
                    [amount] => [amount; 4],
                    [red, green, blue, alpha] => [red, green, blue, alpha],
                    _ => return Err(Error::invalid("a tolerance is one number or four")),
                };
                self.tolerance = Tolerance { amounts, is_percent };
            }
            [kind @ ("push" | "uniform" | "ubo" | "ssbo"), "layout", ref names @ ..] => {
                let mut packing = Packing { std140: kind == "ubo", row_major: false };
                for &name in names {
                    match name {
                        "std140" | "std430" => packing.std140 = name == "std140",
                        "row_major" | "column_major" => packing.row_major = name == "row_major",
                        _ => return Err(Error::invalid(format!("`{name}` is not a layout"))),
                    }
                }
                *self.packing(kind) = packing;
            }
            ["ubo", "array", "index", element] => self.block_element = parse_count(element)?,
            ["patch", "parameter", "vertices", count] | ["patchControlPoints", count] => {
                self.patch_vertices = parse_count(count)?;
                require((1..=32).contains(&self.patch_vertices), "a patch has from 1 to 32 vertices")?;
            }
            ["patch", "parameter", "default", "level", "outer", ref levels @ ..] => {
                self.state.levels.0 = floats(levels)?
            }
            ["patch", "parameter", "default", "level", "inner", ref levels @ ..] => {
                self.state.levels.1 = floats(levels)?
            }
            [verb @ ("enable" | "disable"), "GL_PROGRAM_POINT_SIZE"] => self.state.has_point_size = verb == "enable",
            [verb @ ("enable" | "disable"), name] if let Some(plane @ 0..8) = clip_plane(name) => {
                self.state.clip_planes = self.state.clip_planes & !(1 << plane) | u8::from(verb == "enable") << plane;
            }
            ["link", "error"] => self.expects_link_error = true,
            // Every command runs to its end before the next, and nothing can turn a depth or stencil test on.
            ["link", "success"] | ["memory", "barrier", _] | ["clear", "depth" | "stencil", _] => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn command(&mut self, words: &[&str]) -> Result<Command> {
        Ok(match *words {
            ["clear"] => Command::Clear(self.clear_color),
            ["compute", "group", ..] => return Err(lacking(&["compute group size"])),
            ["compute", x, y, z] => Command::Compute([parse_count(x)?, parse_count(y)?, parse_count(z)?]),
            ["draw", ref rest @ ..] => Command::Draw(parse_draw(rest, self.patch_vertices, self.state)?),
            ["uniform", "ubo", buffer, type_name, offset, ref values @ ..] => {
                Command::Write(parse_buffer("ubo", buffer)?, parse_patch(self.uniform, type_name, offset, values)?)
            }
            ["uniform", "handle", ..] => return Err(lacking(&words[..2])),
            ["uniform", type_name, name, _, ..] if self.dialect == Dialect::Piglit => {
                let shape = parse_type(type_name)?;
                // piglit reads one value: numbers beyond it are ignored, and missing ones are zeros.
                let mut values = words[3..].to_vec();
                values.resize((shape.rows * shape.columns) as usize, "0");
                // It also cuts an integer down to size.
                let wide = if shape.scalar == Scalar::Float { shape } else { Shape { bits: 64, ..shape } };
                let name = name.to_owned();
                let scalars = parse_values(&values, wide)?;
                Command::Set(Setting::Uniform { name, block_element: self.block_element, shape, scalars })
            }
            ["push" | "uniform", type_name, offset, ref values @ ..] => {
                Command::Write(BufferName::Push, parse_patch(self.push, type_name, offset, values)?)
            }
            [kind @ ("ubo" | "ssbo"), buffer, "subdata", type_name, offset, ref values @ ..] => Command::Write(
                parse_buffer(kind, buffer)?,
                parse_patch(*self.packing(kind), type_name, offset, values)?,
            ),
            [kind @ ("ubo" | "ssbo"), buffer, size] => {
                let layout = Layout::packed(parse_type("uint8_t")?, parse_count(size)?, Packing::default());
                Command::Write(parse_buffer(kind, buffer)?, Patch { layout, scalars: Vec::new() })
            }
            ["probe", "ssbo", type_name, buffer, offset, comparison, ref values @ ..] => {
                let known = COMPARISONS.into_iter().find(|known| *known == comparison);
                let comparison = known.ok_or_else(|| Error::invalid(format!("`{comparison}` is not a comparison")))?;
                let expected = parse_patch(self.storage, type_name, offset, values)?;
                let probe = BufferProbe { expected, comparison, tolerance: self.tolerance };
                Command::ProbeBuffer(parse_buffer("ssbo", buffer)?, probe)
            }
            ["probe", "atomic" | "depth" | "xfb" | "warn", ..] => return Err(lacking(&words[..2])),
            ["probe", ref rest @ ..] => Command::ProbePixels(self.pixel_probe(rest, false)?),
            ["relative", "probe", ref rest @ ..] => Command::ProbePixels(self.pixel_probe(rest, true)?),
            ["ortho"] => Command::Set(Setting::Projection([0.0, self.size[0] as f32, 0.0, self.size[1] as f32])),
            ["ortho", ref sides @ ..] => Command::Set(Setting::Projection(floats(sides)?)),
            ["color", ref color @ ..] => Command::Set(Setting::Color(floats(color)?)),
            ["texture", "rgbw", unit, width, height, ref format @ ..] if !unit.contains('D') => {
                let format = format.first().map_or(Ok(Format::Unorm8), |name| Format::named(name))?;
                Command::Set(Setting::Texture(parse_count(unit)?, parse_size(width, height)?, format))
            }
            ["image", "texture", unit, format] => {
                Command::Set(Setting::Image(parse_count(unit)?, Format::named(format)?))
            }
            ["fb", "tex", "2d", unit] => Command::Attach(parse_count(unit)?),
            [_, "entrypoint", _] => return Err(lacking(&["entrypoint"])),
            // VkRunner sets the pipeline's state by the names of Vulkan's fields, such as `depthTestEnable`.
            [first, _, ..] if first == "topology" || first.contains(char::is_uppercase) => {
                return Err(lacking(&[first]));
            }
            [first, ..] if LACKING.split_whitespace().any(|word| word == first) => return Err(lacking(&[first])),
            _ => return Err(Error::invalid(format!("cannot make sense of the command `{}`", words.join(" ")))),
        })
    }

    fn pixel_probe(&self, mut words: &[&str], mut is_relative: bool) -> Result<PixelProbe> {
        let is_all = take(&mut words, "all");
        let is_rectangle = take(&mut words, "rect");
        let (channels, numbers) = match *words {
            ["rgb" | "rgba", "int" | "uint", ..] => return Err(lacking(&["probe rgba int"])),
            [channels @ ("rgb" | "rgba"), ref numbers @ ..] => (channels.len(), numbers),
            _ => return Err(Error::invalid("a probe is of `rgb`, `rgba` or `ssbo`")),
        };
        let numbers: Vec<f32> = numbers.iter().map(|number| parse_float(number)).collect::<Result<_>>()?;
        is_relative |= is_all;
        let (corner, extent, color) = match numbers[..] {
            _ if is_all => ([0.0; 2], Some([1.0; 2]), &numbers[..]),
            [x, y, width, height, ref color @ ..] if is_rectangle => ([x, y], Some([width, height]), color),
            [x, y, ref color @ ..] if !is_rectangle => ([x, y], None, color),
            _ => return Err(Error::invalid("the probe lacks its place")),
        };
        // piglit's own tests give `rgb` four numbers.
        let expected = color.get(..channels).filter(|_| color.len() <= 4).map(<[f32]>::to_vec);
        let expected =
            expected.ok_or_else(|| Error::invalid(format!("the probe's colour takes {channels} numbers")))?;
        Ok(PixelProbe { corner, extent, is_relative, expected, tolerance: self.tolerance })
    }
}

fn clip_plane(name: &str) -> Option<u8> {
    name.strip_prefix("GL_CLIP_PLANE").or(name.strip_prefix("GL_CLIP_DISTANCE"))?.parse().ok()
}

fn parse_topology(name: &str, patch_vertices: u32) -> Result<Topology> {
    use crate::ir::Shape::*;
    Ok(match name.trim_start_matches("GL_").replace("_WITH_", "_").as_str() {
        "POINTS" | "POINT_LIST" => Topology::List(Points),
        "LINES" | "LINE_LIST" => Topology::List(Lines),
        "LINE_STRIP" => Topology::Strip(Lines),
        "TRIANGLES" | "TRIANGLE_LIST" => Topology::List(Triangles),
        "TRIANGLE_STRIP" => Topology::Strip(Triangles),
        "TRIANGLE_FAN" => Topology::Fan,
        "LINES_ADJACENCY" | "LINE_LIST_ADJACENCY" => Topology::List(LinesWithAdjacency),
        "LINE_STRIP_ADJACENCY" => Topology::Strip(LinesWithAdjacency),
        "TRIANGLES_ADJACENCY" | "TRIANGLE_LIST_ADJACENCY" => Topology::List(TrianglesWithAdjacency),
        "TRIANGLE_STRIP_ADJACENCY" => Topology::Strip(TrianglesWithAdjacency),
        "PATCHES" | "PATCH_LIST" => Topology::Patches(patch_vertices),
        _ => return Err(Error::unsupported(format!("it draws {name}"))),
    })
}

fn parse_draw(mut words: &[&str], patch_vertices: u32, state: State) -> Result<Draw> {
    let is_instanced = take(&mut words, "instanced");
    if take(&mut words, "rect") {
        let in_pixels = take(&mut words, "ortho");
        let topology =
            if take(&mut words, "patch") { Topology::Patches(4) } else { Topology::Strip(crate::ir::Shape::Triangles) };
        let is_textured = take(&mut words, "tex");
        let instances = if is_instanced { parse_count(words.split_off_first().unwrap_or(&""))? } else { 1 };
        let (place, texture) = words.split_at(if is_textured { words.len() / 2 } else { words.len() });
        let texture = is_textured.then(|| floats(texture)).transpose()?;
        let source = VertexSource::Rectangle { place: floats(place)?, in_pixels, texture };
        return Ok(Draw { source, topology, first: 0, count: 4, instances, state });
    }
    let is_arrays = take(&mut words, "arrays");
    let is_indexed = take(&mut words, "indexed");
    let is_instanced = take(&mut words, "instanced");
    let is_indexed = is_indexed || take(&mut words, "indexed");
    let (topology, first, count, instances) = match *words {
        [topology, first, count] if is_arrays && !is_instanced => (topology, first, count, "1"),
        [topology, first, count, instances] if is_arrays && is_instanced => (topology, first, count, instances),
        ["elements", ..] => return Err(lacking(&["draw elements"])),
        _ => return Err(Error::invalid("expected `draw rect X Y WIDTH HEIGHT` or `draw arrays TOPOLOGY FIRST COUNT`")),
    };
    let topology = parse_topology(topology, patch_vertices)?;
    let first = parse_count(first)?;
    let count = parse_count(count)?;
    let instances = parse_count(instances)?;
    Ok(Draw {
        source: if is_indexed { VertexSource::Indexed } else { VertexSource::Arrays },
        topology,
        first,
        count,
        instances,
        state,
    })
}
