//! Windows and joins, on the engine's keyed state, timers and watermarks.
