//! Where a build of RADV keeps each fact about a shader.
//!
//! That changes from one Mesa to the next. So the driver is given small shaders whose facts are known, and each is
//! looked for in what it stores.

use super::stored::{Place, Stored};
use crate::back::amd::isa::{Extra, Format, Opcode, Type, export};
use crate::driver::Order;
use crate::front::glsl::{Frontend, Setting, ShaderKind};
use crate::front::{self, Environment};
use crate::ir::{Slot, Stage};
use crate::support::error::{Error, Result};

/// An entry of a table of user SGPRs is the first one and their number. This one stands for none.
const UNUSED: [u8; 2] = [0xff, 0];
pub const SETS: isize = 32;
/// No Mesa has more other entries than this.
const MAX_ENTRIES: isize = 48;
/// Mesa's number for the varying at location 0.
pub const FIRST_GENERIC: isize = 32;

/// The built-in inputs of a fragment shader that may take parameters, in RADV's order, and how GLSL reads each.
const BUILT_IN_INPUTS: [(u8, &str); 5] = [
    (Slot::LAYER, "gl_Layer"),
    (Slot::VIEWPORT, "gl_ViewportIndex"),
    (Slot::PRIMITIVE_ID, "gl_PrimitiveID"),
    (Slot::POINT_COORD, "gl_PointCoord.x"),
    (Slot::DISTANCES, "gl_ClipDistance[0]"),
];

pub struct Fields {
    /// Entries of the table of user SGPRs. That of set 0 is the first.
    pub sets: Place,
    /// How many entries follow those of the sets.
    pub other_entries: isize,
    pub set_table: Place,
    pub push_constants: Place,
    pub inline_push_constants: Place,
    pub workgroup_counts: Place,
    pub vertex_buffers: Place,
    /// The base vertex, then the draw index and the base instance if they are used.
    pub draw: Place,
    pub view_index: Place,
    /// A bit for each dword of the push constants that has an SGPR.
    pub inline_mask: Place,
    pub is_passthrough: Place,
    /// The hardware registers `SPI_PS_INPUT_ENA` and `PGM_RSRC2`, and the float mode.
    pub input_enable: Place,
    pub resources: Place,
    pub float_mode: Place,
    /// For each of Mesa's varyings, the parameter that a vertex shader exports it to.
    pub parameters: Place,
    /// A bit for each location that a fragment shader reads, and four for each that it writes.
    pub inputs: Place,
    pub colors: Place,
    pub compacts_colors: bool,
    /// Whether a fragment shader sets its priority, which tells gfx1150's code from gfx1100's.
    pub sets_priority: bool,
    /// Whether the face is told by the sign of a float, and not by an integer's being zero.
    pub has_float_face: bool,
    /// The built-in inputs whose parameters come before those with locations, and those that come after.
    pub inputs_before: Vec<u8>,
    pub inputs_after: Vec<u8>,
}

struct Prober<'a> {
    glslang: Frontend,
    compile: &'a mut dyn FnMut(&Order) -> Result<Stored>,
}

impl Prober<'_> {
    fn compile(&mut self, kind: ShaderKind, declarations: &str, body: &str) -> Result<Stored> {
        let file = front::Place { path: "probe".into(), name: "probe".into() };
        let setting =
            Setting { file, include_folders: Vec::new(), defines: Vec::new(), environment: Environment::VULKAN_1_2 };
        let text =
            format!("#version 460\n#extension GL_EXT_multiview : enable\n{declarations}\nvoid main() {{ {body} }}\n");
        let (_, shader) = self.glslang.compile_file(&setting, kind, &text).remove(0);
        let stage = match kind {
            ShaderKind::Vertex => Stage::Vertex,
            ShaderKind::Fragment => Stage::Fragment,
            _ => Stage::Compute,
        };
        (self.compile)(&Order::new(shader?.words, "main", stage))
    }

    /// One that stores a value to set 5.
    fn compute(&mut self, declarations: &str, value: &str) -> Result<Stored> {
        let output = "layout(set = 5, binding = 0) buffer Output { uint result; };";
        self.compile(ShaderKind::Compute, &format!("{output}\n{declarations}"), &format!("result = {value};"))
    }

    fn vertex(&mut self, declarations: &str, value: &str) -> Result<Stored> {
        self.compile(ShaderKind::Vertex, declarations, &format!("gl_Position = vec4({value});"))
    }

    fn fragment(&mut self, declarations: &str, value: &str) -> Result<Stored> {
        let output = "layout(location = 0) out vec4 color;";
        self.compile(ShaderKind::Fragment, &format!("{output}\n{declarations}"), &format!("color = vec4({value});"))
    }

    /// Whether a built-in input's parameter comes before that of a varying, if it has one.
    fn comes_first(&mut self, built_in: &str) -> Result<Option<bool>> {
        let declarations = "layout(location = 0) flat in vec2 varying_;\nin float gl_ClipDistance[1];";
        let code = self.fragment(declarations, &format!("varying_.y, {built_in}, 0, 0"))?.instructions()?;
        Ok(code.iter().find_map(|instruction| match instruction.extra {
            Extra::Attribute { index, channel: 0 } => Some(index == 0),
            _ => None,
        }))
    }
}

fn known(what: &str, place: Option<Place>) -> Result<Place> {
    place.ok_or_else(|| Error::unsupported(format!("{what} cannot be found")))
}

fn find_word(stored: &Stored, word: u32) -> Option<Place> {
    stored.find(|place| stored.word(place) == word)
}

impl Fields {
    pub fn find(compile: &mut dyn FnMut(&Order) -> Result<Stored>) -> Result<Self> {
        let mut probe = Prober { glslang: Frontend::new(true), compile };
        let plain = probe.compute("", "1")?;
        let entry = |table: Place, index: isize| table.plus(2 * index);
        // Set 5 follows the two SGPRs of the scratch base.
        let has_only_set =
            |table| (0..SETS).all(|set| plain.read(entry(table, set)) == if set == 5 { [2, 1] } else { UNUSED });
        let sets = known("the table of user SGPRs", plain.find(has_only_set))?;
        let others = || (SETS..SETS + MAX_ENTRIES).map(|index| entry(sets, index));
        let grown = |what: &str, before: &Stored, after: &Stored| {
            known(what, others().find(|&entry| after.read::<2>(entry)[1] > before.read::<2>(entry)[1]))
        };
        // The table ends with a bit for each set, and two flags follow it.
        let end = known("the end of that table", others().find(|&place| plain.word(place) == 1 << 5))?;

        let pushed = "layout(push_constant) uniform Push { uint pushed[32]; };";
        let inline = probe.compute(pushed, "pushed[1] + pushed[18] * pushed[29]")?;
        let many_sets =
            (6..26).map(|set| format!("layout(set = {set}, binding = 0) buffer B{set} {{ uint in{set}; }};\n"));
        let sum = Vec::from_iter((6..26).map(|set| format!("in{set}"))).join(" + ");
        let ids = probe.compute("", "gl_WorkGroupID.x + gl_WorkGroupID.z")?;
        let vertex = probe.vertex("", "gl_VertexIndex")?;
        let outputs = "layout(location = 1) out float one;\nlayout(location = 3) out float three;";
        let varyings = probe.compile(ShaderKind::Vertex, outputs, "one = gl_VertexIndex; three = sqrt(one);")?;
        let has_two =
            |place| matches!(varyings.read(place), [0xff, first @ 0..=1, 0xff, second, 0xff] if second == first + 1);
        let inputs = [3, 7, 20].map(|at| format!("layout(location = {at}) in float in{at};\n")).concat();
        let inputs = probe.fragment(&inputs, "in3, in7, in20, gl_FrontFacing ? gl_FragCoord.z : 0")?;
        // The hardware gives the centre's barycentrics, z and the face. The driver may ask for the inputs above those.
        let is_input_enable = |place| inputs.word(place) & !0xe000 == 1 << 1 | 1 << 10 | 1 << 12;
        let input_enable = known("SPI_PS_INPUT_ENA", inputs.find(is_input_enable))?;
        // It has three user SGPRs, and gives the workgroup's x and z.
        let is_resources = |&place: &Place| ids.word(place) & 0x7ff == 3 << 1 | 1 << 7 | 1 << 9;
        let outputs = "layout(location = 2) out vec4 two;\nlayout(location = 5) out vec4 five;";
        let colors = probe.compile(ShaderKind::Fragment, outputs, "two = gl_FragCoord; five = gl_FragCoord.wzyx;")?;
        let is_first_target = |it: &crate::back::amd::isa::Instruction| {
            it.opcode.format() == Format::Exp && it.immediate == export::COLOR
        };
        let face = probe.fragment("", "gl_FrontFacing ? 3 : 5")?.instructions()?;

        let mut fields = Self {
            sets,
            other_entries: others().take_while(|&entry| entry != end).count() as isize,
            set_table: grown("the table of sets", &plain, &probe.compute(&String::from_iter(many_sets), &sum)?)?,
            push_constants: grown("the push constants", &plain, &probe.compute(pushed, "pushed[result]")?)?,
            inline_push_constants: grown("the inline push constants", &plain, &inline)?,
            workgroup_counts: grown("the workgroup counts", &plain, &probe.compute("", "gl_NumWorkGroups.y")?)?,
            vertex_buffers: grown(
                "the vertex buffers",
                &vertex,
                &probe.vertex("layout(location = 0) in float x;", "x")?,
            )?,
            draw: grown("the base vertex", &vertex, &probe.vertex("", "gl_VertexIndex + gl_DrawID")?)?,
            view_index: grown("the view index", &vertex, &probe.vertex("", "gl_VertexIndex + gl_ViewIndex")?)?,
            inline_mask: known("the mask of inline push constants", find_word(&inline, 1 << 1 | 1 << 18 | 1 << 29))?,
            is_passthrough: end.plus(5),
            input_enable,
            resources: known("PGM_RSRC2", (1..12).map(|word| input_enable.plus(4 * word)).find(is_resources))?,
            float_mode: known(
                "the float mode",
                (1..12).map(|word| input_enable.plus(4 * word)).find(|&it| plain.word(it) == 0xc0),
            )?,
            parameters: known("the parameters", varyings.find(has_two))?.plus(-FIRST_GENERIC),
            inputs: known("the mask of inputs", find_word(&inputs, 1 << 3 | 1 << 7 | 1 << 20))?,
            colors: known("the mask of colours", find_word(&colors, 15 << 8 | 15 << 20))?,
            compacts_colors: colors.instructions()?.iter().any(is_first_target),
            sets_priority: face.iter().any(|it| it.opcode == Opcode::s_setprio),
            has_float_face: face
                .iter()
                .any(|it| it.opcode.results() == [Type::Mask] && it.opcode.sources()[0] == Type::F32),
            inputs_before: Vec::new(),
            inputs_after: Vec::new(),
        };
        for (location, built_in) in BUILT_IN_INPUTS {
            match probe.comes_first(built_in)? {
                Some(true) => fields.inputs_before.push(location),
                Some(false) => fields.inputs_after.push(location),
                None => {}
            }
        }
        Ok(fields)
    }
}
