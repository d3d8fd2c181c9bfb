//! The command's readers of users' data.

#![no_main]
#![allow(unused, reason = "only the readers are called")]

include!("command.rs");

use data::kind::Kind;
use data::mesh::Mesh;
use data::texels::Texels;
use data::{Data, Shape};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pair = Shape::of_texels(&"rg32f".parse().unwrap(), &[]);
    let pairs = Shape::Array { stride: pair.size(), element: Box::new(pair), length: None };
    for kind in [Kind::of_contents(bytes), Kind::Tsv, Kind::Json] {
        _ = Data::of_file(kind, bytes.to_vec()).and_then(|data| data.lay_out(&pairs));
    }
    _ = Texels::of_png(bytes).and_then(|texels| texels.encode(&"rgba8".parse().unwrap()));
    _ = Mesh::parse(&files::decode(bytes));
});
