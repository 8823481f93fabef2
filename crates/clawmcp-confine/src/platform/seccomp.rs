//! The system calls by which a program would get around Landlock.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, TargetArch,
};

const REFUSED: [i64; 11] = [
    // A ring opens sockets without the calls that are checked here.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The kernel's keyrings hold the user's secrets.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Other processes' System V memory and queues have no path.
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgctl,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
];
/// On x86-64, each call has a second number for the x32 ABI, with this bit.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = 514;
/// The bits of a socket's type that are not flags.
const TYPE_MASK: u64 = 0xf;

pub(super) fn architecture() -> Result<TargetArch, BackendError> {
    std::env::consts::ARCH.try_into()
}

/// Filters this thread and all that it starts.
pub(super) fn apply(has_network: bool, has_unix_sockets: bool) -> Result<(), seccompiler::Error> {
    let mut families = vec![libc::AF_NETLINK];
    families.extend([libc::AF_INET, libc::AF_INET6].iter().filter(|_| has_network));
    families.extend(has_unix_sockets.then_some(libc::AF_UNIX));
    let sockets = vec![
        rule(families.into_iter().map(|family| (0, Ne, family)))?,
        // It lists the interfaces. Some other kinds of netlink reach processes.
        rule([(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)])?,
    ];
    let mut pairs = vec![rule([(0, Ne, libc::AF_UNIX)])?];
    if !has_unix_sockets {
        // One of a pair of datagram sockets can still send to any path. Raw ones are the same.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pairs.push(rule([(1, MaskedEq(TYPE_MASK), kind)])?);
        }
    }
    // They type into a terminal, as if the user had.
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|it| i32::try_from(it).unwrap_or_default());
    let typing = typing.into_iter().map(|it| rule([(1, Eq, it)])).collect::<Result<_, _>>()?;

    // A call with no rule is always refused.
    let mut calls: BTreeMap<_, _> = REFUSED.map(|call| (call, Vec::new())).into();
    calls.extend([
        (libc::SYS_socket, sockets),
        (libc::SYS_socketpair, pairs),
        (libc::SYS_ioctl, typing),
    ]);
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = calls.keys().chain(&[X32_IOCTL]).map(|call| call | X32).collect();
        calls.extend(twins.into_iter().map(|call| (call, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EACCES.unsigned_abs());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refusal, architecture()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// Matches if each argument, by its index, compares so with its value.
fn rule(
    conditions: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>,
) -> Result<SeccompRule, BackendError> {
    // The kernel ignores the upper half of these arguments, so the filter has to as well.
    let conditions = conditions.into_iter().map(|(index, comparison, value)| {
        let value = value.unsigned_abs().into();
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}
