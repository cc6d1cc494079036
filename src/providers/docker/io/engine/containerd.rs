//! Where containerd keeps its data. The engine names only its socket, so the rest comes from the
//! running daemon's own arguments and configuration.

use crate::os::System;
use std::io::ErrorKind;

use crate::model::Text;
use crate::os;

const DEFAULT_CONFIG: &str = "/etc/containerd/config.toml";
const DEFAULT_ROOT: &str = "/var/lib/containerd";
const DEFAULT_SOCKET: &str = "/run/containerd/containerd.sock";
/// How the socket ends of a containerd that the engine has started for itself.
const ENGINES_OWN: &str = "/docker/containerd/containerd.sock";

#[derive(Debug, PartialEq)]
struct Daemon {
    socket: Text,
    root: Text,
}

/// The root of the containerd at `socket`. An old engine names no socket, and then there has to be
/// just one. `engine_root` is the engine's own folder.
#[expect(clippy::disallowed_methods, reason = "`None` makes the space unknown")]
pub fn root(system: &System, socket: Option<&str>, engine_root: &Text) -> Option<Text> {
    if socket.is_some_and(|socket| socket.ends_with(ENGINES_OWN)) {
        return Some(engine_root.join("containerd/daemon"));
    }
    let real = |path: &Text| {
        crate::providers::files::io::real(system, path).unwrap_or_else(|_| path.clone())
    };
    let mut roots = Vec::new();
    for arguments in os::arguments_of_all(system, "containerd").ok()? {
        match (Daemon::started_with(&arguments), socket) {
            (Some(daemon), Some(socket)) if real(&daemon.socket) != real(&socket.into()) => {}
            (Some(daemon), _) => roots.push(daemon.root),
            (None, Some(_)) => {}
            (None, None) => return None,
        }
    }
    roots.dedup();
    roots.pop().filter(|_| roots.is_empty())
}

/// The value of `--name VALUE`, `--name=VALUE` or their like with one dash.
fn option(arguments: &[Text], names: &[&str]) -> Option<Text> {
    arguments.iter().enumerate().find_map(|(place, argument)| {
        let flag = argument.utf8()?.strip_prefix('-')?.trim_start_matches('-');
        match flag.split_once('=') {
            Some((name, value)) => names.contains(&name).then(|| value.into()),
            None => arguments
                .get(place + 1)
                .filter(|_| names.contains(&flag))
                .cloned(),
        }
    })
}

impl Daemon {
    /// `None` if its configuration cannot be read.
    #[expect(clippy::disallowed_methods, reason = "`None` makes the space unknown")]
    fn started_with(arguments: &[Text]) -> Option<Self> {
        let file = option(arguments, &["config", "c"]).unwrap_or(DEFAULT_CONFIG.into());
        let config = match std::fs::read_to_string(file.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound && file == DEFAULT_CONFIG.into() => {
                String::new()
            }
            other => other.ok()?,
        };
        Self::configured(arguments, &config)
    }

    #[expect(clippy::disallowed_methods, reason = "`None` makes the space unknown")]
    fn configured(arguments: &[Text], config: &str) -> Option<Self> {
        let config = toml::de::DeTable::parse(config).ok()?.into_inner();
        let text = |value: Option<&toml::Spanned<toml::de::DeValue>>| {
            value?
                .get_ref()
                .as_str()
                .filter(|text| !text.is_empty())
                .map(Text::from)
        };
        let socket = text(
            config
                .get("grpc")
                .and_then(|grpc| grpc.get_ref().as_table()?.get("address")),
        );
        let root = option(arguments, &["root"])
            .or(text(config.get("root")))
            .unwrap_or(DEFAULT_ROOT.into());
        let socket = option(arguments, &["address", "a"])
            .or(socket)
            .unwrap_or(DEFAULT_SOCKET.into());
        // A relative root starts at the daemon's working folder.
        root.starts_with(b"/").then_some(Self { socket, root })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_beats_the_configuration_and_that_beats_the_default() {
        let daemon = |line: &str, config: &str| {
            let arguments: Vec<Text> = line.split(' ').map(Text::from).collect();
            Daemon::configured(&arguments, config)
                .map(|daemon| format!("{} {}", daemon.socket, daemon.root))
        };
        let config = "root = '/data/c'\n[grpc]\naddress = '/run/c.sock'\n";
        assert_eq!(
            daemon("", "disabled_plugins = ['cri']").unwrap(),
            "/run/containerd/containerd.sock /var/lib/containerd"
        );
        assert_eq!(
            daemon("--log-level info", config).unwrap(),
            "/run/c.sock /data/c"
        );
        assert_eq!(daemon("--root=/big -a /s", config).unwrap(), "/s /big");
        assert_eq!(daemon("--root here", config), None);
        assert_eq!(daemon("", "root = "), None);
    }
}
