//! The kernels of the compute pipelines that ran and were destroyed last. Some programs, such as
//! tinygrad, create a pipeline for each dispatch, whose kernel would never live to get optimised code.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use crate::exec::Kernel;
use crate::exec::compile::cache::Key;

const MAX_COUNT: usize = 512;
const MAX_SPIRV_BYTES: usize = 8 << 20;

/// Each with the size of its SPIR-V, oldest first.
pub struct Recent<Code>(Mutex<VecDeque<(Key, Arc<Code>, usize)>>);

impl<Code> Default for Recent<Code> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Code> Recent<Code> {
    pub(super) fn get(&self, key: Key) -> Option<Arc<Code>> {
        let all = self.0.lock().unwrap();
        all.iter().rfind(|entry| entry.0 == key).map(|entry| entry.1.clone())
    }

    fn keep(&self, key: Key, code: Arc<Code>, spirv_bytes: usize) {
        let mut all = self.0.lock().unwrap();
        all.retain(|entry| entry.0 != key);
        all.push_back((key, code, spirv_bytes));
        let mut bytes: usize = all.iter().map(|entry| entry.2).sum();
        while all.len() > MAX_COUNT || bytes > MAX_SPIRV_BYTES {
            bytes -= all.pop_front().map_or(0, |entry| entry.2);
        }
    }
}

/// Part of a pipeline, which leaves its kernel to the device.
pub struct Bequest {
    pub(super) heir: Weak<Recent<Kernel>>,
    pub(super) key: Key,
    pub(super) kernel: Arc<Kernel>,
    pub(super) spirv_bytes: usize,
}

impl Drop for Bequest {
    fn drop(&mut self) {
        if let Some(heir) = self.heir.upgrade().filter(|_| self.kernel.has_run()) {
            heir.keep(self.key, self.kernel.clone(), self.spirv_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_that_was_used_longest_ago_goes_first() {
        let recent = Recent::default();
        for number in [1, 2, 1, 3] {
            recent.keep(Key::of(&number), Arc::new(number), MAX_SPIRV_BYTES / 2);
        }
        let kept = [1, 2, 3].map(|number| recent.get(Key::of(&number)).map(|it| *it));
        assert_eq!(kept, [Some(1), None, Some(3)]);
    }
}
