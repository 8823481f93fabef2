use std::sync::Arc;
use std::time::Duration;

use clawmcp_config::{Environment, Paths};

use super::*;
use crate::Oversight;

fn scratch() -> (tempfile::TempDir, Arc<Oversight>) {
    let home = tempfile::tempdir().unwrap();
    let environment = Environment::from_vars([("HOME", home.path().to_str().unwrap())]);
    let oversight = Oversight::of(&Paths::resolve(&environment, None).unwrap());
    (home, oversight)
}

fn directory(home: &tempfile::TempDir) -> PathBuf {
    home.path().join(".openclaw/clawmcp/history")
}

fn tools(oversight: &Oversight, filter: &Filter) -> Vec<String> {
    oversight.history(filter, usize::MAX).unwrap().into_iter().map(|it| it.tool).collect()
}

#[test]
fn a_filter_takes_whole_names_in_their_own_places() {
    let (_home, oversight) = scratch();
    for [client, server, tool] in [["a", "b", "[\"c\n"], ["b", "a", "d"], ["ab", "b", "a"]] {
        oversight.record(&Record::new(client, server, tool, Outcome::Ok));
    }
    oversight.flush();
    for (names, expected) in [
        ([None, None, None], &["[\"c\n", "d", "a"][..]),
        ([Some("a"), None, None], &["[\"c\n"]),
        ([None, Some("b"), None], &["[\"c\n", "a"]),
        ([Some("a"), None, Some("[\"c\n")], &["[\"c\n"]),
        ([Some("b"), Some("a"), Some("d")], &["d"]),
        ([Some("b"), Some("b"), None], &[]),
    ] {
        let [client, server, tool] = names.map(|name| name.map(str::to_owned));
        assert_eq!(tools(&oversight, &Filter { client, server, tool, since: Time(0) }), expected);
    }
}

#[test]
fn the_last_line_of_an_approval_counts_and_half_a_line_costs_no_other() {
    let (home, oversight) = scratch();
    let mut follower = oversight.follow(Filter::default()).unwrap();
    let mut record = Record::new("c", "s", "t", Outcome::Unfinished);
    record.approval = Some("1".into());
    oversight.record_durably(&record).unwrap();
    assert_eq!(oversight.history(&Filter::default(), 9).unwrap(), [record.clone()]);

    let path = segments(&directory(&home)).unwrap().remove(0).path;
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "\n[1,17").unwrap();
    assert_eq!(follower.read().unwrap(), []);
    record.outcome = Outcome::Ok;
    oversight.record_durably(&record).unwrap();
    assert_eq!(oversight.history(&Filter::default(), 9).unwrap(), [record.clone()]);
    assert_eq!((follower.read().unwrap(), follower.read().unwrap()), (vec![record], vec![]));
}

#[test]
fn what_is_too_old_or_too_much_goes_when_a_file_is_begun() {
    let (home, oversight) = scratch();
    let file = |days: u32, bytes| {
        let name = format!("{}.0.jsonl", day(Time::now().minus(Duration::from_hours(24) * days)));
        let path = directory(&home).join(name);
        clawmcp_config::files::open_private(&path).unwrap().set_len(bytes).unwrap();
        path
    };
    let begin_file = || {
        std::fs::remove_file(file(0, 0)).unwrap();
        oversight.record_durably(&Record::new("c", "s", "t", Outcome::Ok)).unwrap();
    };
    let (old, young) = (file(92, 1), file(88, 1));
    begin_file();
    assert_eq!((old.exists(), young.exists()), (false, true));
    let (over, large) = (file(3, 300 << 20), file(2, 300 << 20));
    begin_file();
    assert_eq!((young.exists(), over.exists(), large.exists()), (false, false, true));
}

#[test]
fn nothing_is_removed_while_the_settings_cannot_be_read() {
    let (home, oversight) = scratch();
    let old = directory(&home).join("2020-01-01.0.jsonl");
    clawmcp_config::files::write_private(&old, "").unwrap();
    std::fs::write(oversight.rules_place(), "{settings: {historyDays: 9000}").unwrap();
    oversight.record_durably(&Record::new("c", "s", "t", Outcome::Refused)).unwrap();
    assert!(old.exists());
}
