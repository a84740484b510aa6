//! Runs the `.shader_test` scripts of VkRunner and piglit.
//!
//! [`Plan::read`] turns a script's sections into commands before any shader is compiled, so a script that needs what
//! the runner lacks costs next to nothing. [`Plan::run`] then plays driver and fixed-function hardware around the
//! engines of [`super::launch`]. An `unsupported` error means that the script is skipped, and any other that it failed.

mod assembly;
mod command;
mod draw;
mod raster;
mod resources;
mod surface;
mod tessellator;
mod value;
mod vertices;

use super::launch::{Engine, Work};
use crate::front::glsl::Reflection;
use crate::front::shader_test::{Content, Script};
use crate::ir::{self, Access, Builtin, Code, Op, Properties, Shader, Space, SystemValue};
use crate::support::error::{Error, Result, Status};
use command::{Command, Parser};
use draw::Pipeline;
use resources::Resources;
use surface::{Format, PixelProbe, Surface};
use value::parse_count;
use vertices::VertexData;

/// What a failure says if an engine could not finish, as opposed to a probe that does not hold.
pub const SHADER_STOPPED: &str = "shader stopped";

const DEFAULT_SIZE: [u32; 2] = [250, 250];
const MAX_SIZE: u32 = 4096;

/// Whose conventions a script follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// OpenGL's. Such a script requires a version of GLSL.
    Piglit,
    VkRunner,
}

/// One compiled shader of a script.
pub struct Stage<'a> {
    pub engine: Box<dyn Engine + 'a>,
    pub reflection: Reflection,
    /// The IR as the front end made it.
    pub shader: &'a Shader,
    pub function: &'a Code,
}

impl Stage<'_> {
    fn writes_memory(&self) -> bool {
        self.function.values().any(|value| match self.function.op(value) {
            Op::Store | Op::Atomic => self.function.fields::<Access>(value).space != Space::Private,
            op => op == Op::ImageWrite,
        })
    }

    /// Whether two fragments with the same varyings can be told apart.
    fn knows_its_place(&self) -> bool {
        self.function.values().any(|value| match self.function.op(value) {
            Op::Builtin => {
                matches!(self.function.fields::<SystemValue>(value).name, Builtin::FragCoord | Builtin::SubgroupLane)
            }
            op => op.is(Properties::CONVERGENT),
        })
    }
}

/// All that a script says but its shaders.
pub struct Plan<'a> {
    pub dialect: Dialect,
    size: [u32; 2],
    format: Format,
    vertices: VertexData<'a>,
    /// The script says that its shaders must be refused.
    pub expects_link_error: bool,
    /// Each with its line.
    commands: Vec<(u32, Command)>,
}

/// Says where a script went wrong. The reason for a skip stays bare, so that equal ones can be counted.
fn at_line(line: u32) -> impl Fn(Error) -> Error {
    move |error| if error.status == Status::Unsupported { error } else { error.at(format!("line {line}")) }
}

impl<'a> Plan<'a> {
    pub fn read(script: &Script<'a>) -> Result<Self> {
        let is_opengl = |(_, line): (u32, &str)| line.split([' ', '>']).next() == Some("GL");
        let is_piglit = script.required_glsl().is_some() || script.lines(Content::Require).any(is_opengl);
        let dialect = if is_piglit { Dialect::Piglit } else { Dialect::VkRunner };
        let size = DEFAULT_SIZE;
        let format = Format::Unorm8;
        let vertices = VertexData::default();
        let mut plan = Plan { dialect, size, format, vertices, expects_link_error: false, commands: Vec::new() };
        for (line, text) in script.lines(Content::Require) {
            plan.require(text).map_err(at_line(line))?;
        }
        let mut parser = Parser::new(dialect, plan.size);
        let mut lines = script.lines(Content::Test);
        while let Some((line, first)) = lines.next() {
            let mut text = first.to_owned();
            while let Some(start) = text.strip_suffix('\\') {
                text = format!("{start} {}", lines.next().map_or("", |(_, next)| next));
            }
            plan.commands.extend(parser.parse(&text).map_err(at_line(line))?.map(|command| (line, command)));
        }
        plan.expects_link_error = parser.expects_link_error;
        plan.vertices = VertexData::read(script)?;
        Ok(plan)
    }

    /// Versions, features and extensions are taken for granted: the compiler names what it lacks if a shader uses it.
    fn require(&mut self, text: &str) -> Result<()> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["SIZE" | "fbsize", width, height] => self.size = parse_size(width, height)?,
            ["framebuffer", name] => self.format = Format::named(name)?,
            ["SPIRV", "ONLY"] => return Err(Error::unsupported("it is for OpenGL's flavour of SPIR-V")),
            ["GL_ARB_shading_language_include"] => {
                return Err(Error::unsupported("it includes OpenGL's named strings"));
            }
            [name] if name.starts_with('!') => return Err(Error::unsupported("it requires an extension's absence")),
            _ => {}
        }
        Ok(())
    }

    pub fn draws(&self) -> bool {
        self.commands.iter().any(|(_, command)| matches!(command, Command::Draw(_)))
    }

    fn pixel_probes(&self) -> impl Iterator<Item = &PixelProbe> {
        self.commands.iter().filter_map(|(_, it)| if let Command::ProbePixels(probe) = it { Some(probe) } else { None })
    }

    /// Stops at the first probe that fails. Gives the number of probes, which is never 0.
    pub fn run(&self, stages: &[Stage]) -> Result<usize> {
        let find = |kind| stages.iter().find(|stage| stage.shader.stage == kind);
        if let Some(stage) = stages.iter().map(|it| it.shader.stage).find(|&stage| stage >= ir::Stage::Task) {
            return Err(Error::unsupported(format!("no command runs its {} shader", stage.name().replace('_', " "))));
        }
        let mut resources = Resources::new(self.dialect, stages)?;
        // VkRunner makes each buffer large enough for all that the script ever puts in it.
        for (line, command) in self.commands.iter().filter(|_| self.dialect == Dialect::VkRunner) {
            if let Command::Write(buffer, patch) = command {
                resources.grow(*buffer, patch.end()).map_err(at_line(*line))?;
            }
        }
        let mut window = Surface::new(self.size, self.format);
        let pipeline = Pipeline {
            dialect: self.dialect,
            vertex: find(ir::Stage::Vertex),
            between: assembly::Between {
                control: find(ir::Stage::TessellationControl),
                evaluation: find(ir::Stage::TessellationEvaluation),
                geometry: find(ir::Stage::Geometry),
                dialect: self.dialect,
            },
            fragment: find(ir::Stage::Fragment),
            data: &self.vertices,
            probed: raster::Region::of(self.size, self.pixel_probes().filter_map(|it| it.area(self.size).ok())),
        };
        // The texture unit that stands in for the window.
        let mut attached = None;
        let mut probes = 0;
        for (line, command) in &self.commands {
            probes += usize::from(matches!(command, Command::ProbePixels(_) | Command::ProbeBuffer(..)));
            let mut obey = || {
                match (command, attached) {
                    (Command::Attach(unit), _) => attached = Some(*unit),
                    (Command::Clear(color), None) => window.clear(*color),
                    (Command::Clear(color), Some(unit)) => resources.texture(unit)?.clear(*color),
                    (Command::ProbePixels(probe), None) => probe.check(&window)?,
                    (Command::ProbePixels(probe), Some(unit)) => probe.check(resources.texture(unit)?)?,
                    (Command::Draw(draw), None) => pipeline.draw(draw, &mut resources, &mut window)?,
                    (Command::Draw(_), Some(_)) => return Err(Error::unsupported("it draws into a texture")),
                    (Command::Compute(groups), _) => {
                        let missing = || Error::invalid("the script has no compute shader");
                        resources.launch(find(ir::Stage::Compute).ok_or_else(missing)?, Work::Dispatch(*groups))?;
                    }
                    (Command::ProbeBuffer(buffer, probe), _) => probe.check(resources.buffer(*buffer)?)?,
                    (Command::Write(buffer, patch), _) => patch.apply(resources.grow(*buffer, patch.end())?),
                    (Command::Set(setting), _) => resources.set(setting)?,
                }
                Ok(())
            };
            obey().map_err(at_line(*line))?;
        }
        if probes == 0 { Err(Error::unsupported("it has no probe")) } else { Ok(probes) }
    }
}

fn parse_size(width: &str, height: &str) -> Result<[u32; 2]> {
    let size = [parse_count(width)?, parse_count(height)?];
    if size.iter().all(|side| (1..=MAX_SIZE).contains(side)) {
        Ok(size)
    } else {
        Err(Error::limit(format!("each side must have from 1 to {MAX_SIZE} pixels")))
    }
}
