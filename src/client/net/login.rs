//! The ways to log in, up to the server's Hello.

use std::net::SocketAddr;

use ring::rand::{SystemRandom, generate};

use super::connection::Receiver;
use crate::Result;
use crate::client::Config;
use crate::error::{bail, error};
use crate::io::Sender;
use crate::protocol::hello::client_hello;
use crate::protocol::query::Signer;

pub(crate) enum Login {
    Password,
    /// A JSON Web Token.
    Token(String),
    #[cfg(feature = "ssh")]
    SshKey(Box<ssh_key::PrivateKey>),
    Cluster {
        name: String,
        secret: String,
    },
}

impl Login {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        if let Some(token) = &config.access_token {
            if !config.password.is_empty() || config.ssh_key_file.is_some() || config.cluster_secret.is_some() {
                bail!(Usage, "access_token is the whole login, so give no password, key or cluster_secret with it");
            }
            return Ok(Self::Token(token.clone()));
        }
        match (&config.ssh_key_file, &config.cluster, &config.cluster_secret) {
            (None, None, None) => Ok(Self::Password),
            (None, Some(name), Some(secret)) => Ok(Self::Cluster { name: name.clone(), secret: secret.clone() }),
            (None, ..) => bail!(Usage, "the options cluster and cluster_secret go together"),
            #[cfg(feature = "ssh")]
            (Some(path), None, None) => Ok(Self::SshKey(ssh::load(path, &config.ssh_key_passphrase)?.into())),
            #[cfg(not(feature = "ssh"))]
            (Some(_), None, None) => bail!(Unsupported, "ssh_key_file needs this crate's feature `ssh`"),
            (Some(_), ..) => bail!(Usage, "give either ssh_key_file or cluster_secret"),
        }
    }

    /// Returns what must sign the connection's queries, if anything.
    #[cfg_attr(not(feature = "ssh"), expect(unused_variables))]
    pub(crate) async fn run(
        &self,
        config: &Config,
        origin: SocketAddr,
        sender: &mut Sender,
        receiver: &mut Receiver,
    ) -> Result<Option<Signer>> {
        let database = config.database().unwrap_or_default();
        let hello = |login: &[&[u8]]| client_hello(&config.client_name, config.revision, database, login);
        match self {
            Self::Password => sender.send(&hello(&[config.user.as_bytes(), config.password.as_bytes()])).await?,
            Self::Token(token) => {
                if config.secure.is_none() && !config.is_secure() && !origin.ip().to_canonical().is_loopback() {
                    bail!(
                        Usage,
                        "an access_token would travel as plain text; write clickhouses://, or else secure=false"
                    );
                }
                sender.send(&hello(&[b" JWT AUTHENTICATION ", token.as_bytes()])).await?;
            }
            #[cfg(feature = "ssh")]
            Self::SshKey(key) => {
                sender.queue(&hello(&[format!(" SSH KEY AUTHENTICATION {}", config.user).as_bytes(), b""]));
                ssh::prove(key, config, sender, receiver).await?;
            }
            Self::Cluster { name, secret } => {
                let salt: [u8; 32] =
                    generate(&SystemRandom::new()).map_err(|_| error!(Usage, "the system has no randomness"))?.expose();
                sender.send(&hello(&[b" INTERSERVER SECRET ", b"", name.as_bytes(), &salt])).await?;
                return Ok(Some(Signer { salt, secret: secret.clone(), origin }));
            }
        }
        Ok(None)
    }
}

#[cfg(feature = "ssh")]
mod ssh {
    use std::path::Path;

    use ssh_key::{HashAlg, LineEnding, PrivateKey};

    use super::*;
    use crate::bytes::Put;
    use crate::protocol::revision::Gate;
    use crate::protocol::{Packet, code};

    pub(crate) fn load(path: &Path, passphrase: &str) -> Result<PrivateKey> {
        let key = PrivateKey::from_openssh(crate::client::net::tls::read(path)?)
            .map_err(|_| error!(Usage, "{} is not a private key in OpenSSH's format", path.display()))?;
        if !key.is_encrypted() {
            return Ok(key);
        }
        key.decrypt(passphrase).map_err(|_| error!(Usage, "ssh_key_passphrase does not open {}", path.display()))
    }

    pub(crate) async fn prove(
        key: &PrivateKey,
        config: &Config,
        sender: &mut Sender,
        receiver: &mut Receiver,
    ) -> Result<()> {
        if !config.revision.has(Gate::SshAuthentication) {
            bail!(Unsupported, "an SSH key needs revision {}", Gate::SshAuthentication as u64);
        }
        sender.send(&[code::SSH_CHALLENGE_REQUEST]).await?;
        let challenge = match receiver.next().await? {
            Packet::SshChallenge(challenge) => challenge,
            other => return Err(other.unexpected()),
        };
        let mut message =
            format!("{}{}{}", config.revision.0, config.database().unwrap_or_default(), config.user).into_bytes();
        message.put(&challenge);
        let signature =
            key.sign("clickhouse", HashAlg::Sha256, &message).and_then(|signed| signed.to_pem(LineEnding::LF));
        let mut response = vec![code::SSH_CHALLENGE_RESPONSE];
        response.put_string(signature.map_err(|error| error!(Usage, "the SSH key cannot sign: {error}"))?);
        sender.send(&response).await
    }
}
