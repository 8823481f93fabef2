//! What running processes have used, from Linux's `/proc`. A process's children are not counted.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Resident bytes now.
pub(crate) fn resident(pid: u32) -> Result<f64> {
    memory(pid, "VmRSS:")
}

/// The most resident bytes so far.
pub(crate) fn peak(pid: u32) -> Result<f64> {
    memory(pid, "VmHWM:")
}

/// Seconds on a processor, over all of its threads.
pub(crate) fn processor_time(pid: u32) -> Result<f64> {
    let mut nanoseconds = 0.0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        nanoseconds += first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
    }
    Ok(nanoseconds / 1e9)
}

/// The proportional bytes of these processes: a page that several map is divided among them.
pub(crate) fn proportional(pids: &[u32]) -> Result<f64> {
    let of_one = |pid| {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
        Ok(first_number(rollup.split_once("Pss:").context("the process has ended")?.1)? * 1024.0)
    };
    pids.iter().map(of_one).sum()
}

/// The processes that have this home directory, as a daemon still does, and their descendants.
pub(crate) fn processes_of(home: &Path) -> Result<Vec<u32>> {
    let variable = format!("HOME={}\0", home.display());
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for entry in fs::read_dir("/proc")? {
        let Ok(pid) = entry?.file_name().to_string_lossy().parse::<u32>() else { continue };
        let read = |file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let status = read("status");
        if read("environ").contains(&variable) {
            found.push(pid);
        } else if let Some((_, rest)) =
            status.split_once("PPid:").filter(|_| status.contains("VmRSS:"))
        {
            others.push((pid, rest.split_whitespace().next().context("no parent")?.parse()?));
        }
    }
    while let Some(child) = others.iter().position(|(_, parent)| found.contains(parent)) {
        found.push(others.swap_remove(child).0);
    }
    Ok(found)
}

fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    Ok(first_number(status.split_once(field).context("the process has ended")?.1)? * 1024.0)
}

fn first_number(text: &str) -> Result<f64> {
    Ok(text.split_whitespace().next().context("no number")?.parse()?)
}
