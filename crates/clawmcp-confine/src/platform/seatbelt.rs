//! macOS: `sandbox-exec` applies a Seatbelt profile, and then becomes the program.
#![cfg_attr(
    not(target_os = "macos"),
    expect(dead_code, reason = "only its profile is tested here")
)]

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{DEVICES, Enforcement, Error, Rules, is_socket};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Not all of `/System`, whose `Volumes` lead to the users' files.
pub(crate) const SYSTEM: &[&str] = &[
    "/Applications/Xcode.app",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/System/Cryptexes/OS",
    "/System/Library",
    "/bin",
    "/nix/store",
    "/opt",
    "/private/etc",
    "/private/var/db/timezone",
    "/private/var/run/resolv.conf",
    "/private/var/select",
    "/sbin",
    "/usr",
];

/// `kern.procargs2` has other processes' variables, so the `kern` values are named one by one.
const BASE: &str = r#"(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow process-info* signal (target same-sandbox))
(allow file-read* (literal "/") (subpath "/dev/fd"))
(allow file-write-data (subpath "/dev/fd"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.argmax") (sysctl-name "kern.boottime")
  (sysctl-name "kern.hostname") (sysctl-name "kern.maxfilesperproc") (sysctl-name "kern.version")
  (sysctl-name "kern.usrstack64") (sysctl-name "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
"#;
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder")
  (control-name "com.apple.netsrc"))
(allow network-bind network-inbound (local ip))
(allow system-socket (socket-domain AF_SYSTEM) (socket-domain AF_ROUTE))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))
"#;

pub(super) fn enforcement() -> Result<Enforcement, Error> {
    if !Path::new(SANDBOX_EXEC).is_file() {
        return Err(Error(format!("this macOS has no {SANDBOX_EXEC}")));
    }
    Ok(Enforcement { mechanism: "Seatbelt", stops_signals: true, selects_sockets: true })
}

pub(crate) fn command(program: &Path, rules: &Rules) -> Command {
    let mut profile = vec![BASE.to_owned()];
    profile.extend(rules.has_network.then(|| NETWORK.to_owned()));
    let devices = DEVICES.map(PathBuf::from);
    let readable = rules.read.iter().map(|path| (path, "file-read*"));
    let writable = rules.write.iter().chain(&devices).map(|path| {
        (path, if is_socket(path) { "network-outbound" } else { "file-read* file-write*" })
    });
    let mut command = Command::new(SANDBOX_EXEC);
    // A path is a parameter, so that nothing in its name is read as part of the profile.
    for (index, (path, operations)) in readable.chain(writable).enumerate() {
        profile.push(format!("(allow {operations} (subpath (param \"P{index}\")))\n"));
        let mut definition = OsString::from(format!("-DP{index}="));
        definition.push(path);
        command.arg(definition);
    }
    command.arg("-p").arg(profile.concat()).arg("--").arg(program);
    command
}

#[expect(clippy::unnecessary_wraps, reason = "it can fail on other systems")]
pub(crate) fn confined<T>(
    _: &Rules,
    _: &Enforcement,
    spawn: impl FnOnce() -> T,
) -> Result<T, Error> {
    Ok(spawn())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_and_the_network_is_in_it_only_if_allowed() {
        for has_network in [false, true] {
            let odd = PathBuf::from(r#"/a")(allow default)"#);
            let rules = Rules { read: vec![odd], write: vec!["/b".into()], has_network };
            let command = command("/bin/server".as_ref(), &rules);
            let words: Vec<_> = command.get_args().map(|word| word.to_str().unwrap()).collect();
            let [read, write, .., "-p", profile, "--", "/bin/server"] = words[..] else {
                panic!("{words:?}");
            };
            assert_eq!([read, write], [r#"-DP0=/a")(allow default)"#, "-DP1=/b"]);
            assert!(profile.contains(r#"(allow file-read* (subpath (param "P0")))"#));
            assert!(profile.contains(r#"(allow file-read* file-write* (subpath (param "P1")))"#));
            assert!(!profile.contains("allow default"));
            assert_eq!(profile.contains("(remote ip)"), has_network);
        }
    }
}
