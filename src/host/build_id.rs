//! What tells this build of the driver from every other: the linker's hash of its contents.

use std::ffi::{c_int, c_void};

const NT_GNU_BUILD_ID: u32 = 3;

/// The build id of the library or program that holds this code, unless it was linked without one.
pub fn build_id() -> Option<&'static [u8]> {
    let mut found: Option<&'static [u8]> = None;
    // SAFETY: `visit` takes the pointer for what it is, and only during the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// Stops at the loaded object that holds this function.
unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker describes an object that is loaded. Only our own object's segments
    // are read, and they stay as long as this code does.
    unsafe {
        let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
        let segments = |kind| {
            headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                let start = (*info).dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                (start..start + header.p_memsz as usize, header.p_align.max(4) as usize)
            })
        };
        let here = (visit as *const ()).addr();
        if !segments(libc::PT_LOAD).any(|(addresses, _)| addresses.contains(&here)) {
            return 0;
        }
        *found.cast() = segments(libc::PT_NOTE).find_map(|(addresses, alignment)| {
            let start = std::ptr::with_exposed_provenance(addresses.start);
            find_in_notes(std::slice::from_raw_parts(start, addresses.len()), alignment)
        });
    }
    1
}

fn find_in_notes(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name_bytes, value_bytes, kind]: [u32; 3] = bytemuck::cast(*header);
        let start = (header.len() + name_bytes as usize).next_multiple_of(alignment);
        let end = start + value_bytes as usize;
        if kind == NT_GNU_BUILD_ID && rest.starts_with(b"GNU\0") {
            return notes.get(start..end);
        }
        notes = notes.get(end.next_multiple_of(alignment)..)?;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_one_that_readelf_shows() {
        let program = std::env::current_exe().unwrap();
        let notes = std::process::Command::new("readelf").arg("-n").arg(program).output().unwrap();
        let id: String = super::build_id().unwrap().iter().map(|b| format!("{b:02x}")).collect();
        assert!(String::from_utf8_lossy(&notes.stdout).contains(&format!(": {id}\n")));
    }
}
