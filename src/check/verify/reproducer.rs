//! A launch as text, for whoever has to find out why it fails.

use crate::check::launch::{Launch, Vertex, Work};

/// The command that a reproducer names makes the rest again.
const BYTES_SHOWN: usize = 4096;

fn dwords(bytes: &[u8], lines: &mut Vec<String>) {
    for (row, bytes) in bytes[..bytes.len().min(BYTES_SHOWN)].chunks(32).enumerate() {
        let words = bytes.as_chunks().0.iter().map(|&word| format!(" {:08x}", u32::from_le_bytes(word)));
        lines.push(format!("  {:4}:{}", 32 * row, words.collect::<String>()));
    }
}

fn vertex(vertex: &Vertex) -> String {
    vertex.iter().map(|(location, words)| format!(" {location}={words:08x?}")).collect()
}

pub fn describe(launch: &Launch) -> String {
    let mut lines = vec![format!("view {}", launch.view_index)];
    match &launch.work {
        Work::Dispatch(count) => lines.push(format!("dispatch {count:?}")),
        Work::Vertices(draw) => {
            lines.push(format!(
                "draw {}, base vertex {}, base instance {}, instance {}",
                draw.draw_index, draw.base_vertex, draw.base_instance, draw.instance
            ));
            lines.extend(draw.vertices.iter().enumerate().map(|(index, it)| format!("vertex {index}:{}", vertex(it))));
        }
        Work::Primitives { primitives, domain } => {
            lines.push(format!("domain {}", domain.name()));
            lines.extend(primitives.iter().map(|primitive| format!("{primitive:x?}")));
        }
        Work::Points { patches, points } => {
            lines.extend(patches.iter().map(|patch| format!("{patch:x?}")));
            lines.push(format!("points: {points:?}"));
        }
        Work::Rays(rays) => {
            lines.push(format!("launch size {:?}", rays.size));
            lines.extend(rays.invocations.iter().map(|invocation| format!("{invocation:x?}")));
            for (name, buffer) in
                [("payloads", rays.handed[0]), ("attributes", rays.handed[1]), ("answers", rays.answers)]
            {
                lines.push(format!("{name}: {} bytes", buffer.size));
                dwords(launch.memory.global.bytes(buffer.address), &mut lines);
            }
        }
        Work::Fragments { triangles, quads } => {
            for (index, quad) in quads.iter().enumerate() {
                let triangle = &triangles[quad.triangle];
                lines.push(format!("quad {index}, {} face", if triangle.front_facing { "front" } else { "back" }));
                lines.extend(triangle.vertices.iter().map(|it| format!("  vertex:{}", vertex(it))));
                lines.extend((4 * index..).zip(quad.fragments).map(|(at, it)| format!("  invocation {at}: {it:?}")));
            }
        }
    }
    lines.push(format!("push constants: {} bytes", launch.push_constants.len()));
    dwords(&launch.push_constants, &mut lines);
    for ((set, binding), elements) in &launch.bindings {
        // An array repeats its first few elements.
        let period =
            elements.iter().skip(1).position(|element| *element == elements[0]).map_or(elements.len(), |it| it + 1);
        for (index, element) in elements[..period].iter().enumerate() {
            let name = format!("set {set}, binding {binding}, element {index} of each {period}");
            lines.push(match element.image {
                Some(image) => {
                    format!("{name}: image {image}, sampler {}: {:?}", element.sampler, launch.memory.images[image])
                }
                None if element.buffer.address == 0 => format!("{name}: sampler {}", element.sampler),
                None => format!("{name}: {} bytes at {:#x}", element.buffer.size, element.buffer.address),
            });
            dwords(launch.memory.global.bytes(element.buffer.address), &mut lines);
        }
    }
    lines.join("\n") + "\n"
}
