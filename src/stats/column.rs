//! One column of a part, encoded as its cells come.
//!
//! The `parquet` crate's own column writers look each cell up in a dictionary, and most of our cells are a unit's key
//! over again. Here a key is looked up once, and kept as a run. The crate still writes the headers and the footer.

use anyhow::Result;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::codes::Codes;
use super::schema::Kind;

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Integer(Option<u32>),
    Real(Option<f64>),
    Flag(bool),
}

/// Most counts are below this, and are found without hashing.
const SMALL: usize = 1024;

pub struct ColumnBuffer {
    kind: Kind,
    /// 1 for each cell that is there, and 0 for a null.
    present: Codes,
    /// Flags, or indices into the dictionary.
    codes: Codes,
    /// The dictionary, or the reals themselves, which seldom repeat.
    plain: Vec<u8>,
    /// Each value's place in the dictionary, from 1. A text goes by its hash, so that no cell allocates.
    texts: FxHashMap<u128, u32>,
    large: FxHashMap<u32, u32>,
    small: Vec<u32>,
    entries: u32,
}

impl ColumnBuffer {
    pub fn new(kind: Kind) -> Self {
        let (present, codes, plain, texts, large) = Default::default();
        let small = vec![0; if matches!(kind, Kind::Int64) { SMALL } else { 0 }];
        Self { kind, present, codes, plain, texts, large, small, entries: 0 }
    }

    /// Adds a cell `count` times.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, count: u32) {
        match (self.kind, cell) {
            (Kind::String, Cell::Text(Some(text))) => self.push_text(text, count),
            (Kind::Int64, Cell::Integer(Some(number))) => self.push_integer(number, count),
            (Kind::Float64, Cell::Real(Some(number))) => {
                (0..count).for_each(|_| self.plain.extend(number.to_le_bytes()))
            }
            (Kind::Boolean, Cell::Flag(flag)) => self.codes.push(flag.into(), count),
            (_, Cell::Text(None) | Cell::Integer(None) | Cell::Real(None)) => return self.present.push(0, count),
            _ => unreachable!("the schema gives the column another type"),
        }
        self.present.push(1, count);
    }

    fn push_text(&mut self, text: &str, count: u32) {
        let place = self.texts.entry(xxh3_128(text.as_bytes())).or_default();
        if *place == 0 {
            (self.entries, *place) = (self.entries + 1, self.entries + 1);
            self.plain.extend((text.len() as u32).to_le_bytes());
            self.plain.extend(text.as_bytes());
        }
        self.codes.push(*place - 1, count);
    }

    fn push_integer(&mut self, number: u32, count: u32) {
        let place = self.small.get_mut(number as usize).unwrap_or_else(|| self.large.entry(number).or_default());
        if *place == 0 {
            (self.entries, *place) = (self.entries + 1, self.entries + 1);
            self.plain.extend(i64::from(number).to_le_bytes());
        }
        self.codes.push(*place - 1, count);
    }

    /// Writes the cells as one data page, after any dictionary, and forgets them.
    pub fn drain(&mut self, column: ColumnDescPtr, pages: &mut PageSink<impl PageWriter>) -> Result<ColumnCloseResult> {
        let (rows, entries) = (self.present.len(), std::mem::take(&mut self.entries));
        let mut data = Vec::new();
        if column.max_def_level() > 0 {
            data.extend([0; 4]);
            self.present.encode(1, &mut data);
            let length = data.len() as u32 - 4;
            data[..4].copy_from_slice(&length.to_le_bytes());
        }
        let mut written = Vec::new();
        let encoding = if entries == 0 {
            self.codes.pack(1, &mut data);
            data.extend(&self.plain);
            Encoding::PLAIN
        } else {
            let page =
                |buf| Page::DictionaryPage { buf, num_values: entries, encoding: Encoding::PLAIN, is_sorted: false };
            written.push(pages.write(&self.plain, page)?);
            let width = (u32::BITS - (entries - 1).leading_zeros()).max(1);
            data.push(width as u8);
            self.codes.encode(width, &mut data);
            Encoding::RLE_DICTIONARY
        };
        let data_page = pages.write(&data, |buf| Page::DataPage {
            buf,
            num_values: rows,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let dictionary_offset = written.first().map(|page| page.offset as i64);
        let data_offset = data_page.offset as i64;
        written.push(data_page);
        let bytes_written = written.iter().map(|page| page.bytes_written).sum();
        // Rows come in order of input size, so minima and maxima would let no reader skip anything.
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_num_values(rows.into())
            .set_dictionary_page_offset(dictionary_offset)
            .set_data_page_offset(data_offset)
            .set_total_compressed_size(bytes_written as i64)
            .set_total_uncompressed_size(written.iter().map(|page| page.uncompressed_size as i64).sum())
            .build()?;
        self.present.clear();
        self.codes.clear();
        self.plain.clear();
        self.texts.clear();
        self.large.clear();
        self.small.fill(0);
        Ok(ColumnCloseResult {
            bytes_written,
            rows_written: rows.into(),
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        })
    }
}

/// Compresses pages and writes them.
pub struct PageSink<W> {
    writer: W,
    compressor: snap::raw::Encoder,
}

impl<W: PageWriter> PageSink<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, compressor: snap::raw::Encoder::new() }
    }

    fn write(&mut self, body: &[u8], page: impl FnOnce(bytes::Bytes) -> Page) -> Result<PageWriteSpec> {
        let page = page(self.compressor.compress_vec(body)?.into());
        Ok(self.writer.write_page(CompressedPage::new(page, body.len()))?)
    }
}
