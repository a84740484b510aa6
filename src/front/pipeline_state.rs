//! The vertex and colour formats of a graphics pipeline, from the JSON in which Fossilize records Vulkan's structures.

use serde_json::Value;

use crate::ir::{ColorTarget, Encoding, Formats, Layout};

/// Runs of `VkFormat`: the first, the channels, whether blue comes first, and the encodings in turn.
const FORMATS: &[(u64, [u8; 4], bool, &[Encoding])] = {
    use Encoding::*;
    // The last is sRGB.
    const BYTES: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Unorm];
    const PACKED: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
    const WORDS: &[Encoding] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float];
    const DWORDS: &[Encoding] = &[Uint, Sint, Float];
    &[
        (9, [8, 0, 0, 0], false, BYTES),
        (16, [8, 8, 0, 0], false, BYTES),
        (23, [8, 8, 8, 0], false, BYTES),
        (30, [8, 8, 8, 0], true, BYTES),
        (37, [8; 4], false, BYTES),
        (44, [8; 4], true, BYTES),
        (51, [8; 4], false, BYTES),
        (58, [10, 10, 10, 2], true, PACKED),
        (64, [10, 10, 10, 2], false, PACKED),
        (70, [16, 0, 0, 0], false, WORDS),
        (77, [16, 16, 0, 0], false, WORDS),
        (84, [16, 16, 16, 0], false, WORDS),
        (91, [16; 4], false, WORDS),
        (98, [32, 0, 0, 0], false, DWORDS),
        (101, [32, 32, 0, 0], false, DWORDS),
        (104, [32, 32, 32, 0], false, DWORDS),
        (107, [32; 4], false, DWORDS),
        (122, [11, 11, 10, 0], false, &[Float]),
    ]
};

fn layout(format: &Value) -> Option<Layout> {
    FORMATS.iter().find_map(|&(first, bits, is_bgra, encodings)| {
        Some(Layout { bits, encoding: *encodings.get(format.as_u64()?.checked_sub(first)? as usize)?, is_bgra })
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The format of each colour target, or null for one that is unused.
fn color_formats<'a>(pipeline: &'a Value, pass: Option<&'a Value>) -> Option<Vec<&'a Value>> {
    let Some(pass) = pass else {
        return Some(Vec::from_iter(
            list(&pipeline["pNext"]).iter().find_map(|next| next["colorAttachmentFormats"].as_array())?,
        ));
    };
    let subpass = pass["subpasses"].get(pipeline["subpass"].as_u64()? as usize)?;
    let format = |used: &Value| {
        &pass["attachments"][used["attachment"].as_u64().map_or(usize::MAX, |index| index as usize)]["format"]
    };
    Some(list(&subpass["colorAttachments"]).iter().map(format).collect())
}

pub fn formats(pipeline: &Value, render_pass: Option<&Value>) -> Formats {
    let attribute = |it: &Value| {
        // The 10- and 11-bit floats have no conversion here.
        let layout = layout(&it["format"]).filter(|layout| layout.encoding != Encoding::Float || layout.bits[0] >= 16);
        Some((it["location"].as_u64()?.try_into().ok()?, layout?))
    };
    let colors = color_formats(pipeline, render_pass).map(|formats| {
        std::array::from_fn(|index| {
            let blend = &pipeline["colorBlendState"]["attachments"][index];
            let format = formats.get(index).filter(|format| format.as_u64().is_some_and(|format| format != 0));
            let layout = format.and_then(|format| layout(format));
            let present = layout.map_or(0b1111, |layout| (0..4).map(|at| u8::from(layout.bits[at] != 0) << at).sum());
            let written =
                if format.is_some() { present & blend["colorWriteMask"].as_u64().unwrap_or(0b1111) as u8 } else { 0 };
            let needs_alpha = written != 0 && blend["blendEnable"] != 0
                || index == 0 && pipeline["multisampleState"]["alphaToCoverageEnable"] != 0;
            let takes_halves = layout.is_some_and(|layout| match layout.encoding {
                Encoding::Unorm | Encoding::Snorm => layout.bits[0] <= 10,
                encoding => encoding == Encoding::Float && layout.bits[0] <= 16,
            });
            ColorTarget { channels: written | u8::from(needs_alpha) << 3, takes_halves }
        })
    });
    Formats {
        attributes: list(&pipeline["vertexInputState"]["attributes"]).iter().filter_map(attribute).collect(),
        colors,
    }
}
