//! Keeps memory flat over reconnections.
//!
//! Once glibc has freed one frame, it puts later ones in its arenas, where they stay resident after they are freed.
//! Each connection has new threads, which land in other arenas, so that every arena comes to hold a set of frames.

#![allow(unsafe_code)]

/// Call it before starting threads.
pub fn give_frames_back() {
    #[cfg(target_env = "gnu")]
    for (parameter, value) in [(libc::M_MMAP_THRESHOLD, 1_000_000), (libc::M_ARENA_MAX, 2)] {
        // SAFETY: it takes no pointers, and refuses values that it cannot use.
        unsafe { libc::mallopt(parameter, value) };
    }
}

/// Releases the pages that earlier connections used for packets and decoder tables. glibc shrinks an arena only from
/// the top, where something lasting soon lands. Other threads may wait some milliseconds, so call it once a connection.
pub fn give_holes_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointers, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
}
