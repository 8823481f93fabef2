//! What `/proc` tells of a process.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fmt, fs};

use clawmcp_testkit::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process {
    pub(crate) id: u32,
    parent: u32,
    /// Tells it from a later process with the same id.
    started: u64,
    is_zombie: bool,
}

impl Process {
    pub(crate) fn of(id: u32) -> Self {
        Self::find(id).expect("a running process")
    }

    fn find(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let (parent, started) = (fields[1].parse().ok()?, fields[19].parse().ok()?);
        Some(Self { id, parent, started, is_zombie: fields[0] == "Z" })
    }

    fn all() -> Vec<Self> {
        let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
        names.filter_map(|name| Self::find(name.to_str()?.parse().ok()?)).collect()
    }

    /// Those that have this home directory, whoever their parent is by now.
    pub(crate) fn all_in(home: &Path) -> Vec<Self> {
        let variable = format!("HOME={}\0", home.display());
        Self::all().into_iter().filter(|it| it.text("environ").contains(&variable)).collect()
    }

    /// The service of this home, from before it listens.
    pub(crate) fn service(home: &Path) -> Option<Self> {
        let is_service = |it: &Self| it.text("cmdline").contains("\0service\0run\0");
        // A child looks the same until it has become a server.
        Self::all_in(home).into_iter().filter(is_service).min_by_key(|it| it.started)
    }

    /// Empty once it has ended.
    fn text(self, file: &str) -> String {
        let bytes = fs::read(format!("/proc/{}/{file}", self.id)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Zombies count.
    pub(crate) fn descendants(self) -> Vec<Self> {
        let (all, mut family, mut next) = (Self::all(), vec![self], 0);
        while let Some(parent) = family.get(next).map(|process| process.id) {
            family.extend(all.iter().filter(|process| process.parent == parent));
            next += 1;
        }
        family.split_off(1)
    }

    pub(crate) fn is_running(self) -> bool {
        Self::find(self.id).is_some_and(|now| now.started == self.started && !now.is_zombie)
    }

    /// Whether it was still there to be signalled.
    pub(crate) fn signal(self, name: &str) -> bool {
        let mut kill = Command::new("sh");
        kill.args(["-c", &format!("kill -{name} {}", self.id)]).stderr(Stdio::null());
        self.is_running() && kill.status().unwrap().success()
    }

    /// Ends it, and asserts that neither its descendants nor anything else of `home` stays. Returns
    /// how many descendants it had.
    pub(crate) fn assert_leaves_nothing(self, signal: &str, home: &Path) -> usize {
        let family = self.descendants();
        assert!(self.signal(signal));
        let left = || {
            let ours = family.iter().copied().filter(|process| process.is_running());
            ours.chain(Self::all_in(home)).collect::<Vec<_>>()
        };
        eventually("it to end", || (!self.is_running()).then_some(()));
        // Only a process that is killed may go before its servers.
        if signal == "KILL" {
            eventually("its processes to end", || left().is_empty().then_some(()));
        }
        assert_eq!(left(), []);
        family.len()
    }

    pub(crate) fn usage(self) -> Usage {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id)).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
        Usage {
            kibibytes: line
                .expect("a running process")
                .trim_matches([' ', '\t', 'k', 'B'])
                .parse()
                .unwrap(),
            descriptors: fs::read_dir(format!("/proc/{}/fd", self.id)).unwrap().count(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// Resident, without the program's own file.
    pub(crate) kibibytes: usize,
    pub(crate) descriptors: usize,
}

impl Usage {
    /// Prints the median of each quarter of a run. The last may be little above the second, by when
    /// every bounded store has filled.
    pub(crate) fn assert_level(whose: &str, samples: &[Self]) {
        let quarters = [0, 1, 2, 3].map(|index| {
            Self::median(&samples[samples.len() * index / 4..samples.len() * (index + 1) / 4])
        });
        println!("  {whose}, by quarter: {}", quarters.map(|usage| usage.to_string()).join("; "));
        let [_, second, _, last] = quarters;
        assert!(last.kibibytes <= second.kibibytes * 11 / 10 + 2048, "memory does not level off");
        assert!(
            last.descriptors <= second.descriptors * 11 / 10 + 8,
            "descriptors do not level off"
        );
    }

    fn median(samples: &[Self]) -> Self {
        let of = |field: fn(&Self) -> usize| {
            let mut values: Vec<_> = samples.iter().map(field).collect();
            values.sort_unstable();
            values[values.len() / 2]
        };
        Self { kibibytes: of(|usage| usage.kibibytes), descriptors: of(|usage| usage.descriptors) }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tenths = self.kibibytes * 10 / 1024;
        write!(f, "{}.{} MiB, {} descriptors", tenths / 10, tenths % 10, self.descriptors)
    }
}
