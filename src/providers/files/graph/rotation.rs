//! The rotation family of a log file.
//!
//! Two logs that are taken for one family share a floor, and one of them loses it. So a number is taken
//! off only where it can hardly be a host, a port or a job.

use crate::model::number_in;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::model::Text;

/// Stand for parts of the patterns below.
const PARTS: [(&str, &str); 7] = [
    (
        "<DATE>",
        r"(<YEAR>[-_.]?<MONTH>[-_.]?<DAY>|(<MONTH>[-_.]<DAY>|<DAY>[-_.]<MONTH>)[-_.]<YEAR>)",
    ),
    // Hours, and perhaps minutes, seconds, a fraction and a zone.
    (
        "<TIME>",
        r"[-_. T]?([01]\d|2[0-3])([-_.:]?[0-5]\d([-_.:]?[0-6]\d([-_.,]?\d{3}(\d{3}){0,2})?)?)?(Z|UTC|\+\d\d:?\d\d)?",
    ),
    // Which file of its day it is, just before the extension.
    ("<INDEX>", r"([-_.]\d{1,3})?"),
    ("<YEAR>", r"(19|20)\d\d"),
    ("<MONTH>", r"(0[1-9]|1[0-2])"),
    ("<DAY>", r"(0[1-9]|[12]\d|3[01])"),
    ("<EXTENSION>", r"(log|txt|out|err|json|jsonl|ndjson|csv)"),
];

/// What rotation adds to a name, in the order that it is taken off. The groups `before` and `after` stay.
const MARKS: [&str; 15] = [
    r"(?i)(\.tar)?\.(gz|tgz|bz2|xz|zst|zstd|lz4|lzma|zip|z|7z|br)$",
    r"\.(old|bak|backup|prev|current)$",
    // journald
    r"@[0-9a-f]{16,32}(-[0-9a-f]{16}){1,2}(?<after>\.journal)~?$",
    // A date, with glog's pid after it or with an index.
    r"\.<DATE>-\d{6}\.\d+$",
    r"(^|[-_.]+|(?<before>[A-Za-z]))<DATE>(<TIME>)?<INDEX>(?<after>$|\.[A-Za-z])",
    r"(^|[-_.]+|(?<before>[A-Za-z]))<DATE>(<TIME>)?(?<after>[-_.])",
    // A month or a week.
    r"[-_.]+<YEAR>[-_.](<MONTH>|W[0-5]\d)<INDEX>(?<after>$|\.[A-Za-z])",
    r"(?<before>\.<EXTENSION>)[-_.]<YEAR>-?W?[0-5]\d$",
    r"(?<before>[A-Za-z])20\d\d<MONTH>(_\d{3})?(?<after>\.<EXTENSION>)$",
    // Seconds or milliseconds since 1970.
    r"[-_.]+1[3-9]\d{8}(\d{3})?(?<after>$|\.[A-Za-z])",
    // IIS, and PostgreSQL's weekdays.
    r"^(?<before>u_[a-z]{2})\d{6}(\d\d)?",
    r"[-_.](Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?<after>$|\.[A-Za-z])",
    // A generation. Ports are higher, or are 80 with no extension before it.
    r"(?<before>\.<EXTENSION>)\.([1-3]?\d?\d|0\d+)$",
    r"(?<before>^[^.]*|[^\d.])\.([0-79]?\d|8[1-9]|[1-3]\d\d|0\d+)$",
    r"(?<before>[^\d.])\.([0-79]?\d|8[1-9])(?<after>\.<EXTENSION>)$",
];

/// Hides an address from the marks. No name has this byte.
const HIDDEN: &[u8] = b"/";

fn compile(pattern: &str) -> Regex {
    let spell_out = |pattern: String, (name, part): &(&str, &str)| pattern.replace(name, part);
    let pattern = PARTS.iter().fold(pattern.to_owned(), spell_out);
    Regex::new(&format!("(?-u){pattern}")).expect("a tested pattern")
}

/// `app.log` for `app.log.2.gz`, `app.log-20260101` and `app-2026-01-01.log`.
pub fn family(name: &[u8]) -> Text {
    static REGEXES: LazyLock<[Regex; 15]> = LazyLock::new(|| MARKS.map(compile));
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let octet = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
        compile(&format!(
            r"(^|[^\d.]|[^\d]\.)(?<address>({octet}\.){{3}}{octet})($|[^\d])"
        ))
    });
    // svlogd, multilog and s6-log
    if name.len() == 27 && name.starts_with(b"@4000") {
        return "current".into();
    }
    let address = ADDRESS
        .captures(name)
        .and_then(|found| found.name("address"));
    let mut family = match address {
        Some(it) => [&name[..it.start()], HIDDEN, &name[it.end()..]].concat(),
        None => name.to_vec(),
    };
    let kept = |found: &Captures| {
        let groups = ["before", "after"]
            .into_iter()
            .filter_map(|group| found.name(group));
        groups
            .flat_map(|group| group.as_bytes().to_vec())
            .collect::<Vec<u8>>()
    };
    for regex in REGEXES.iter() {
        if regex.is_match(&family) {
            family = regex.replace(&family, kept).into_owned();
        }
    }
    let pieces: Vec<&[u8]> = family.split(|byte| [*byte] == HIDDEN).collect();
    pieces
        .join(address.map_or(HIDDEN, |it| it.as_bytes()))
        .as_slice()
        .into()
}

/// Whether rotation has marked the name.
pub fn is_rotated(name: &[u8]) -> bool {
    let may_be = name.iter().any(u8::is_ascii_digit) || !name.ends_with(b".log");
    may_be && &family(name)[..] != name
}

pub fn has_date(name: &[u8]) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        compile(r"(^|[^\d])(<DATE>|(1[3-9]\d{8}|20\d\d-(0[1-9]|1[0-2]|W[0-5]\d))($|[^\d]))")
    });
    DATE.is_match(name)
}

/// 2 for `app.log.2.gz` and `app.2.log.gz`, and 0 for a name that rotation has not numbered.
pub fn number(name: &[u8]) -> u16 {
    let number = |part: &[u8]| number_in(part).filter(|_| part.len() <= 3);
    name.rsplit(|&byte| byte == b'.')
        .take(3)
        .find_map(number)
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn compressing_a_log_changes_neither_its_family_nor_its_number(
            stem in "[a-cé](log|2026|01|99999999999|[._@T~0-9-]){0,8}", number in 1..99u8
        ) {
            let [plain, packed] = ["", ".gz"].map(|ending| format!("{stem}.log.{number}{ending}").into_bytes());
            assert_eq!(family(&plain), family(&packed));
            assert_eq!(super::number(&plain), super::number(&packed));
            assert!(family(stem.as_bytes()).len() <= stem.len() + 4);
        }
    }

    #[test]
    fn a_month_or_a_week_is_a_date_and_a_build_number_is_not() {
        assert!(has_date(b"dump-2026-10.sql"));
        assert!(has_date(b"dump-2026-W41.sql"));
        assert!(!has_date(b"build-2026-13"));
    }

    /// Each line is a scheme, its family, and names in it.
    const SCHEMES: &str = "\
        logrotate app.log app.log app.log.1 app.log.10.GZ app.log.80 app.log.365.xz app.log.001 app.log.old
        dateext app.log app.log-20260101 app.log-20260101.gz app.log-2026010113 app.log-20260101-1767225600
        dateformat app.log app.log-1767225600 app.log.1767225600.gz app.log-2026-01-01-13.gz app.log-202601
        extension app.log app.1.log app.2.log.gz app-20260101.log app_20260101T120000Z.log
        syslog messages messages.1 messages.2.gz messages.0.bz2 messages-20260101
        log4j app.log app.log.2026-01-01 app.log.2026-01-01-13-30 app.log.2026-01 app.log.2026-52
        log4j2 app.log app-2025-12-25-1.log.gz app-2025-12-25-13-2.log.gz app-12-25-2025-1.log.gz app-2025-12-1.log
        logback app.log app.2026-01-01.log app.2026-01-01.3.log.zst app-2026-01-01_13.12.log app.log.2026-01-01.0.gz
        serilog log.txt log20251225.txt log20251225_001.txt log2025122513.txt log202512251330.txt log202512.txt log-20251225.txt
        loguru file.log file.2025-12-25_12-00-00_123456.log file.2025-12-25_12-00-00_123456.2.log.tar.gz
        python app.log app.log.2026-01-01_13 app.log.2026-01-01_13-30-00
        pm2 api-out.log api-out__2025-12-25_00-00-00.log api-out__2025-12-24_00-00-00.log.gz
        pm2-cluster api-out-1.log api-out-1__2025-12-25_00-00-00.log
        journald system.journal system@0005f1c2a3b4c5d6-0123456789abcdef.journal~
        journald user-1000.journal user-1000@0123456789abcdef0123456789abcdef-0000000000000001-0005f1c2a3b4c5d6.journal
        npm -debug-0.log 2025-12-25T12_00_00_123Z-debug-0.log 2025-12-24T11_00_00_456Z-debug-0.log
        lumberjack app.log app-2025-12-25T12-00-00.000.log.gz
        kubelet 0.log 0.log.20251225-120000 0.log.20251225-120000.gz
        docker 3f2a-json.log 3f2a-json.log.1 3f2a-json.log.2.gz
        glog app.web1.root.log.INFO app.web1.root.log.INFO.20251225-120000.4711
        mongod mongod.log mongod.log.2025-12-25T12-00-00
        postgres postgresql.log postgresql-2025-12-25_120000.log postgresql-Mon.log
        mysql mysql-bin mysql-bin.000123
        tomcat localhost_access_log.txt localhost_access_log.2025-12-25.txt
        rotatelogs access.log access.1767225600.log access.log.1767225600
        beats filebeat.ndjson filebeat-20251225.ndjson filebeat-20251225-1.ndjson
        jvm gc.log gc.log.0 gc.log.3.current
        iis u_ex.log u_ex251225.log
        svlogd current current @400000006946a7c512345678.s
        runner Worker-utc.log Worker_20251225-120000-utc.log
        daily .log 2025-12-25.log 20251224.log
        host log.192.0.2.10 log.192.0.2.10.1 log.192.0.2.10.old log.192.0.2.10-20260101.gz
        host 10.0.0.1.log 10.0.0.1.log.1 10.0.0.1-2026-01-01.log
        host web01 web01.1 web01.2.gz
        port redis-6379.log redis-6379.log.1 redis-6379-2026-01-01.log";

    #[test]
    fn the_names_of_each_scheme_are_one_family() {
        let mut wrong = Vec::new();
        for line in SCHEMES.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            let found = words[2..]
                .iter()
                .map(|name| (words[0], *name, family(name.as_bytes())));
            wrong.extend(found.filter(|(.., found)| *found != words[1].into()));
        }
        assert_eq!(wrong, []);
    }

    #[test]
    fn a_host_a_port_or_a_job_is_no_rotation() {
        let names = "job-41.log worker2.log build-123456789.log job-202512.log php7.4.log 10.0.0.1.log \
                     log.192.0.2.10 node_001.log web-1.log app.8080.log app.80.log access.log.8080 \
                     access.log.443 access.80 ip-10-0-0-1.log app.log.31337";
        for name in names.split_whitespace() {
            assert_eq!(family(name.as_bytes()), name.into());
        }
        for [one, other] in [
            ["2025-12-25-10.0.0.1.log", "2025-12-25-10.1.0.1.log"],
            ["app-2025-12-25-8080.log", "app-2025-12-25-8081.log"],
            ["2025-12-25-web-1.log", "2025-12-25-web-2.log"],
        ] {
            assert_ne!(family(one.as_bytes()), family(other.as_bytes()));
        }
    }
}
