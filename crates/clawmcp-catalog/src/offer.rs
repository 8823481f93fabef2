//! The ways in which a server can be run, and the choice among them.

use clawmcp_config::Environment;
use clawmcp_config::schema::Transport;

use crate::manifest::prose;
use crate::recipe::{Method, Runner};
use crate::{Error, Listing, Recipe, Status};

/// A server's packages and remotes.
#[derive(Debug)]
pub struct Offer {
    /// Those that can be run, the preferred first.
    pub recipes: Vec<Recipe>,
    /// A line about each of the others, with the reason.
    pub passed_over: Vec<String>,
    server: String,
}

impl Offer {
    /// Fails for a version that was withdrawn.
    pub fn of(listing: &Listing) -> Result<Self, Error> {
        if listing.status == Status::Deleted {
            return Err(Error::Withdrawn(listing.label(), listing.reason()));
        }
        let packages = listing.manifest.packages.iter();
        let packages =
            packages.map(|it| (format!("{}:{}", it.kind, it.identifier), Recipe::of_package(it)));
        let remotes =
            listing.manifest.remotes.iter().map(|it| (it.url.clone(), Recipe::of_remote(it)));
        let (mut recipes, mut passed_over) = (Vec::new(), Vec::new());
        for (label, recipe) in packages.chain(remotes) {
            // What fails with no input at all is the publisher's doing.
            match recipe
                .and_then(|recipe| recipe.render(&indexmap::IndexMap::new()).map(|_| recipe))
            {
                Ok(recipe) => recipes.push(recipe),
                Err(reason) => passed_over.push(format!("{}: {reason}", prose(&label))),
            }
        }
        recipes.sort_by_key(|it| {
            matches!(it.method, Method::Remote { transport: Transport::Sse, .. })
        });
        Ok(Self { recipes, passed_over, server: listing.label() })
    }

    /// The first that fits `via`: a label, a package's type, or `remote`. Without that, the first
    /// package whose runner is on `PATH`, or else a remote.
    pub fn choose(&self, via: Option<&str>, environment: &Environment) -> Result<&Recipe, Error> {
        let fits = |recipe: &&Recipe| match via {
            Some("remote") => recipe.is_remote(),
            Some(via) => recipe.label == via || recipe.label.starts_with(&format!("{via}:")),
            None => lacking_runner(recipe, environment).is_none(),
        };
        self.recipes.iter().find(fits).ok_or_else(|| {
            let problem = match via {
                Some(via) => format!("cannot be installed as `{via}`"),
                None => "cannot be installed".to_owned(),
            };
            self.refusal(&problem, environment)
        })
    }

    /// The way that `label` named in another version. A package must keep its name and a remote its
    /// origin, or the user's secrets would go to someone else.
    pub(crate) fn successor(
        &self,
        label: &str,
        environment: &Environment,
    ) -> Result<&Recipe, Error> {
        let origin = |label: &str| label.split('/').take(3).collect::<Vec<_>>().join("/");
        let is_near = |it: &&Recipe| it.is_remote() && origin(&it.label) == origin(label);
        let same = self.recipes.iter().find(|it| it.label.eq_ignore_ascii_case(label));
        same.or_else(|| self.recipes.iter().find(is_near)).ok_or_else(|| {
            self.refusal(
                &format!("no longer comes as {label}, so it takes a new `clawmcp install`"),
                environment,
            )
        })
    }

    /// The labels of the ways other than `chosen`, each with what it lacks.
    pub fn others(&self, chosen: Option<&Recipe>, environment: &Environment) -> Vec<String> {
        let others =
            self.recipes.iter().filter(|it| chosen.is_none_or(|chosen| chosen.label != it.label));
        let describe = |recipe: &Recipe| match lacking_runner(recipe, environment) {
            Some(runner) => format!(
                "{}: `{}` is not on PATH; it comes with {}",
                recipe.label,
                runner.command(),
                runner.comes_with()
            ),
            None => recipe.label.clone(),
        };
        others.map(describe).collect()
    }

    fn refusal(&self, problem: &str, environment: &Environment) -> Error {
        let ways = [self.others(None, environment), self.passed_over.clone()].concat();
        Error::Unusable(if ways.is_empty() {
            format!("{} {problem}: it has no package and no remote", self.server)
        } else {
            format!("{} {problem}. It has:\n{}", self.server, ways.join("\n"))
        })
    }
}

fn lacking_runner(recipe: &Recipe, environment: &Environment) -> Option<Runner> {
    recipe
        .runner()
        .filter(|it| which::which_in(it.command(), environment.var("PATH"), ".").is_err())
}
