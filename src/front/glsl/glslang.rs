//! The calls into glslang's C interface.
//!
//! The `glslang` crate's wrappers always parse what they have preprocessed, and cannot emit line information. We
//! rewrite the text between the two steps, so we call the interface ourselves. Errors are glslang's log.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use glslang_sys as sys;
use sys::{glslang_messages_t as Messages, glslang_shader_options_t as ShaderOptions};

use super::ShaderKind;
use crate::front::Environment;
use crate::support::error::Error;

/// Finds a header, given its name, the name of the file that asks, and whether it stood in quotes.
/// The answer is the header's full name and its text.
pub type Includer<'a> = &'a mut dyn FnMut(&str, &str, bool) -> Option<(String, String)>;

const VULKAN_RULES: Messages = Messages(Messages::SPV_RULES.0 | Messages::VULKAN_RULES.0);

/// A header that includes itself would otherwise overflow the stack.
const INCLUDE_DEPTH_LIMIT: usize = 200;
/// Headers that each include the next twice would never end.
const INCLUDE_LIMIT: usize = 10_000;

/// What glslang's callback gets: the caller's function, and how many headers it has given.
struct Includes<'a, 'b>(&'a mut Includer<'b>, usize);

static LIMITS: glslang::limits::ResourceLimits = glslang::limits::DEFAULT_LIMITS;

pub fn version() -> String {
    let mut version = sys::glslang_version_t { major: 0, minor: 0, patch: 0, flavor: ptr::null() };
    // SAFETY: the call fills in the structure and keeps no pointer to it.
    unsafe { sys::glslang_get_version(&mut version) };
    format!("{}.{}.{}", version.major, version.minor, version.patch)
}

/// What glslang only warns of, while it makes an empty shader.
pub const NO_ENTRY_POINT: &str = "Entry point not found";

/// The calls for one stage.
pub struct Glslang {
    kind: ShaderKind,
    vulkan: sys::glslang_target_client_version_t,
    spirv: sys::glslang_target_language_version_t,
    /// The logs of the calls that have succeeded, which hold the warnings.
    pub log: String,
}

impl Glslang {
    pub fn new(kind: ShaderKind, environment: Environment) -> Result<Self, Error> {
        use sys::{glslang_target_client_version_t as Client, glslang_target_language_version_t as Language};
        let vulkan = match environment.vulkan()? {
            0 => Client::Vulkan1_0,
            1 => Client::Vulkan1_1,
            2 => Client::Vulkan1_2,
            3 => Client::Vulkan1_3,
            _ => Client::Vulkan1_4,
        };
        let spirv = match environment.spirv {
            0 => Language::SPIRV1_0,
            1 => Language::SPIRV1_1,
            2 => Language::SPIRV1_2,
            3 => Language::SPIRV1_3,
            4 => Language::SPIRV1_4,
            5 => Language::SPIRV1_5,
            _ => Language::SPIRV1_6,
        };
        Ok(Self { kind, vulkan, spirv, log: String::new() })
    }

    /// Expands macros and includes, as for the stage `kind`. `preamble` is read first, and may define names that start
    /// with `GL_`.
    pub fn preprocess(
        &mut self,
        kind: ShaderKind,
        for_vulkan: bool,
        preamble: &str,
        text: &str,
        mut includer: Includer,
    ) -> Result<String, String> {
        let mut shader = Shader::new(self, sys::glslang_source_t::GLSL, kind, for_vulkan, text);
        let preprocessed = shader.preprocess(&c_string(preamble), &mut includer)?;
        self.log += &shader.log();
        Ok(preprocessed)
    }

    /// Compiles preprocessed texts of one stage and links them into one module.
    pub fn compile<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> Result<Vec<u32>, String> {
        // Relaxed rules gather loose uniforms into a block. The other two let locations and bindings be left out.
        let options = ShaderOptions::VULKAN_RULES_RELAXED.0
            | ShaderOptions::AUTO_MAP_BINDINGS.0
            | ShaderOptions::AUTO_MAP_LOCATIONS.0;
        let shader = |text| Shader::new(self, sys::glslang_source_t::GLSL, self.kind, true, text);
        let shaders: Vec<Shader> = texts.map(shader).collect();
        for shader in &shaders {
            // SAFETY: the handle is live, and the text lives as long.
            unsafe {
                sys::glslang_shader_set_options(shader.handle, options);
                sys::glslang_shader_set_preprocessed_code(shader.handle, shader.text.as_ptr());
            }
        }
        self.link(&shaders)
    }

    pub fn preprocess_hlsl(
        &mut self,
        entry: &str,
        preamble: &str,
        text: &str,
        mut includer: Includer,
    ) -> Result<Hlsl, String> {
        let entry = c_string(entry);
        let preamble = c_string(preamble);
        let mut shader = Shader::new(self, sys::glslang_source_t::HLSL, self.kind, true, text);
        shader.input.messages.0 |= Messages::READ_HLSL.0 | Messages::HLSL_OFFSETS.0 | Messages::DEBUG_INFO.0;
        // SAFETY: the handle is live, and glslang copies the name.
        unsafe {
            sys::glslang_shader_set_options(
                shader.handle,
                ShaderOptions::AUTO_MAP_BINDINGS.0 | ShaderOptions::AUTO_MAP_LOCATIONS.0,
            );
            sys::glslang_shader_set_entry_point(shader.handle, entry.as_ptr());
        }
        let text = shader.preprocess(&preamble, &mut includer)?;
        Ok(Hlsl { shader, _preamble: preamble, text })
    }

    /// `text` takes the place of what was preprocessed.
    pub fn compile_hlsl(&mut self, hlsl: Hlsl, text: &str) -> Result<Vec<u32>, String> {
        hlsl.replace_text(text);
        self.link(std::slice::from_ref(&hlsl.shader))
    }

    /// Parses preprocessed shaders, and makes one module of them.
    fn link(&mut self, shaders: &[Shader]) -> Result<Vec<u32>, String> {
        // SAFETY: all handles are live, and the program is deleted before its shaders. The SPIR-V options are flags and
        // optional pointers, for which zero is valid.
        unsafe {
            let program = Program(sys::glslang_program_create());
            for shader in shaders {
                if sys::glslang_shader_parse(shader.handle, &*shader.input) == 0 {
                    return Err(shader.log());
                }
                self.log += &shader.log();
                sys::glslang_program_add_shader(program.0, shader.handle);
            }
            let is_linked = sys::glslang_program_link(program.0, VULKAN_RULES.0) != 0;
            let log = owned(sys::glslang_program_get_info_log(program.0));
            if !is_linked || log.contains(NO_ENTRY_POINT) {
                return Err(log);
            }
            self.log += &log;
            let mut options =
                sys::glslang_spv_options_t { generate_debug_info: true, disable_optimizer: true, ..std::mem::zeroed() };
            sys::glslang_program_SPIRV_generate_with_options(program.0, stage(self.kind), &mut options);
            // "Missing functionality" means that glslang left something out of the module.
            let log = owned(sys::glslang_program_SPIRV_get_messages(program.0));
            if let Some(line) = log.lines().find(|line| line.starts_with("Missing") || line.starts_with("error")) {
                return Err(format!("ERROR: not supported by glslang: {line}"));
            }
            let mut words = vec![0; sys::glslang_program_SPIRV_get_size(program.0)];
            sys::glslang_program_SPIRV_get(program.0, words.as_mut_ptr());
            match super::overflow::find(&words) {
                Some(cause) => Err(format!("ERROR: {cause}")),
                None => Ok(words),
            }
        }
    }
}

/// A source that has been preprocessed.
pub struct Hlsl {
    shader: Shader,
    /// glslang reads it again when it parses.
    _preamble: CString,
    pub text: String,
}

impl Hlsl {
    fn replace_text(&self, text: &str) {
        // SAFETY: the handle is live, and glslang copies the text.
        unsafe { sys::glslang_shader_set_preprocessed_code(self.shader.handle, c_string(text).as_ptr()) }
    }

    /// Compiles all functions of `text` in its place, with or without an entry point, and drops the result.
    pub fn attempt(self, text: &str) {
        self.replace_text(text);
        let Shader { handle, ref input, .. } = self.shader;
        // SAFETY: all handles are live, and the program is deleted before its shader.
        unsafe {
            let program = Program(sys::glslang_program_create());
            if sys::glslang_shader_parse(handle, &**input) != 0 {
                sys::glslang_program_add_shader(program.0, handle);
                if sys::glslang_program_link(program.0, VULKAN_RULES.0 | Messages::KEEP_UNCALLED.0) != 0 {
                    sys::glslang_program_SPIRV_generate(program.0, input.stage);
                }
            }
        }
    }
}

fn stage(kind: ShaderKind) -> sys::glslang_stage_t {
    match kind {
        ShaderKind::Vertex => sys::glslang_stage_t::Vertex,
        ShaderKind::TessellationControl => sys::glslang_stage_t::TesselationControl,
        ShaderKind::TessellationEvaluation => sys::glslang_stage_t::TesselationEvaluation,
        ShaderKind::Geometry => sys::glslang_stage_t::Geometry,
        ShaderKind::Fragment => sys::glslang_stage_t::Fragment,
        ShaderKind::Compute => sys::glslang_stage_t::Compute,
        ShaderKind::Task => sys::glslang_stage_t::Task,
        ShaderKind::Mesh => sys::glslang_stage_t::Mesh,
        ShaderKind::RayGeneration => sys::glslang_stage_t::RayGeneration,
        ShaderKind::Intersection => sys::glslang_stage_t::Intersect,
        ShaderKind::AnyHit => sys::glslang_stage_t::AnyHit,
        ShaderKind::ClosestHit => sys::glslang_stage_t::ClosestHit,
        ShaderKind::Miss => sys::glslang_stage_t::Miss,
        ShaderKind::Callable => sys::glslang_stage_t::Callable,
    }
}

struct Shader {
    handle: *mut sys::glslang_shader_t,
    /// Boxed, because glslang keeps the address of its `code` field.
    input: Box<sys::glslang_input_t>,
    text: CString,
}

impl Shader {
    fn log(&self) -> String {
        // SAFETY: the handle is live, and its log is a C string.
        unsafe { owned(sys::glslang_shader_get_info_log(self.handle)) }
    }

    /// glslang reads `preamble` again when it parses, so that must outlive the shader's use.
    fn preprocess(&mut self, preamble: &CStr, includer: &mut Includer) -> Result<String, String> {
        self.input.callbacks.include_local = Some(include::<true>);
        self.input.callbacks.include_system = Some(include::<false>);
        self.input.callbacks.free_include_result = Some(free_header);
        let mut includes = Includes(includer, 0);
        self.input.callbacks_ctx = (&raw mut includes).cast();
        // SAFETY: the handle is live, and only this call uses `includes`.
        unsafe {
            sys::glslang_shader_set_preamble(self.handle, preamble.as_ptr());
            if crate::support::watchdog::preprocessing(|| sys::glslang_shader_preprocess(self.handle, &*self.input))
                == 0
            {
                return Err(self.log());
            }
            Ok(owned(sys::glslang_shader_get_preprocessed_code(self.handle)))
        }
    }

    fn new(glslang: &Glslang, language: sys::glslang_source_t, kind: ShaderKind, for_vulkan: bool, text: &str) -> Self {
        glslang::Compiler::acquire().expect("glslang initializes");
        let text = c_string(text);
        let mut input = Box::new(sys::glslang_input_t {
            language,
            stage: stage(kind),
            client: sys::glslang_client_t::Vulkan,
            client_version: glslang.vulkan,
            target_language: sys::glslang_target_language_t::SPIRV,
            target_language_version: glslang.spirv,
            code: text.as_ptr(),
            default_version: 100,
            default_profile: sys::glslang_profile_t::None,
            force_default_version_and_profile: 0,
            forward_compatible: 0,
            messages: VULKAN_RULES,
            // `ResourceLimits` is a transparent wrapper around the C structure.
            resource: (&raw const LIMITS).cast(),
            callbacks: sys::glsl_include_callbacks_t {
                include_system: None,
                include_local: None,
                free_include_result: None,
            },
            callbacks_ctx: ptr::null_mut(),
        });
        if !for_vulkan {
            input.client = sys::glslang_client_t::None;
            input.target_language = sys::glslang_target_language_t::None;
            // OpenGL's drivers let old versions continue a line, or write `1.0f`.
            input.messages = Messages::RELAXED_ERRORS;
        }
        // SAFETY: `input` and the text that it points to live as long as the handle.
        Self { handle: unsafe { sys::glslang_shader_create(&*input) }, input, text }
    }
}

impl Drop for Shader {
    fn drop(&mut self) {
        // SAFETY: the handle is live and is not used again.
        unsafe { sys::glslang_shader_delete(self.handle) }
    }
}

struct Program(*mut sys::glslang_program_t);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle is live and is not used again.
        unsafe { sys::glslang_program_delete(self.0) }
    }
}

/// glslang's view of a header, followed by the strings that it points into.
#[repr(C)]
struct Header(sys::glsl_include_result_t, CString, CString);

unsafe extern "C" fn include<const QUOTED: bool>(
    context: *mut c_void,
    name: *const c_char,
    from: *const c_char,
    depth: usize,
) -> *mut sys::glsl_include_result_t {
    // SAFETY: `preprocess` made `context` from `Includes` that are still alive, and glslang passes C strings.
    let (Includes(includer, count), name, from) =
        unsafe { (&mut *context.cast::<Includes>(), owned(name), owned(from)) };
    let Some((name, mut text)) = includer(&name, &from, QUOTED) else { return ptr::null_mut() };
    *count += 1;
    if depth > INCLUDE_DEPTH_LIMIT {
        text = format!("#error includes nest over {INCLUDE_DEPTH_LIMIT} deep\n");
    } else if *count > INCLUDE_LIMIT {
        text = format!("#error includes number over {INCLUDE_LIMIT}\n");
    }
    let name = c_string(&name);
    let text = c_string(&text);
    let view = sys::glsl_include_result_t {
        header_name: name.as_ptr(),
        header_data: text.as_ptr(),
        header_length: text.count_bytes(),
    };
    Box::into_raw(Box::new(Header(view, name, text))).cast()
}

unsafe extern "C" fn free_header(_: *mut c_void, header: *mut sys::glsl_include_result_t) -> c_int {
    // SAFETY: glslang hands back, once, a pointer that `include` made from a box.
    drop(unsafe { Box::from_raw(header.cast::<Header>()) });
    0
}

/// A NUL would silently end the text, so it becomes a character that GLSL allows in comments only.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "@")).expect("no NUL is left")
}

/// # Safety
/// `text` is null or a C string.
unsafe fn owned(text: *const c_char) -> String {
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}
