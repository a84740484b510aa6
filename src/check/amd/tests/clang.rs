//! Calibrates the emulator on another compiler's code: `kernels.c` must give what it gives on the host.

use super::*;
use crate::back::amd::isa::tests::{machines, run_tool, text_section};

const SOURCE: &str = include_str!("kernels.c");
const CASES: usize = 128;
const OPTIONS: [&str; 6] = ["-xc", "-", "-O2", "-w", "-ffp-contract=off", "-fno-math-errno"];

/// Three operands for each case, as they are, or with an edge value in either half.
fn inputs() -> Vec<u8> {
    let edges = [0, 1, 0x7fff_ffff, 0x8000_0000, !0, 0x7f80_0000, 0x7ff0_0000, 0x3f80_3c00, 0x0040_0200, 0x7f7f_7bff];
    let half = |index: u32| match xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()) {
        random if random >> 32 & 3 == 0 => edges[(random >> 40) as usize % edges.len()],
        random => random as u32,
    };
    (0..6 * CASES as u32).flat_map(|index| half(index).to_le_bytes()).collect()
}

fn on_host(inputs: &[u8]) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("kernels");
    let program = program.to_str().unwrap();
    let arguments = [&OPTIONS[..], &["-Xclang", "-ffloat16-excess-precision=none", "-lm", "-o", program]].concat();
    run_tool("clang-19", &arguments, SOURCE.as_bytes())?;
    run_tool(program, &[], inputs)
}

fn compile(machine: Machine) -> Option<DecodedProgram> {
    let processor = format!("-mcpu={}", machine.generation.name());
    let wave = if machine.wave_size == 64 { "-mwavefrontsize64" } else { "-mno-wavefrontsize64" };
    let target = ["--target=amdgcn-mesa-mesa3d", &processor, wave, "-nogpulib", "-c", "-o", "-"];
    let features = ["-Xclang", "-fdenormal-fp-math-f32=ieee", "-mllvm", "-amdgpu-enable-vopd=0"];
    let words = text_section(&run_tool("clang-19", &[&OPTIONS[..], &target, &features].concat(), SOURCE.as_bytes())?)?;
    let resources =
        Resources { sgprs: 106, vgprs: 128, shared_vgprs: 0, lds: 4096, scratch: 512, denormals: Denormals(0) };
    let mut code = code(machine, words);
    if machine.generation == Gfx600 {
        bypass_the_cache(&mut code);
    }
    Some(DecodedProgram::new(&code, resources).unwrap())
}

/// Mesa works around the bug in gfx600's stores of less than a dword, and LLVM does not.
fn bypass_the_cache(code: &mut MachineCode) {
    const GLC: u32 = 1 << 14;
    for (position, instruction) in code.decode().unwrap() {
        if instruction.opcode.name().starts_with("buffer_store") {
            code.words[position] |= GLC;
        }
    }
}

#[test]
fn compiled_c_gives_what_it_gives_on_the_host() {
    let inputs = inputs();
    let Some(expected) = on_host(&inputs) else { return };
    // clang 19 has a weaker rule than ACO for the lane masks of a wave64 from gfx1100 on, and none for gfx1201's SGPRs.
    let is_safe = |machine: &Machine| machine.generation < if machine.wave_size == 64 { Gfx1100 } else { Gfx1201 };
    for machine in machines().filter(is_safe) {
        let Some(program) = compile(machine) else { return };
        let mut emulator = Emulator::new(&program, 10_000_000);
        for (which, expected) in (0..).zip(expected.chunks(16 * CASES)) {
            let mut memory = Memory::default();
            let input = memory.global.allocate(inputs.clone(), false);
            let output = memory.global.allocate(vec![0; expected.len()], true);
            // LLVM's convention for functions: arguments in VGPRs, scratch in s[0:3] and s32.
            let wave = |first: usize| {
                let mut wave = Wave::new(&program, !0);
                wave.set_sgprs(0, &descriptor::scratch(machine.generation));
                wave.set_sgprs(32, &[0]);
                for (index, argument) in (0..).zip([input, input >> 32, output, output >> 32, which]) {
                    wave.set_vgpr(index, |_| argument as u32);
                }
                wave.set_vgpr(5, |lane| (first + lane) as u32);
                wave
            };
            let mut waves: Vec<Wave> = (0..CASES).step_by(machine.wave_size.into()).map(wave).collect();
            let place = format!("kernel {which} on {machine:?}");
            emulator.run_workgroup(&mut waves, &mut memory).unwrap_or_else(|fault| panic!("{place}: {fault}"));
            assert_eq!(memory.events(), Events { stored: true, ..Events::default() }, "{place}");
            let [ours, host] = [memory.global.bytes(output), expected].map(|bytes| bytes.as_chunks::<8>().0);
            for (case, (&ours, &host)) in ours.iter().zip(host).enumerate() {
                let [ours, host] = [ours, host].map(u64::from_le_bytes);
                assert!(ours == host, "{place}, case {case}: {ours:#x} is not {host:#x}");
            }
        }
        let executed = emulator.executed.iter().filter(|&&executed| executed).count();
        assert!(
            executed * 10 > emulator.executed.len() * 9,
            "only {executed} of {} instructions ran on {machine:?}",
            emulator.executed.len()
        );
    }
}
