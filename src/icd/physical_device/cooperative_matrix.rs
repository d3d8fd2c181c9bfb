//! The cooperative matrices that the device offers.

use ash::vk::{self, ComponentTypeKHR as Component};

use super::PhysicalDevice;
use crate::icd::ffi::{Capacity, Enumeration, Ref};

/// The types of the factors and of the sums, with K. Programs tend to take the first that suits them.
const PRODUCTS: [(Component, Component, u32); 7] = [
    (Component::FLOAT16, Component::FLOAT32, 16),
    (Component::FLOAT16, Component::FLOAT16, 16),
    (Component::FLOAT32, Component::FLOAT32, 16),
    (Component::SINT8, Component::SINT32, 16),
    (Component::UINT8, Component::UINT32, 16),
    (Component::SINT8, Component::SINT32, 32),
    (Component::UINT8, Component::UINT32, 32),
];
/// M and N, for all of them.
const SIDE: u32 = 16;

pub fn get_properties(
    _: Ref<PhysicalDevice>,
    _: Capacity,
    out: Enumeration<vk::CooperativeMatrixPropertiesKHR>,
) -> vk::Result {
    let plain = PRODUCTS.map(|(factor, sum, depth)| {
        (vk::CooperativeMatrixPropertiesKHR::default().scope(vk::ScopeKHR::SUBGROUP))
            .m_size(SIDE)
            .n_size(SIDE)
            .k_size(depth)
            .a_type(factor)
            .b_type(factor)
            .c_type(sum)
            .result_type(sum)
    });
    let saturating = (plain.iter())
        .filter(|product| matches!(product.c_type, Component::SINT32 | Component::UINT32))
        .map(|product| product.saturating_accumulation(true));
    out.set_chained(plain.into_iter().chain(saturating).collect::<Vec<_>>())
}
