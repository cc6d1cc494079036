//! What sort of filesystem a mount has.

use crate::model::Text;

/// Those that other hosts can mount too. For FUSE, each is the part after `fuse.`.
const NETWORK: &str = "9p afpfs afs beegfs ceph ceph-fuse cifs coda curlftpfs davfs davfs2 drvfs gcsfuse gfs2 glusterfs \
    goofys gpfs juicefs lustre mfs mountpoint-s3 nfs nfs4 ocfs2 rclone s3fs seaweedfs smb3 smbfs sshfs vboxsf \
    virtiofs vmhgfs-fuse webdav";

#[derive(Default)]
pub struct Filesystem {
    pub point: Text,
    pub is_network: bool,
    pub is_memory: bool,
}

impl Filesystem {
    pub(super) fn new(point: &Text, kind: &[u8], source: &[u8]) -> Self {
        let name = kind.strip_prefix(b"fuse.").unwrap_or(kind);
        // FUSE's other network filesystems name their server: `host:path`.
        let names_a_server =
            kind.starts_with(b"fuse") && source.contains(&b':') && !source.starts_with(b"/");
        Self {
            point: point.clone(),
            is_network: names_a_server || NETWORK.split(' ').any(|known| known.as_bytes() == name),
            is_memory: matches!(kind, b"tmpfs" | b"ramfs"),
        }
    }
}
