//! One connection: the choice of server, dialling, TLS and logging in.

mod choice;
pub(crate) mod connection;
pub(crate) mod dial;
pub(crate) mod identity;
pub(crate) mod login;
pub(crate) mod profile;
pub(crate) mod records;
pub(crate) mod tls;
pub(crate) mod trust;
