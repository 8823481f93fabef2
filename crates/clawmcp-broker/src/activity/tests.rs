use std::fs;
use std::time::Duration;

use clawmcp_config::{Environment, Paths, files};

use super::*;

fn scratch() -> (tempfile::TempDir, Paths) {
    let home = tempfile::tempdir().unwrap();
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    let paths = Paths::resolve(&environment, None).unwrap();
    (home, paths)
}

fn texts(entries: Vec<Entry>) -> Vec<String> {
    let text = |entry: Entry| match entry.event {
        Event::Output { text } | Event::Note { text } | Event::Call { tool: text, .. } => text,
    };
    entries.into_iter().map(text).collect()
}

#[test]
fn writes_by_itself_privately_and_only_when_there_is_something() {
    let (_home, paths) = scratch();
    let (recorder, mut reader) = (Recorder::open(&paths), Reader::open(&paths));
    recorder.flush();
    assert!(reader.read().unwrap().is_empty() && !paths.state_dir().exists());

    recorder.output("../a b", &"é".repeat(5000));
    let written = (0..1000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(10));
        reader.read().unwrap().pop()
    });
    assert_eq!(texts(vec![written.unwrap()]), ["é".repeat(2048) + "…"]);
    let file = store::directory(&paths).join("output----a-b.jsonl");
    assert!(file.exists() && files::loose_mode(&file).is_none());
}

#[test]
fn reads_version_1_and_counts_what_it_cannot() {
    let (_home, paths) = scratch();
    let call = r#"{"version":1,"time":"2026-01-02T03:04:05.000000006Z","pid":7,"server":"docs","kind":"call","tool":"find","durationMs":12,"outcome":"toolError"}"#;
    let newer = call.replace(r#""version":1"#, r#""version":2"#);
    let text = format!("{call}\n{newer}\ndamaged\n{{\"unfinished");
    files::write_private(&store::directory(&paths).join("calls-docs.jsonl"), text).unwrap();
    let mut reader = Reader::open(&paths);
    let events: Vec<_> = reader.read().unwrap().into_iter().map(|entry| entry.event).collect();
    let call = Event::Call { tool: "find".into(), duration_ms: 12, outcome: Outcome::ToolError };
    assert_eq!((events, reader.skipped()), (vec![call], 2));
}

#[test]
fn a_flood_displaces_only_itself() {
    let (_home, paths) = scratch();
    let recorder = Recorder::open(&paths);
    recorder.output("quiet", "once");
    recorder.call("loud", "shout", Duration::ZERO, Outcome::Ok);
    for line in 0..=20_000 {
        recorder.output("loud", &format!("{line:500}"));
        if line % 2000 == 0 {
            recorder.flush();
        }
    }
    let kept = texts(Reader::open(&paths).read().unwrap());
    assert_eq!(kept[..2], ["once", "shout"]);
    assert_eq!(kept.last().unwrap().trim(), "20000");
    assert!(kept.iter().any(|text| text.ends_with("too fast to be kept")));
    let files = fs::read_dir(store::directory(&paths)).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 4 * store::FULL_BYTES, "{bytes}");
}

#[test]
fn a_reader_follows_several_writers_through_rotations() {
    let (_home, paths) = scratch();
    let mut reader = Reader::open(&paths);
    let recorders = [(); 4].map(|()| Recorder::open(&paths));
    for round in 0..30 {
        let line = |writer, number| format!("{round} {writer} {number:300}");
        std::thread::scope(|scope| {
            for (writer, recorder) in recorders.iter().enumerate() {
                scope.spawn(move || {
                    (0..10).for_each(|number| recorder.output("shared", &line(writer, number)));
                    recorder.flush();
                });
            }
        });
        let mut read = texts(reader.read().unwrap());
        read.sort();
        let all = (0..4).flat_map(|writer| (0..10).map(move |number| line(writer, number)));
        assert_eq!(read, all.collect::<Vec<_>>());
    }
}

#[test]
fn the_streams_of_forgotten_servers_make_room() {
    let (_home, paths) = scratch();
    let recorder = Recorder::open(&paths);
    (0..store::MAX_STREAMS + 5).for_each(|server| recorder.note(&server.to_string(), "started"));
    drop(recorder);
    assert_eq!(store::streams(&store::directory(&paths)).unwrap().len(), store::MAX_STREAMS);
}
