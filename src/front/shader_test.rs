//! The `.shader_test` container of shader-db, piglit and VkRunner: named sections of text.
//!
//! This module only cuts the file up. `glsl` compiles the shader sections, and the others keep their text and line
//! numbers for whoever runs the script.

use super::dialect::{ShaderKind, Version};
use crate::support::error::{Error, Result};

/// What a section holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// `[require]`
    Require,
    /// `[test]`
    Test,
    /// `[vertex data]`
    VertexData,
    /// `[indices]`
    Indices,
    /// `[comment]`, and the sections that only go with features which we lack.
    Comment,
    /// `[fragment shader]` and its kin.
    Glsl(ShaderKind),
    /// `[vertex shader passthrough]`: a shader that copies `piglit_vertex` to the position.
    Passthrough,
    /// `[fragment shader binary]`: SPIR-V as hexadecimal words.
    Binary(ShaderKind),
    /// A shader in a language that we don't read, with that language's name.
    Foreign(ShaderKind, &'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    pub content: Content,
    /// The line of the file, counted from 1, on which `text` starts.
    pub first_line: u32,
    pub text: &'a str,
}

impl<'a> Section<'a> {
    /// The lines that say something, trimmed and without `#` comments, each with its number in the file.
    pub fn lines(&self) -> impl Iterator<Item = (u32, &'a str)> + use<'a> {
        let bare = |line: &'a str| line.split('#').next().unwrap_or_default().trim();
        (self.first_line..).zip(self.text.lines().map(bare)).filter(|(_, line)| !line.is_empty())
    }
}

#[derive(Clone, Debug)]
pub struct Script<'a> {
    pub sections: Vec<Section<'a>>,
}

impl<'a> Script<'a> {
    /// Cuts `text` into sections. `file` names it in messages.
    pub fn parse(file: &str, text: &'a str) -> Result<Self> {
        let mut sections = Vec::new();
        let mut open: Option<(Content, u32, usize)> = None;
        let mut close = |open: Option<(Content, u32, usize)>, end: usize| {
            sections.extend(open.map(|(content, first_line, start)| Section {
                content,
                first_line,
                text: &text[start..end],
            }));
        };
        let mut offset = 0;
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            if let Some(name) = header(line) {
                match content(&name) {
                    Some(content) => close(open.replace((content, number + 1, offset + line.len())), offset),
                    // `[i]` may be the end of a GLSL expression that was broken over two lines.
                    None if !name.contains(' ') && matches!(open, Some((Content::Glsl(_), ..))) => {}
                    None => return Err(Error::invalid(format!("{file}:{number}: unknown section [{name}]"))),
                }
            }
            offset += line.len();
        }
        close(open, offset);
        Ok(Self { sections })
    }

    /// The lines of every section that holds `content`.
    pub fn lines(&self, content: Content) -> impl Iterator<Item = (u32, &'a str)> {
        self.sections.iter().filter(move |section| section.content == content).flat_map(Section::lines)
    }

    /// The version in `GLSL >= 1.30` or `GLSL ES >= 3.00`. Only scripts for OpenGL have one.
    pub fn required_glsl(&self) -> Option<Version> {
        self.lines(Content::Require).find_map(|(_, line)| {
            let (language, number) = line.split_once(">=")?;
            let es = match language.split_whitespace().collect::<String>().to_ascii_uppercase().as_str() {
                "GLSL" => false,
                "GLSLES" => true,
                _ => return None,
            };
            let number: f32 = number.split_whitespace().next()?.parse().ok()?;
            Some(Version { number: (number * 100.0).round() as u32, es })
        })
    }
}

/// The lower-case name in a line such as `[Vertex Shader]`.
fn header(line: &str) -> Option<String> {
    let (name, rest) = line.trim_start().strip_prefix('[')?.split_once(']')?;
    let rest = rest.trim();
    let is_header = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b' ')
        && (rest.is_empty() || rest.starts_with('#') || rest.starts_with("//"));
    is_header.then(|| name.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_lowercase())
}

fn content(name: &str) -> Option<Content> {
    Some(match name {
        "require" => Content::Require,
        "test" => Content::Test,
        "vertex data" => Content::VertexData,
        "indices" => Content::Indices,
        "comment" | "geometry layout" | "shader include" | "shader include paths" => Content::Comment,
        "vertex shader passthrough" => Content::Passthrough,
        "vertex program" => Content::Foreign(ShaderKind::Vertex, "ARB assembly"),
        "fragment program" => Content::Foreign(ShaderKind::Fragment, "ARB assembly"),
        _ => {
            let (stage, form) = name.split_once(" shader")?;
            let kind = ShaderKind::ALL.into_iter().find(|kind| kind.name() == stage.replace(' ', "_"))?;
            match form.trim_start() {
                "" => Content::Glsl(kind),
                "binary" => Content::Binary(kind),
                "spirv" => Content::Foreign(kind, "SPIR-V assembly"),
                "specializations" => Content::Comment,
                _ => return None,
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_keep_their_line_numbers() {
        let text = "# note\r\n[Require]\r\nGLSL ES >= 3.10\r\n[compute shader]\r\n[[unroll]]\r\n[i]\r\n[test]\r\n\r\ncompute 1 1 1 # go\r\n";
        let script = Script::parse("a", text).unwrap();
        assert_eq!(script.required_glsl(), Some(Version { number: 310, es: true }));
        assert_eq!(script.sections[1].text, "[[unroll]]\r\n[i]\r\n");
        assert_eq!(script.sections[1].first_line, 5);
        assert_eq!(script.lines(Content::Test).collect::<Vec<_>>(), [(9, "compute 1 1 1")]);
    }

    #[test]
    fn a_misspelt_section_is_named() {
        let error = Script::parse("a", "[vertex shader]\n\n[fragmnet shader]\n").unwrap_err();
        assert_eq!(error.message, "a:3: unknown section [fragmnet shader]");
    }
}
