//! Files that only vouch for another.

use crate::model::Text;

const ENDINGS: &str = "md5 md5sum sha sha1 sha1sum sha224 sha256 sha256sum sha384 sha512 sha512sum sha3 \
    b2 b2sum b3 blake2 blake2b blake3 xxh xxh64 xxh128 crc crc32 sfv sum checksum digest \
    asc sig sign signature minisig sigstore";

/// `db.dump` for `db.dump.sha256.asc`, and for `db.dump` itself.
pub fn subject(path: &Text) -> Text {
    let Some(dot) = path.iter().rposition(|&byte| byte == b'.') else {
        return path.clone();
    };
    let is_its_ending = |ending: &str| ending.as_bytes().eq_ignore_ascii_case(&path[dot + 1..]);
    if ENDINGS.split(' ').any(is_its_ending) {
        subject(&path[..dot].into())
    } else {
        path.clone()
    }
}
