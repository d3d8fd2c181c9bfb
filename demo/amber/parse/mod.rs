//! Parses a script. The first construct that the runner lacks ends it with a skip.

mod bind;
mod buffer;
mod command;
mod draw;
mod graphics;
mod image;
mod pipeline;
mod rays;
mod shader;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::element::{Element, Layout};
use super::lexer::Lexer;
use super::script::{Located, Script};
use super::{Error, Result};
use crate::files;
use crate::vulkan::{Descriptor, Geometry, Sampler};

pub fn parse(text: &str, path: &Path) -> Result<Script> {
    if !text.trim_start().starts_with("#!amber") {
        return Err(Error::at(1, "an AmberScript file starts with #!amber"));
    }
    let mut parser = Parser {
        words: Lexer::new(text),
        script: Script { path: path.to_owned(), ..Script::default() },
        names: HashMap::new(),
        structs: HashMap::new(),
        samplers: Vec::new(),
        bottom_levels: Vec::new(),
    };
    while let Some(keyword) = parser.words.next_on_any_line() {
        parser.statement(keyword)?;
        parser.words.end_statement()?;
    }
    parser.add_default_attachments()?;
    parser.place_scenes();
    Ok(parser.script)
}

struct Parser<'a> {
    words: Lexer<'a>,
    script: Script,
    /// The index in the script of everything that has been declared.
    names: HashMap<(Namespace, &'a str), usize>,
    structs: HashMap<(&'a str, Layout), Element>,
    samplers: Vec<Sampler>,
    bottom_levels: Vec<Rc<[Geometry]>>,
}

/// The word is for messages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Namespace(&'static str);

const BOTTOM_LEVEL: Namespace = Namespace("bottom level");
const TOP_LEVEL: Namespace = Namespace("top level");
const BUFFER: Namespace = Namespace("buffer");
const PIPELINE: Namespace = Namespace("pipeline");
const SAMPLER: Namespace = Namespace("sampler");
const SHADER: Namespace = Namespace("shader");

impl Parser<'_> {
    fn statement(&mut self, keyword: &str) -> Result<()> {
        match keyword {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" => {
                let name = self.words.word("a feature")?;
                self.require_feature(name);
            }
            "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                self.script.extensions.push(self.words.word("an extension")?.to_owned());
            }
            "SET" => {
                self.words.expect("ENGINE_DATA")?;
                self.words.expect("fence_timeout_ms")?;
                // The time limit on the whole script stands in for this one.
                self.words.integer::<u32>("a time in milliseconds")?;
            }
            "VIRTUAL_FILE" => self.virtual_file()?,
            "SHADER" => self.shader()?,
            "STRUCT" => self.structure()?,
            "BUFFER" => self.buffer()?,
            "DEVICE_ADDRESS" => {
                let (buffer, address) =
                    (self.reference(BUFFER)?, self.words.integer("an address")?);
                self.script.addresses.insert(buffer, address);
                self.require_feature("bufferDeviceAddressCaptureReplay");
            }
            "PIPELINE" => self.pipeline()?,
            "DERIVE_PIPELINE" => self.derived_pipeline()?,
            "IMAGE" => self.image()?,
            "SAMPLER" => self.sampler()?,
            "ACCELERATION_STRUCTURE" => self.acceleration_structure()?,
            _ => {
                let command =
                    if keyword == "REPEAT" { self.repeat() } else { self.command(keyword) };
                self.script.commands.push(command?);
            }
        }
        Ok(())
    }

    /// Until all buffers are known, a descriptor has only the number of its top level.
    fn place_scenes(&mut self) {
        let bindings = self.script.pipelines.iter_mut().flat_map(|it| it.bindings.values_mut());
        for descriptor in bindings.flat_map(|binding| &mut binding.descriptors) {
            if let Descriptor::Structure { buffer } = descriptor {
                *buffer += self.script.buffers.len();
            }
        }
    }

    fn require_feature(&mut self, name: &str) {
        self.script.features.push(Located { line: self.words.line, item: name.to_owned() });
    }

    /// Reads a new name, and gives it to the item that will have `index`.
    fn declare(&mut self, namespace: Namespace, index: usize) -> Result<String> {
        let name = self.words.word(&format!("a name for the {}", namespace.0))?;
        match self.names.insert((namespace, name), index) {
            Some(_) => Err(self.words.error(format!("a second {} is named `{name}`", namespace.0))),
            None => Ok(name.to_owned()),
        }
    }

    /// Reads the name of something already declared, and gives its index.
    fn reference(&mut self, namespace: Namespace) -> Result<usize> {
        let name = self.words.word(&format!("the name of a {}", namespace.0))?;
        let index = self.names.get(&(namespace, name)).copied();
        index.ok_or_else(|| self.words.error(format!("no {} is named `{name}`", namespace.0)))
    }

    /// Reads a file's name, relative to the script, and then the file.
    fn file(&mut self, limit: u64) -> Result<(PathBuf, Vec<u8>)> {
        let path = files::folder_of(&self.script.path).join(self.words.word("a file name")?);
        let bytes = files::read(&path, limit).map_err(|error| self.words.error(error))?;
        Ok((path, bytes))
    }
}
