//! No module leaves the SPIR-V target unless it is valid.

use bevy_ecs::system::Local;

use crate::back::Output;
use crate::back::spirv::Share;
use crate::front::spirv::Validator;
use crate::ir::Shader;
use crate::support::Functions;
use crate::support::error::{Error, Result};

/// The output is checked rather than the input, since it is shorter, and since much that glslang writes from HLSL is
/// valid only once it is inlined.
pub fn validate(functions: Functions<(&Shader, &Share, &Output)>, mut validator: Local<Validator>) -> Result<()> {
    for (shader, share, output) in functions {
        if !share.is_last {
            continue;
        }
        let code = &output.code;
        let Err(fault) = validator.run(code) else { continue };
        let input = [&shader.carried.globals[..], &shader.carried.functions].concat();
        return Err(match validator.run(&input) {
            Ok(()) => Error::internal(format!("the optimized module is invalid: {}", fault.in_output(code))),
            Err(original) if original.opcode(&input) == fault.opcode(code) => original.in_input(&input),
            // The input's first fault is one that has been repaired.
            Err(_) => fault.in_output(code),
        });
    }
    Ok(())
}
