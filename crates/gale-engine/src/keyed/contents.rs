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
    /// Whether earlier snapshots have contents under this key.
    pub is_stored: bool,
    /// Identifies the state and the key. A collection that was moved to another key must be written whole.
    pub id: F,
}

impl<F: FnOnce() -> u64> WriteTarget<F> {
    /// Whether only changes need writing, because `last` names this same target. It then sets `last` to this one.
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
