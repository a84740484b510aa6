//! Small numbers that often repeat, and Parquet's hybrid of run lengths and bit packing for them.

/// Each number, with how often it stands in a row.
#[derive(Default)]
pub struct Codes(Vec<(u32, u32)>);

impl Codes {
    #[inline]
    pub fn push(&mut self, code: u32, count: u32) {
        match self.0.last_mut() {
            Some((last, run)) if *last == code => *run += count,
            _ => self.0.push((code, count)),
        }
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|&(_, count)| count).sum()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// All as runs or all packed, whichever is shorter. Each has `width` bits.
    pub fn encode(&self, width: u32, out: &mut Vec<u8>) {
        let (bytes, groups) = (width.div_ceil(8) as usize, self.len().div_ceil(8));
        let packed_size = groups as usize * width as usize;
        if self.0.len() * (1 + bytes) <= packed_size {
            for &(code, count) in &self.0 {
                push_varint(count << 1, out);
                out.extend(code.to_le_bytes().into_iter().take(bytes));
            }
        } else {
            push_varint(groups << 1 | 1, out);
            let end = out.len() + packed_size;
            self.pack(width, out);
            out.resize(end, 0);
        }
    }

    /// From the lowest bit of each byte up.
    pub fn pack(&self, width: u32, out: &mut Vec<u8>) {
        let (mut bits, mut filled) = (0u64, 0);
        for &(code, count) in &self.0 {
            for _ in 0..count {
                bits |= u64::from(code) << filled;
                filled += width;
                if filled >= 32 {
                    out.extend((bits as u32).to_le_bytes());
                    (bits, filled) = (bits >> 32, filled - 32);
                }
            }
        }
        out.extend(&bits.to_le_bytes()[..filled.div_ceil(8) as usize]);
    }
}

fn push_varint(mut number: u32, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
