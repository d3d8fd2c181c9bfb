//! Lets pipelines whose kernels are equal have the same one, so that it is optimised, warmed and
//! compiled once.

use std::any::type_name;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use super::cache::Key;
use super::kernel::AnyKernel;
use super::kind::{Kernel, Kind};

/// The kernels that are alive, each with a `T`, by what they were made from. All have one `Codegen`.
pub struct SharedKernels<T>(Mutex<FxHashMap<KeyOfKind, (Weak<AnyKernel>, T)>>);

type KeyOfKind = (Key, &'static str);

impl<T> Default for SharedKernels<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> SharedKernels<T> {
    pub fn get<K: Kind>(&self, key: Key) -> Option<(Kernel<K>, T)> {
        let all = self.0.lock().unwrap();
        let (code, extra) = all.get(&(key, type_name::<K>()))?;
        Some((Kernel::sharing(code.upgrade()?), extra.clone()))
    }

    pub fn insert<K: Kind>(&self, key: Key, kernel: &Kernel<K>, extra: T) {
        let mut all = self.0.lock().unwrap();
        if all.len() == all.capacity() {
            all.retain(|_, (code, _)| code.strong_count() > 0);
        }
        all.insert((key, type_name::<K>()), (Arc::downgrade(kernel.code()), extra));
    }
}
