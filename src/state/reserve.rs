//! Room that the state keeps for itself, so that it can still be written once the disk is full.

use std::fs;
use std::io::Write;

use super::State;

const BYTES: usize = 256 << 10;

impl State {
    /// Gives the reserve up if the disk is about full, and makes it anew once there is room.
    pub fn tend_reserve(&self) {
        let Ok(disk) = rustix::fs::statvfs(&self.folder) else {
            return;
        };
        let path = self.folder.join("reserve");
        let room = disk.f_bavail.saturating_mul(disk.f_frsize);
        let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
        // Whatever fails here only leaves the state without a reserve.
        if room < BYTES as u64 / 4 || !has_inodes {
            let _ = fs::remove_file(path);
        } else if room > 8 * BYTES as u64
            && let Ok(mut file) = fs::File::create_new(path)
        {
            // Zeros would take no room on a filesystem that compresses.
            let noise = (0..BYTES as u64 / 8).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let _ = file.write_all(&Vec::from_iter(noise.flat_map(u64::to_le_bytes)));
        }
    }
}
