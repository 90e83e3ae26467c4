//! Writes files with a real Burn release, and loads files into its real types. See ../README.md.

// build.rs removes the uses of the backend `B`, but not its imports and aliases.
#![cfg_attr(since_0_22, allow(unused_imports, dead_code))]

include!(concat!(env!("OUT_DIR"), "/cli.rs"));
