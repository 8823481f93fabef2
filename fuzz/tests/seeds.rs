//! Runs each target on its seeds, among which are the inputs that once broke it.

use std::fs;

type Target = fn(&[u8]);

#[test]
fn every_seed_passes() {
    let targets: [(_, Target); 7] = [
        ("apps", clawmcp_fuzz::apps),
        ("catalog", clawmcp_fuzz::catalog),
        ("config", clawmcp_fuzz::config),
        ("editor", clawmcp_fuzz::editor),
        ("import", clawmcp_fuzz::import),
        ("wire", clawmcp_fuzz::wire),
        ("words", clawmcp_fuzz::words),
    ];
    for (name, target) in targets {
        let seeds = fs::read_dir(format!("seeds/{name}")).unwrap();
        let paths: Vec<_> = seeds.map(|seed| seed.unwrap().path()).collect();
        assert!(!paths.is_empty(), "{name} has no seeds");
        for path in paths {
            let input = fs::read(&path).unwrap();
            assert!(std::panic::catch_unwind(|| target(&input)).is_ok(), "{}", path.display());
        }
    }
}
