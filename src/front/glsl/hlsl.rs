//! HLSL, as far as glslang takes it.

use super::reflect::Notes;
use super::stage::{Include, Request, diagnosis, find_header, preamble, quotable};
use super::{Shader, glslang};
use crate::error::{Error, Result};

pub fn compile(request: &Request, entry: &str, includes: &mut Vec<Include>) -> Result<Shader> {
    let text = format!("#line 1 \"{}\"\n{}\n", quotable(request.path.as_ref()), request.sources[0].text);
    let mut includer = |name: &str, from: &str, quoted: bool| find_header(request, includes, name, from, quoted);
    match glslang::compile_hlsl(request.kind, entry, &preamble(&request.options), &text, &mut includer) {
        Ok(words) => Ok(Shader { words, notes: Some(Notes::default()) }),
        Err(log) if log.contains(glslang::NO_ENTRY_POINT) && !log.contains("ERROR: ") => {
            Err(Error::invalid(format!("there is no function `{entry}`; --entry names another")).at(&request.path))
        }
        Err(log) => Err(diagnosis(&log, &request.path)),
    }
}

/// Whether a text that has failed as GLSL has words that only HLSL has.
pub fn resembles(text: &str) -> bool {
    !text.contains("#version") && ["SV_", "cbuffer", "float4", "[numthreads"].iter().any(|word| text.contains(word))
}
