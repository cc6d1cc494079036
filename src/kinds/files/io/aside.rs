//! The name that a folder has during the last look at it: `.lapse-aside-PID.START-NAME`.
//!
//! It says where the folder belongs, and which process is looking. So after a crash the folder can
//! be put back with no state, even on a full disk.

use std::os::fd::AsFd;
use std::sync::LazyLock;

use rustix::io::Result;

use super::Touched;
use super::parent::Parent;
use super::touched::Stamps;
use crate::kinds::files::readings::{ASIDE_PREFIX, Aside, AsideState};
use crate::model::{Text, last_part, parent_of};
use crate::os::sys::{self, Meta, if_present};
use crate::os::{self, shares};

static OWN: LazyLock<(u32, u64)> = LazyLock::new(os::own_pid_and_ticks);

pub fn name_for(name: &[u8]) -> Text {
    let (pid, ticks) = *OWN;
    [format!("{ASIDE_PREFIX}{pid}.{ticks:x}-").as_bytes(), name]
        .concat()
        .as_slice()
        .into()
}

/// The process, and the folder's own name.
fn parse(name: &[u8]) -> Option<((u32, u64), &[u8])> {
    let rest = name.strip_prefix(ASIDE_PREFIX.as_bytes())?;
    let (process, own) = rest.split_at(rest.iter().position(|&byte| byte == b'-')?);
    let (pid, ticks) = str::from_utf8(process).ok()?.split_once('.')?;
    let process = (pid.parse().ok()?, u64::from_str_radix(ticks, 16).ok()?);
    Some((process, &own[1..])).filter(|(_, own)| !matches!(*own, b"" | b"." | b".."))
}

/// What the folder at `path`, in the open folder `at`, is. `None` unless another run has set it aside.
pub fn recognise(
    at: impl AsFd,
    path: &Text,
    meta: &Meta,
    touched: &Touched,
) -> Result<Option<Aside>> {
    let Some(((pid, ticks), name)) = parse(last_part(path)).filter(|_| !touched.contains(meta.id))
    else {
        return Ok(None);
    };
    // To put back what a run still looks at, as one in another pid namespace, only makes it skip that.
    let is_running = os::process(pid).is_ok_and(|found| found.is_some_and(|it| it.ticks == ticks));
    let state = if is_running && (pid, ticks) != *OWN {
        AsideState::InHand
    } else if if_present(sys::meta(at, name))?.is_some() {
        AsideState::Displaced
    } else {
        AsideState::Abandoned
    };
    let origin = Text::from(parent_of(path).unwrap_or(b"/")).join(name);
    Ok(Some(Aside {
        path: path.clone(),
        origin,
        state,
    }))
}

/// Renames the folder `meta` within `parent`, never over anything. The caller has told `touched`
/// that this begins.
pub fn rename(
    parent: &Parent,
    meta: &Meta,
    from: &[u8],
    to: &[u8],
    touched: &Touched,
) -> Result<()> {
    if !to.starts_with(ASIDE_PREFIX.as_bytes()) {
        parent.expect(to);
    }
    let renamed = sys::rename_to_free(&parent.open, from, &parent.open, to);
    let now_at = if renamed.is_ok() { to } else { from };
    // A rename moves only the ctime. If the mtime has moved too, somebody has been in the folder.
    let after = sys::meta(&parent.open, now_at).ok();
    touched.end(
        meta.id,
        after.map(|after| Stamps {
            modified: meta.modified,
            changed: after.changed,
        }),
    );
    renamed
}

/// Puts back a folder that an earlier run has abandoned.
pub fn put_back(aside: &Aside, touched: &std::sync::Arc<Touched>) -> std::io::Result<()> {
    let (Aside { path, origin, .. }, touched) = (aside.clone(), touched.clone());
    let attempt = move || {
        let parent = Parent::reach(parent_of(&path).unwrap_or(b"/"), &touched)?;
        let meta = sys::meta(&parent.open, last_part(&path))?;
        touched.begin_again(&meta);
        rename(
            &parent,
            &meta,
            last_part(&path),
            last_part(&origin),
            &touched,
        )
    };
    Ok(shares::on(&aside.path, attempt)??)
}
