//! What the command asks of S3, and as whom. A small stand-in holds keys that a real test server would tidy up.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::put;
use crate::command::{Outcome, offline};

type Objects = &'static [(&'static str, &'static str)];

struct Store {
    endpoint: String,
    /// The head of each request.
    requests: Arc<Mutex<Vec<String>>>,
    home: TempDir,
}

impl Store {
    fn with(objects: Objects) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap(), objects, &seen)));
        Self { endpoint, requests, home: TempDir::new().unwrap() }
    }

    /// It has no keys, and even the machine's role would be asked for here.
    fn convert(&self, key: &str) -> Command {
        let mut command = offline(&["convert", &format!("s3://lake/{key}"), "--format=csv"]);
        command.env_clear().env("HOME", self.home.path());
        command.env("AWS_ENDPOINT_URL", &self.endpoint).env("AWS_METADATA_ENDPOINT", &self.endpoint);
        command
    }

    fn convert_with_keys(&self, key: &str) -> Command {
        let mut command = self.convert(key);
        command.env("AWS_ACCESS_KEY_ID", "variable").env("AWS_SECRET_ACCESS_KEY", "secret");
        command
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn answer(mut stream: &TcpStream, objects: Objects, seen: &Mutex<Vec<String>>) {
    let lines: Vec<_> = BufReader::new(stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let Some(target) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let target = target.replace("%2F", "/");
    seen.lock().unwrap().push(lines.join("\n"));
    let object = objects.iter().find(|(key, _)| target.strip_prefix("/lake/") == Some(key));
    let (status, body) = match (target.split_once('?'), object) {
        (Some((_, query)), _) => (200, listing(objects, query)),
        (_, Some((_, text))) => (if lines[0].starts_with("GET") { 206 } else { 200 }, text.to_string()),
        _ => (404, String::new()),
    };
    let len = body.len();
    let range = format!("Content-Range: bytes 0-{}/{len}", len.saturating_sub(1));
    let body = if lines[0].starts_with("HEAD") { "" } else { &body };
    _ = write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {len}\r\n{range}\r\n\r\n{body}");
}

/// One entry on each page.
fn listing(objects: Objects, query: &str) -> String {
    let field = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let prefix = field("prefix").unwrap_or_default();
    let entry = |(key, text): &(&str, &str)| match key.strip_prefix(prefix)?.find('/').zip(field("delimiter")) {
        Some((slash, _)) => {
            Some(format!("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", &key[..=prefix.len() + slash]))
        }
        None => Some(format!(
            "<Contents><Key>{key}</Key><Size>{}</Size><LastModified>2026-07-01T00:00:00Z</LastModified></Contents>",
            text.len()
        )),
    };
    let mut entries: Vec<_> = objects.iter().filter_map(entry).collect();
    entries.dedup();
    let page: usize = field("continuation-token").map_or(0, |token| token.parse().unwrap());
    let next =
        (page + 1 < entries.len()).then(|| format!("<NextContinuationToken>{}</NextContinuationToken>", page + 1));
    format!(
        "<ListBucketResult>{}{}</ListBucketResult>",
        entries.get(page).map_or("", |it| it),
        next.unwrap_or_default()
    )
}

#[test]
fn a_pattern_lists_only_its_own_prefix() {
    let store = Store::with(&[
        ("day-1.csv", "n\n1\n"),
        ("day-2.csv", "n\n2\n"),
        ("day-3/a.csv", "n\n3\n"),
        ("other//a.csv", "n\n4\n"),
    ]);
    for (pattern, rows) in [("day-*.csv", "n\n1\n2\n"), ("day-*", "n\n1\n2\n3\n"), ("day-?/*.csv", "n\n3\n")] {
        assert_eq!(store.convert_with_keys(pattern).text(), rows);
        let mut listings = store.take_requests().into_iter().filter(|head| head.contains("list-type")).peekable();
        assert!(listings.peek().is_some() && listings.all(|head| head.contains("prefix=day-")), "{pattern}");
    }
    assert_eq!(store.convert_with_keys("*.csv").text(), "n\n1\n2\n");
}

#[test]
fn a_key_with_a_stray_slash_is_never_taken_for_another() {
    let store = Store::with(&[("/a.csv", "n\n1\n"), ("a.csv", "n\n2\n"), ("d/b.csv", "n\n3\n")]);
    for key in ["/a.csv", "d//b.csv", "/", "/*.csv", "d//"] {
        store.convert_with_keys(key).fails_with("leading or doubled slash");
    }
    store.convert_with_keys("").fails_with("differs from a.csv only by a slash");
    assert_eq!(store.convert_with_keys("*.csv").text(), "n\n2\n");
}

#[test]
fn a_profile_is_honoured_or_refused() {
    let store = Store::with(&[("a.csv", "n\n1\n")]);
    let credentials = "[default]\naws_access_key_id=usual\naws_secret_access_key=hunter2\n\n\
        [work]\n# Temporary.\naws_access_key_id = worker\naws_secret_access_key = hunter2\naws_session_token = t==\n\
        [role]\naws_access_key_id = source\naws_secret_access_key = hunter2\n";
    let config = "[profile work]\nregion = eu-north-1\nsts =\n  region = other\n\
        [profile role]\nrole_arn = arn\n[profile login]\nsso_session = firm\n[profile bare]\nregion = eu-north-1\n";
    put(store.home.path().join(".aws/credentials"), credentials);
    put(store.home.path().join(".aws/config"), config);
    let all_have = |words: &[&str]| {
        let requests = store.take_requests();
        let has_words = |head: &String| words.iter().all(|word| head.contains(word));
        assert!(!requests.is_empty() && requests.iter().all(has_words), "{requests:?}");
    };

    assert_eq!(store.convert("a.csv").env("AWS_PROFILE", "work").text(), "n\n1\n");
    all_have(&["Credential=worker/", "/eu-north-1/", "x-amz-security-token: t=="]);
    store.convert_with_keys("a.csv").env("AWS_PROFILE", "login").text();
    all_have(&["Credential=variable/"]);
    let moved = put(store.home.path().join("keys"), credentials.replace("worker", "moved"));
    store.convert("a.csv").env("AWS_PROFILE", "work").env("AWS_SHARED_CREDENTIALS_FILE", moved).text();
    all_have(&["Credential=moved/"]);

    for (profile, cause) in [("role", "role_arn"), ("login", "sso_session"), ("bare", "has no"), ("typo", "neither")] {
        let message = store.convert("a.csv").env("AWS_PROFILE", profile).fails_with(cause);
        assert!(message.contains("AWS_PROFILE") && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(store.take_requests(), [""; 0]);
}
