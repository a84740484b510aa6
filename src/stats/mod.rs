//! Runs on disk: statistics as Parquet tables.
