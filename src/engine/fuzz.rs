//! What must hold of a model that is accepted, whatever is in the file.

use prost::Message;

use super::onnx::{Graph, ModelProto, Property, ValueInfo};
use super::{Card, Model, Shape};
use crate::fuzz::Parser;

pub const ONNX: Parser = Parser {
    name: "onnx-metadata",
    samples: || {
        vec![
            file(&[("task", "wheat"), ("threshold", "0.3"), ("object_px", "45")], &[Some(1), None, Some(5)]),
            file(&[("task", "seedling"), ("metres_per_pixel", "0.003")], &[Some(1), Some(1), None, None]),
        ]
    },
    check: |input| {
        let parse = |file: Vec<u8>| Model::parse("a sample".into(), file.into());
        let Ok(model) = parse(input.into()) else { return false };
        let is_usable = match *model.card() {
            Card::Wheat { threshold, object_px } => threshold > 0.0 && threshold <= 1.0 && object_px.is_normal(),
            Card::Seedling { metres_per_pixel } => metres_per_pixel.is_normal() && metres_per_pixel > 0.0,
        };
        assert!(is_usable, "{:?}", model.card());
        if let Ok(pinned) = model.pinned(Shape::for_video(model.card().crop())) {
            let pinned = parse(pinned).expect("what we write, we can read");
            assert_eq!((pinned.card(), pinned.is_quantised()), (model.card(), model.is_quantised()));
        }
        true
    },
};

/// A model with no weights, and one node that dequantises.
fn file(metadata: &[(&str, &str)], output: &[Option<i64>]) -> Vec<u8> {
    let graph = Graph {
        node: vec![b"\x22\x10DequantizeLinear"[..].into()],
        input: vec![ValueInfo::float32("image", &[Some(1), Some(3), None, None])],
        output: vec![ValueInfo::float32("found", output)],
        ..Graph::default()
    };
    let metadata_props =
        metadata.iter().map(|&(key, value)| Property { key: key.into(), value: value.into() }).collect();
    ModelProto { graph: Some(graph), metadata_props, ..ModelProto::default() }.encode_to_vec()
}
