"""Reads what `cargo build` would run: manifests, profiles, Cargo's config and build scripts."""
