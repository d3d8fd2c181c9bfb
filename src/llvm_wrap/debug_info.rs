//! DWARF for a kernel and its routines: their lines, and the calls that were inlined into them.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::Builder;
use super::handles::llvm;

const PRODUCER: &str = "Softlane";
const DWARF_VERSION: u32 = 4;

/// The source of a function.
#[derive(Debug, Default)]
pub struct Sources {
    /// There is at least one.
    pub files: Vec<PathBuf>,
    /// The function itself, then each call after its caller.
    pub frames: Vec<SourceFrame>,
}

/// What a backtrace shows as one function.
#[derive(Debug)]
pub struct SourceFrame {
    pub name: String,
    pub first_line: Line,
    /// `None` for the outermost frame of the kernel or of a routine.
    pub caller: Option<Location>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// An index into [`Sources::files`].
    pub file: usize,
    /// Lines count from 1. It is 0 if the line is not known.
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// An index into [`Sources::frames`].
    pub frame: usize,
    pub line: Line,
}

/// Says where the instructions of a builder come from. It must go before the module is verified.
pub struct DebugInfo<'m> {
    b: &'m Builder<'m>,
    raw: LLVMDIBuilderRef,
    files: Vec<LLVMMetadataRef>,
    /// For each frame, its subprogram, and the location of its call or null.
    frames: Vec<(LLVMMetadataRef, LLVMMetadataRef)>,
}

impl<'m> DebugInfo<'m> {
    /// The instructions that follow are at the function's first line.
    pub fn new(b: &'m Builder<'m>, sources: &Sources) -> Self {
        let raw = llvm!(LLVMCreateDIBuilder(b.module.raw));
        let file = |path: &PathBuf| {
            let path = path.as_os_str().as_bytes();
            llvm!(LLVMDIBuilderCreateFile(raw, path.as_ptr().cast(), path.len(), ptr::null(), 0))
        };
        let files = sources.files.iter().map(file).collect();
        let mut this = Self { b, raw, files, frames: Vec::new() };
        let line = sources.frames[0].first_line;
        this.add_unit(this.files[line.file]);
        sources.frames.iter().for_each(|frame| this.add_frame(frame));
        llvm!(LLVMSetSubprogram(b.function.0, this.frames[0].0));
        this.move_to(Location { frame: 0, line });
        this
    }

    /// Goes on in another function, whose outermost frame no other has. That is where `start` is.
    pub fn begin_function(&mut self, b: &'m Builder<'m>, start: Location) {
        self.b = b;
        llvm!(LLVMSetSubprogram(b.function.0, self.frames[start.frame].0));
        self.move_to(start);
    }

    /// Sets the location of the instructions that follow.
    pub fn move_to(&self, location: Location) {
        self.b.set_location(self.location(location));
    }

    fn location(&self, Location { frame, line }: Location) -> LLVMMetadataRef {
        let (function, call) = self.frames[frame];
        let file = self.files[line.file];
        let scope = match llvm!(LLVMDIScopeGetFile(function)) == file {
            true => function,
            false => llvm!(LLVMDIBuilderCreateLexicalBlockFile(self.raw, function, file, 0)),
        };
        llvm!(LLVMDIBuilderCreateDebugLocation(self.b.module.context, line.number, 0, scope, call))
    }

    fn add_unit(&self, file: LLVMMetadataRef) {
        let versions = [
            ("Dwarf Version", DWARF_VERSION),
            ("Debug Info Version", llvm!(LLVMDebugMetadataVersion())),
        ];
        for (flag, version) in versions {
            llvm!(LLVMAddModuleFlag(
                self.b.module.raw,
                LLVMModuleFlagBehaviorWarning,
                flag.as_ptr().cast(),
                flag.len(),
                LLVMValueAsMetadata(self.b.u32(version).0),
            ));
        }
        let (none, no) = (ptr::null(), 0);
        llvm!(LLVMDIBuilderCreateCompileUnit(
            self.raw,
            // Of the languages that gdb knows, it is the nearest to those of shaders.
            LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC99,
            file,
            PRODUCER.as_ptr().cast(),
            PRODUCER.len(),
            no,
            none,
            0,
            0,
            none,
            0,
            LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            0,
            no,
            no,
            none,
            0,
            none,
            0,
        ));
    }

    fn add_frame(&mut self, frame: &SourceFrame) {
        let (file, line) = (self.files[frame.first_line.file], frame.first_line.number);
        // A NUL would end the name early in the object, and upset the table of strings.
        let name = frame.name.split('\0').next().unwrap_or_default();
        let (is_local, is_definition, is_optimized) = (1, 1, 0);
        let function = llvm!(LLVMDIBuilderCreateFunction(
            self.raw,
            file,
            name.as_ptr().cast(),
            name.len(),
            ptr::null(),
            0,
            file,
            line,
            LLVMDIBuilderCreateSubroutineType(self.raw, file, ptr::null_mut(), 0, LLVMDIFlagZero),
            is_local,
            is_definition,
            line,
            LLVMDIFlagZero,
            is_optimized,
        ));
        let call = frame.caller.map_or(ptr::null_mut(), |caller| self.location(caller));
        self.frames.push((function, call));
    }
}

impl Drop for DebugInfo<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDIBuilderFinalize(self.raw));
        llvm!(LLVMDisposeDIBuilder(self.raw));
    }
}
