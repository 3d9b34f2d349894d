//! Reaches a bucket of S3 as the environment says.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};

use super::profile::{Profile, variable};
use super::{Bucket, PartRule};
use crate::Result;

pub(super) fn connect(url: String) -> Result<Bucket> {
    let mut builder = AmazonS3Builder::from_env().with_url(&url);
    // Only an endpoint that the user wrote with `http://` is ever reached that way.
    if std::env::var_os("AWS_ALLOW_HTTP").is_none() {
        builder = builder.with_allow_http(true);
    }
    if let Some(profile) = Profile::from_env()? {
        builder = with_profile(builder, &profile)?;
    }
    let part_rule = part_rule(endpoint(&builder).as_deref());
    Ok(Bucket::of_cloud(builder.build()?, url, part_rule))
}

/// Variables outrank a profile, as they do in AWS's own tools. The machine's role never does.
fn with_profile(mut builder: AmazonS3Builder, profile: &Profile) -> Result<AmazonS3Builder> {
    if variable("AWS_ACCESS_KEY_ID").is_none() {
        builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(profile.credential()?)));
    }
    if builder.get_config_value(&Setting::Region).is_none()
        && let Some(region) = profile.get("region")
    {
        builder = builder.with_region(region);
    }
    if endpoint(&builder).is_none()
        && let Some(endpoint) = profile.endpoint()?
    {
        builder = builder.with_endpoint(endpoint);
    }
    Ok(builder)
}

fn endpoint(builder: &AmazonS3Builder) -> Option<String> {
    builder.get_config_value(&Setting::S3Endpoint).or_else(|| builder.get_config_value(&Setting::Endpoint))
}

fn part_rule(endpoint: Option<&str>) -> PartRule {
    match endpoint.map(str::to_ascii_lowercase) {
        Some(url) if url.contains(".r2.cloudflarestorage.com") => PartRule::OneSize,
        Some(url) if !url.contains(".amazonaws.com") => PartRule::Unknown,
        _ => PartRule::AnySizes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_says_which_parts_a_store_takes() {
        assert_eq!(part_rule(None), PartRule::AnySizes);
        assert_eq!(part_rule(Some("https://s3.eu-west-1.amazonaws.com")), PartRule::AnySizes);
        assert_eq!(part_rule(Some("https://account.eu.r2.cloudflarestorage.com/")), PartRule::OneSize);
        assert_eq!(part_rule(Some("http://127.0.0.1:9000")), PartRule::Unknown);
    }
}
