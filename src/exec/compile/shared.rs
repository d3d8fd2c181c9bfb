//! Lets pipelines whose kernels are equal have the same one, so that it is optimised, warmed and
//! compiled once.

use std::any::type_name;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use super::cache::Key;
use super::kernel::AnyKernel;
use super::kind::{Kernel, Kind};
use crate::ir::Function;

/// The kernels that are alive, by the IR that they were made from. All have one `Codegen`.
#[derive(Default)]
pub struct SharedKernels(Mutex<FxHashMap<Key, Weak<AnyKernel>>>);

impl SharedKernels {
    /// The kernel that was made from a function like this one, or else what `make` gives.
    pub fn get_or_make<K: Kind, E>(
        &self,
        function: &Function,
        make: impl FnOnce() -> Result<Kernel<K>, E>,
    ) -> Result<Kernel<K>, E> {
        let key = Key::of(type_name::<K>()).with_saved(function);
        if let Some(code) = self.0.lock().unwrap().get(&key).and_then(Weak::upgrade) {
            return Ok(Kernel::sharing(code));
        }
        let kernel = make()?;
        let mut all = self.0.lock().unwrap();
        if all.len() == all.capacity() {
            all.retain(|_, code| code.strong_count() > 0);
        }
        all.insert(key, Arc::downgrade(kernel.code()));
        Ok(kernel)
    }
}
