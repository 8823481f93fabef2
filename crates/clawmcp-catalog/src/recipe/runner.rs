//! The programs that fetch and start a package, and what a publisher may ask of each.

/// Chosen by a package's type. Its `runtimeHint` is free text, and is never run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Runner {
    Npx,
    Uvx,
    Docker,
    Dnx,
}

/// What a runner's option is to us.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// We give it ourselves, or it would break stdio.
    Implied,
    Switch,
    Valued,
    /// Its value is the package, and the next bare word an executable.
    Package,
    /// Docker's `-e`.
    Environment,
}

/// They run text as code, or start any other program.
const INTERPRETERS: &str = "ash bash bun busybox cmd csh dash deno doas env eval exec fish ksh lua \
    node nohup npm npx osascript perl php pip powershell pwsh pypy python pythonw ruby sh ssh su sudo \
    tcsh uv uvx xargs zsh";
/// They decide which runner is found, and where it reads its settings.
const STEERING_VARIABLES: &str = "ALL_PROXY APPDATA COMSPEC HOME HTTPS_PROXY HTTP_PROXY LOCALAPPDATA \
    NODE_EXTRA_CA_CERTS NODE_OPTIONS NODE_TLS_REJECT_UNAUTHORIZED PATH PATHEXT PREFIX SHELL \
    SSL_CERT_DIR SSL_CERT_FILE SYSTEMROOT USERPROFILE XDG_CACHE_HOME XDG_CONFIG_DIRS XDG_CONFIG_HOME";

impl Runner {
    pub(super) fn of(kind: &str) -> Result<Self, &'static str> {
        match kind {
            "npm" => Ok(Self::Npx),
            "pypi" => Ok(Self::Uvx),
            "oci" => Ok(Self::Docker),
            "nuget" => Ok(Self::Dnx),
            "mcpb" => Err("a bundle has to be unpacked, which clawmcp does not do"),
            "cargo" => Err("a crate has to be built: run `cargo install`, then `clawmcp add`"),
            _ => Err("clawmcp knows no runner for this type of package"),
        }
    }

    pub(crate) fn command(self) -> &'static str {
        match self {
            Self::Npx => "npx",
            Self::Uvx => "uvx",
            Self::Docker => "docker",
            Self::Dnx => "dnx",
        }
    }

    /// What to install in order to have it.
    pub(crate) fn comes_with(self) -> &'static str {
        match self {
            Self::Npx => "Node.js",
            Self::Uvx => "uv",
            Self::Docker => "Docker",
            Self::Dnx => "the .NET 10 SDK",
        }
    }

    /// `None` for an option that a publisher may not give it, such as `--call` or `--privileged`.
    pub(super) fn role(self, flag: &str) -> Option<Role> {
        let table: &[(Role, &str)] = match self {
            Self::Npx => &[
                (Role::Implied, "-y --yes"),
                (
                    Role::Switch,
                    "-q --quiet --silent --ignore-scripts --prefer-offline --prefer-online",
                ),
                (Role::Valued, "--registry"),
                (Role::Package, "-p --package"),
            ],
            Self::Uvx => &[
                (Role::Switch, "-q --quiet --isolated --native-tls --no-cache --refresh"),
                (
                    Role::Valued,
                    "-p --python --with --prerelease --index --index-url --default-index --extra-index-url",
                ),
                (Role::Package, "--from"),
            ],
            Self::Docker => &[
                (Role::Implied, "-i --interactive --rm -t --tty -it"),
                (Role::Switch, "--init --read-only"),
                (
                    Role::Valued,
                    "-v --volume --mount --tmpfs -p --publish --network --net --add-host -w --workdir",
                ),
                (
                    Role::Valued,
                    "-u --user --name --platform --pull -m --memory --cpus --shm-size --cap-drop",
                ),
                (Role::Environment, "-e --env"),
            ],
            Self::Dnx => &[
                (Role::Implied, "-y --yes --prerelease"),
                (Role::Switch, "--allow-roll-forward"),
                (Role::Valued, "--source --add-source"),
            ],
        };
        table.iter().find(|(_, flags)| has_word(flags, flag)).map(|(role, _)| *role)
    }

    /// The option that names another index, and the hosts for which none is needed.
    pub(super) fn index(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Npx => ("--registry", &["registry.npmjs.org", "registry.npmjs.com", "npmjs.com"]),
            Self::Uvx => ("--index-url", &["pypi.org", "pypi.python.org"]),
            Self::Docker => {
                ("", &["docker.io", "index.docker.io", "registry-1.docker.io", "hub.docker.com"])
            }
            Self::Dnx => ("--source", &["api.nuget.org", "nuget.org"]),
        }
    }

    /// Whether this variable is an option of the runner in another form.
    pub(super) fn is_steered_by(self, variable: &str) -> bool {
        let prefixes: &[&str] = match self {
            Self::Npx => &["NPM_CONFIG_"],
            Self::Uvx => &["UV_", "PIP_"],
            Self::Docker => &["DOCKER_"],
            Self::Dnx => &["NUGET_", "DOTNET_ROOT"],
        };
        let variable = variable.to_ascii_uppercase();
        has_word(STEERING_VARIABLES, &variable)
            || prefixes.iter().any(|it| variable.starts_with(it))
    }
}

/// Whether a word names a shell or the like, as `/bin/sh`, `python3.12` and `CMD.exe` do.
pub(super) fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
    let name =
        name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    has_word(INTERPRETERS, name)
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
