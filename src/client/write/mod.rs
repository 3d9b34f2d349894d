//! Inserts, and the tables that they create.

pub(crate) mod blocks;
pub(crate) mod carrier;
pub(crate) mod columns;
pub(crate) mod create;
pub(crate) mod deduplication;
pub(crate) mod defaults;
pub(crate) mod insert;
pub(crate) mod inserter;
pub(crate) mod rows;
