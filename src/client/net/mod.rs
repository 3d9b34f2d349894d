//! One connection: dialling, TLS and logging in.

pub(crate) mod connection;
pub(crate) mod dial;
pub(crate) mod login;
pub(crate) mod profile;
pub(crate) mod records;
pub(crate) mod tls;
pub(crate) mod trust;
