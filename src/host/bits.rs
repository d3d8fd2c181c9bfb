//! The members of a set that is kept as bits.

/// Gives the numbers of the bits that are set, lowest first.
pub struct Bits<T>(pub T);

macro_rules! iterators {
    ($($word:ty),*) => {$(
        impl Iterator for Bits<$word> {
            type Item = usize;

            #[inline(always)]
            fn next(&mut self) -> Option<usize> {
                let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
                self.0 &= self.0 - 1;
                Some(lowest)
            }
        }
    )*};
}

iterators!(u32, u64);
