//! The files that tests give to the command, and take from it.

use std::io::Cursor;

use png::{BitDepth, ColorType};

pub fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[derive(Debug, PartialEq)]
pub struct Png {
    pub size: [u32; 2],
    pub channels: usize,
    pub bits: u8,
    pub samples: Vec<u8>,
}

impl Png {
    pub fn new(size: [u32; 2], channels: usize, samples: &[u8]) -> Png {
        Png { size, channels, bits: 8, samples: samples.to_vec() }
    }

    pub fn of(file: &[u8]) -> Png {
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let mut samples = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut samples).unwrap();
        let (size, channels) = ([frame.width, frame.height], frame.color_type.samples());
        Png { size, channels, bits: frame.bit_depth as u8, samples }
    }

    pub fn file(&self) -> Vec<u8> {
        use ColorType::*;
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][self.channels - 1]);
        encoder.set_depth(BitDepth::from_u8(self.bits).unwrap());
        encoder.write_header().unwrap().write_image_data(&self.samples).unwrap();
        file
    }
}
