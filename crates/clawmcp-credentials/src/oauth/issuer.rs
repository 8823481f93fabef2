//! When two names of an authorization server are the same.

/// What Microsoft Entra's endpoints for many tenants state in the place of one.
const ANY_TENANT: &str = "{tenantid}";
/// The scheme, the empty part after it, and the host.
const ORIGIN_PARTS: usize = 3;

/// Whether `stated`, from an authorization server's metadata, is `issuer` or a pattern for it.
pub(crate) fn stands_for(stated: &str, issuer: &str) -> bool {
    let (stated, issuer) = (stated.split('/'), issuer.split('/'));
    stated.clone().count() == issuer.clone().count()
        && stated.zip(issuer).enumerate().all(|(index, (stated, part))| {
            stated == part || (index >= ORIGIN_PARTS && stated == ANY_TENANT && !part.is_empty())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_stands_for_one_segment_of_the_path() {
        for (stated, issuer, expected) in [
            ("https://id.test/{tenantid}/v2.0", "https://id.test/common/v2.0", true),
            ("https://id.test/{tenantid}/v2.0", "https://other.test/common/v2.0", false),
            ("https://id.test/{tenantid}/v2.0", "https://id.test/a/b/v2.0", false),
            ("https://id.test/{tenantid}/v2.0", "https://id.test//v2.0", false),
            ("https://{tenantid}/v2.0", "https://id.test/v2.0", false),
            ("https://id.test/", "https://id.test", false),
        ] {
            assert_eq!(stands_for(stated, issuer), expected, "{stated} for {issuer}");
        }
    }
}
