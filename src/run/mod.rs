//! Compiles a corpus on every core, and writes its tables and code.

mod identity;
pub mod link;
pub mod names;
pub mod product;
pub mod recovery;
pub mod remarks;
pub mod reuse;
pub mod row;
pub mod stats;
pub mod store;
pub mod threads;
pub mod worker;
