//! What one key can hold.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{Reader, Writer};
use crate::Result;

/// What a [`Keyed`](super::Keyed) state holds for each key: any serde type, a [`List`](super::List) or a
/// [`Map`](super::Map).
pub trait Contents: Sized + 'static {
    #[doc(hidden)]
    const KIND: &'static str;

    /// Writes all of it, or what has changed since it was last written in the same place.
    #[doc(hidden)]
    fn write(&mut self, target: WriteTarget<impl FnOnce() -> u64>, out: &mut Writer) -> Result<()>;

    #[doc(hidden)]
    fn read(earlier: Option<Self>, from: &mut Reader) -> Result<Self>;
}

/// Where contents are being written.
pub struct WriteTarget<F> {
    /// Whether the snapshots so far have something there.
    pub is_stored: bool,
    /// Names the state and the key. Changes mean nothing to another key that a collection was moved to.
    pub id: F,
}

impl<F: FnOnce() -> u64> WriteTarget<F> {
    /// Whether changes are enough for contents that were last written at `last`, which this then becomes.
    pub fn continues(self, last: &mut Option<u64>) -> bool {
        let id = (self.id)();
        last.replace(id) == Some(id) && self.is_stored
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Contents for T {
    const KIND: &'static str = "value";

    #[inline]
    fn write(&mut self, _: WriteTarget<impl FnOnce() -> u64>, out: &mut Writer) -> Result<()> {
        out.value(self)
    }

    #[inline]
    fn read(_: Option<Self>, from: &mut Reader) -> Result<Self> {
        from.value()
    }
}
