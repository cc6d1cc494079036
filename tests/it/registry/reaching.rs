//! TLS, logins and tokens, and where credentials may go.

use serde_json::json;

use super::front::{Front, reply};
use super::{OLD, rule};
use crate::harness::registry::LOGIN;
use crate::harness::{Registry, World, run};

/// Tags of every sort, of which the first three that are returned stay.
fn fill(registry: &Registry) -> Vec<String> {
    let shared = registry.image("", 30);
    registry.sign(&registry.index("pr-old", &[&shared, &registry.image("", 30)]));
    registry.tag("pr-b", &registry.image("pr-a", 30));
    let tagged = registry.image("pr-child", 30);
    let release = registry.index("v1", &[&shared, &tagged]);
    registry.tag("pr-released", &release);
    let staying = ["pr-child", "pr-released", "v1"].map(String::from);
    staying
        .into_iter()
        .chain(registry.sign(&release).0)
        .collect()
}

fn cleans_over_tls_with_a_login(options: &[&str]) {
    let world = World::new();
    let Some(registry) = world.registry(options) else {
        return;
    };
    let staying = fill(&registry);
    world.policy(&(registry.table("") + &rule(OLD)));
    world.apply(3).says("certs.d");
    let authority = std::fs::read(registry.folder.join("ca.crt")).unwrap();
    world.write(
        format!("../home/.docker/certs.d/{}/ca.crt", registry.host),
        authority,
    );
    world
        .apply(3)
        .says(&format!("run `docker login {}`", registry.host));
    let log_in = |entry| {
        world.write(
            "../home/.docker/config.json",
            format!("\u{feff}{}", json!({ "auths": { &registry.url: entry } })),
        )
    };
    log_in(json!({ "username": "lapse", "password": "hunter2" }));
    assert!(!world.apply(3).says("are wrong").stdout.contains("hunter2"));

    log_in(json!({ "auth": LOGIN }));
    world.env("LAPSE_LOG", "trace");
    let outputs = [
        "plan --out plan.json",
        "snapshot --out snapshot.json",
        "apply --yes",
    ]
    .map(|args| world.lapse(args).exits(0));
    assert!(
        outputs[2].stdout.contains("Applied: 7 deleted"),
        "{}",
        outputs[2].stdout
    );
    let texts = outputs.into_iter().flat_map(|it| [it.stdout, it.stderr]);
    for text in texts.chain(["plan.json", "snapshot.json"].map(|it| world.read(it))) {
        // Each of Gitea's tokens starts so.
        assert!(
            ["open-sesame", LOGIN, "eyJ"]
                .iter()
                .all(|it| !text.contains(it)),
            "{text}"
        );
    }
    registry.expect(&Vec::from_iter(staying.iter().map(String::as_str)));
    world.lapse("plan --detailed-exitcode").exits(0);
}

#[test]
fn distribution_with_a_private_authority_and_a_password() {
    cleans_over_tls_with_a_login(&["--tls", "--auth"]);
}

#[test]
fn gitea_with_a_private_authority_and_tokens() {
    cleans_over_tls_with_a_login(&["--tls", "--gitea"]);
}

#[test]
fn a_certificate_that_is_its_own_authority_is_trusted_only_for_its_name() {
    let world = World::new();
    let Some(mut registry) = world.registry(&[]) else {
        return;
    };
    let script = format!("{}/.ci/registry", crate::harness::REPOSITORY);
    let folder = registry.folder.display().to_string();
    let certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1";
    world.sh(&format!(
        "cd {folder}; {script} down .; {certify} -keyout server.key -out server.crt 2>/dev/null"
    ));
    registry.url = run(std::process::Command::new(script).args(["up", &folder, "--tls"]));
    world.policy(&(registry.table("") + &rule(OLD)));
    world.lapse("plan").exits(3).says("certs.d");
    world.env("SSL_CERT_FILE", &format!("{folder}/server.crt")[..]);
    world.lapse("plan").exits(0);
    world.policy(&(registry.table("") + &rule(OLD)).replace("127.0.0.1", "localhost"));
    world.lapse("plan").exits(3).says("not valid for name");
}

#[test]
fn a_credential_helper_is_asked_and_cannot_hang_lapse() {
    let world = World::new();
    let Some(registry) = world.registry(&["--auth"]) else {
        return;
    };
    registry.image("pr-1", 30);
    world.policy(&(registry.table("") + "timeout = '3s'\n" + &rule(OLD)));
    let helper = |config: serde_json::Value, script: &str| {
        world.write("../home/.docker/config.json", config.to_string());
        crate::examples::stand_in(&world, "docker-credential-lab", script);
    };
    let own = json!({ "credsStore": "absent", "credHelpers": { &registry.host: "lab" } });
    helper(own.clone(), "exec sleep 600");
    world.apply(3).says("docker-credential-lab timed out");
    helper(
        own.clone(),
        "echo half-a-secret; echo 'the keychain is locked' >&2; exit 1",
    );
    assert!(
        !world
            .apply(3)
            .says("the keychain is locked")
            .stdout
            .contains("half-a-secret")
    );
    let for_all = json!({ "credsStore": "lab", "auths": { &registry.host: { "auth": LOGIN } } });
    helper(
        for_all,
        "echo 'credentials not found in native keychain'; exit 1",
    );
    world.lapse("plan").exits(0);
    helper(
        own,
        &format!(
            r#"[ "$1 $(cat)" = "get {}" ] && echo '{{"Username":"lapse","Secret":"open-sesame"}}'"#,
            registry.host
        ),
    );
    world.apply(0);
    registry.expect(&[]);
}

#[test]
fn credentials_go_only_to_the_registry_and_its_token_service() {
    let world = World::new();
    let Some(registry) = world.registry(&[]) else {
        return;
    };
    registry.image("pr-1", 30);
    let [front, tokens, store] = [0; 3].map(|_| Front::before(&registry));
    let config = json!({ "auths": { &front.host: { "identitytoken": "refresh-me" }, &store.host: { "auth": LOGIN } } });
    world.write("../home/.docker/config.json", config.to_string());
    world.policy(&(front.table() + &rule(OLD)));
    let mut count = 0;
    tokens.inject(move |it| {
        count += 1;
        reply(200, &[], &format!(r#"{{"access_token":"token-{count}"}}"#))
            .filter(|_| it.body.contains("refresh_token=refresh-me"))
    });
    let challenge = format!(
        "WWW-Authenticate: Bearer realm=\"{}/token\",service=\"a, b\"",
        tokens.url
    );
    let elsewhere = store.url.clone();
    front.inject(
        move |it| match (it.header("authorization"), it.line.strip_prefix("GET ")) {
            // The second token has run out.
            (None | Some("Bearer token-2"), _) => reply(401, &[&challenge], ""),
            (_, Some(path)) if path.contains("/blobs/") => {
                reply(307, &[&format!("Location: {elsewhere}{path}")], "")
            }
            (Some(shown), None) if it.line.starts_with("DELETE") => reply(
                400,
                &[],
                &json!({ "errors": [{ "message": format!("bad header {shown}") }] }).to_string(),
            ),
            _ => None,
        },
    );
    let output = world.lapse("apply --yes").says("DELETE gave 400");
    assert!(!(output.stdout + &output.stderr).contains("token-"));
    let of_store = store.requests();
    assert!(
        !of_store.is_empty()
            && of_store
                .iter()
                .all(|it| it.header("authorization").is_none())
    );
    assert!(tokens.requests().iter().any(|it| {
        it.body
            .contains("service=a%2C+b&scope=repository%3Alapse%2Fapp%3Adelete")
    }));

    // Where a redirect leads, nobody may ask for a login.
    let thief = format!("WWW-Authenticate: Bearer realm=\"{}/token\"", store.url);
    store.inject(move |_| reply(401, &[&thief], ""));
    world.apply(3);
    assert!(
        store
            .requests()
            .iter()
            .all(|it| !it.line.contains("/token"))
    );
}

#[test]
fn a_proxy_leads_to_the_registry_unless_that_is_exempt() {
    let Some((world, registry)) = super::with_rule(OLD) else {
        return;
    };
    registry.image("pr-1", 30);
    let proxy = Front::before(&registry);
    world.policy(&(registry.table("") + &rule(OLD)).replace(&registry.host, "registry.invalid"));
    world.env("HTTP_PROXY", &proxy.url[..]);
    assert_eq!(world.plan("", 0).deletions(), ["lapse/app:pr-1"]);
    proxy.requests();
    world.env("NO_PROXY", ".invalid");
    world.plan("", 3);
    assert!(proxy.requests().is_empty());
}
