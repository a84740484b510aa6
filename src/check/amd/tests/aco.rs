//! Calibrates the decoder and the checks on Mesa's ACO: its code must decode, be legal, and wait as the emulator demands.
//!
//! `ACO_CORPUS` names a folder of SPIR-V files, and `aco-stats` must be on the path.

use super::*;
use crate::back::amd::isa::tests::run_tool;

/// From gfx803 on: Mesa has no disassembler of its own for the first two generations.
const FAMILIES: [&str; 5] = ["polaris10", "vega10", "navi10", "navi21", "navi31"];

/// What every SGPR starts as. Read as the counts of an NGG wave, it enables all lanes.
const SGPR: u32 = 0x4040;

/// The row and the code of each shader in the output of `aco-stats -d Assembly`.
fn shaders(listing: &str) -> Vec<(Vec<&str>, Vec<u32>)> {
    let mut shaders: Vec<(Vec<&str>, Vec<u32>)> = Vec::new();
    let mut last = 0;
    for line in listing.lines() {
        let repeats = line.trim().strip_prefix("(then repeated ").and_then(|rest| rest.split(' ').next()?.parse().ok());
        if let (Some((_, code)), Some(repeats)) = (shaders.last_mut(), repeats) {
            code.extend(code[last..].repeat(repeats));
        } else if line.starts_with('"') {
            shaders.push((line.split(',').collect(), Vec::new()));
        } else if let (Some((_, code)), Some((_, words))) = (shaders.last_mut(), line.rsplit_once("; ")) {
            last = code.len();
            code.extend(words.split_whitespace().filter_map(|word| u32::from_str_radix(word, 16).ok()));
        }
    }
    shaders.retain(|(_, code)| !code.is_empty());
    shaders
}

/// Runs one wave on memory that reads as zeros, and gives how many instructions it reached.
fn reach(code: &MachineCode) -> Outcome<usize> {
    let resources =
        Resources { sgprs: 108, vgprs: 256, shared_vgprs: 0, lds: 0, scratch: 0, denormals: Denormals::FLUSH_32 };
    let program = DecodedProgram::new(code, resources)?;
    let mut wave = Wave::new(&program, !0);
    wave.set_sgprs(0, &[SGPR; 108]);
    (0..256).for_each(|index| wave.set_vgpr(index, |lane| (lane as f32 / 64.0).to_bits() & !15));
    wave.primitive_mask = SGPR;
    wave.attributes = vec![vec![[[-0.5f32, 1.0, 0.25].map(f32::to_bits); 4]; 33]];
    let mut emulator = Emulator::new(&program, 20_000);
    match emulator.run_workgroup(&mut [wave], &mut Memory::default()) {
        Err(fault) if fault.kind != FaultKind::Budget => Err(fault),
        _ => Ok(emulator.executed.iter().filter(|&&executed| executed).count()),
    }
}

#[test]
fn the_code_of_aco_passes_the_checks() {
    let Some(corpus) = std::env::var_os("ACO_CORPUS") else { return eprintln!("skipped: ACO_CORPUS is not set") };
    let files = walkdir::WalkDir::new(corpus).into_iter().map(|entry| entry.unwrap().path().display().to_string());
    let paths: String = files.filter(|path| path.ends_with(".spv")).map(|path| path + "\n").collect();
    let mut faults = Vec::new();
    for (generation, family) in Generation::ALL.into_iter().skip(2).zip(FAMILIES) {
        let Some(listing) = run_tool("aco-stats", &["-f", family, "-d", "Assembly"], paths.as_bytes()) else { return };
        let listing = String::from_utf8_lossy(&listing);
        let shaders = shaders(&listing);
        let mut reached = 0;
        for (row, words) in &shaders {
            match reach(&code(Machine { generation, wave_size: row[4].parse().unwrap() }, words.clone())) {
                Ok(count) => reached += count,
                Err(fault) => faults.push(format!("{family} {}: {fault}", row[0])),
            }
        }
        let total: usize = shaders.iter().map(|(row, _)| row[5].parse::<usize>().unwrap()).sum();
        eprintln!("{family}: {} shaders, {reached} of {total} instructions run", shaders.len());
        assert!(!shaders.is_empty(), "ACO compiled nothing for {family}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
