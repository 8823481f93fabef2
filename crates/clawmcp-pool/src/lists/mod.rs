//! What is known of a server's lists. A server that is not running is not started just to list
//! again what it listed before.

mod fetch;
mod refresh;

use std::sync::{Arc, Mutex, MutexGuard};

use clawmcp_config::Server;
use futures::future::{BoxFuture, WeakShared};
use tokio::sync::Notify;
use tokio::time::Instant;

pub(crate) use self::fetch::Fetched;
use crate::rpc::Json;
use crate::{Catalog, Error, ErrorKind, List, ListCache, lock};

/// A prompt, a resource or a template.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// Its name, URI or template. Empty if it has none.
    pub key: String,
    /// As the server wrote it.
    pub json: Json,
}

#[derive(Clone, PartialEq)]
enum Content {
    Tools(Arc<Catalog>),
    Items(Arc<[Item]>),
}

type Fetching = BoxFuture<'static, Result<(), Error>>;

#[derive(Default)]
pub(crate) struct Lists {
    known: [Mutex<Known>; 4],
    /// Wakes the task that keeps a watched list current.
    outdated: [Notify; 4],
    storing: Mutex<()>,
}

#[derive(Default)]
struct Known {
    content: Option<Content>,
    /// It is from an earlier entry or another directory, and the server has yet to confirm it.
    is_guess: bool,
    /// When a running server is to be asked again.
    expires: Option<Instant>,
    /// The server would not say if a tool call changed it.
    expires_with_a_call: bool,
    /// Of the last attempt.
    error: Option<Error>,
    fetching: Option<(Instant, WeakShared<Fetching>)>,
    is_watched: bool,
}

impl Lists {
    /// From the cache, or else from the entry that this one replaces.
    pub(crate) fn recall(
        server: &Server,
        cache: Option<&dyn ListCache>,
        earlier: Option<&Self>,
    ) -> Self {
        let lists = Self::default();
        for list in List::ALL {
            if lists.known(list).content.is_some() {
                continue;
            }
            let cached = cache.and_then(|cache| cache.load(server, list));
            if cached.as_ref().is_some_and(|cached| cached.content == Json::NULL) {
                lists.known(list).error =
                    Some(Error::new(ErrorKind::Timeout, "it did not answer last time"));
            }
            let cached =
                cached.and_then(|it| Some((Content::from_json(list, &it.content)?, it.is_guess)));
            if let Some((content, is_guess)) =
                cached.or_else(|| Some((earlier?.known(list).content.clone()?, true)))
            {
                lists.set(list, content, is_guess);
            }
        }
        lists
    }

    /// Takes from a replaced entry, as guesses, the lists that it lacks. Whether there were any.
    pub(crate) fn inherit(&self, earlier: &Self) -> bool {
        let mut is_news = false;
        for list in List::ALL {
            let content = earlier.known(list).content.clone();
            let mut known = self.known(list);
            if known.content.is_none() && content.is_some() {
                (known.content, known.is_guess, known.error) = (content, true, None);
                is_news = true;
            }
        }
        is_news
    }

    fn known(&self, list: List) -> MutexGuard<'_, Known> {
        lock(&self.known[list as usize])
    }

    /// Whether that is news.
    fn set(&self, list: List, content: Content, is_guess: bool) -> bool {
        if let Content::Tools(catalog) = &content {
            for other in
                List::ALL.into_iter().skip(1).filter(|it| !catalog.supports(it.capability()))
            {
                self.set(other, Content::Items(Arc::from([])), is_guess);
            }
        }
        let mut known = self.known(list);
        let is_news = known.content.as_ref() != Some(&content);
        (known.is_guess, known.error) = (is_guess, None);
        if is_news {
            known.content = Some(content);
        }
        is_news
    }

    pub(crate) fn catalog(&self) -> Option<Arc<Catalog>> {
        match &self.known(List::Tools).content {
            Some(Content::Tools(catalog)) => Some(catalog.clone()),
            _ => None,
        }
    }

    pub(crate) fn items(&self, list: List) -> Option<Arc<[Item]>> {
        match &self.known(list).content {
            Some(Content::Items(items)) => Some(items.clone()),
            _ => None,
        }
    }

    /// Why the last attempt at a list failed.
    pub(crate) fn error(&self, list: List) -> Option<Error> {
        self.known(list).error.clone()
    }

    /// The next use of the list asks the server.
    pub(crate) fn expire(&self, list: List) {
        self.known(list).expires = Some(Instant::now());
    }

    /// Like [`Self::expire`], and a watched list is fetched without waiting for a use.
    pub(crate) fn changed(&self, list: List) {
        self.expire(list);
        self.outdated[list as usize].notify_one();
    }

    /// Has the server list everything anew, for which it is started if its lists are watched.
    pub(crate) fn doubt(&self) {
        for list in List::ALL {
            self.known(list).is_guess = true;
        }
        self.wake_watchers();
    }

    pub(crate) fn wake_watchers(&self) {
        self.outdated.iter().for_each(Notify::notify_one);
    }

    pub(crate) fn missed_changes(&self, must_look: bool) {
        for list in List::ALL {
            if must_look { self.changed(list) } else { self.expire(list) }
        }
    }

    pub(crate) fn tool_was_called(&self) {
        for list in List::ALL {
            if self.known(list).expires_with_a_call {
                self.expire(list);
            }
        }
    }
}

impl Content {
    fn items(list: List, items: impl IntoIterator<Item = Json>) -> Self {
        let item = |json: Json| {
            let key = json.get(list.item_key()).and_then(|key| key.text()).unwrap_or_default();
            Item { json: crate::mend::item(list, &key, json), key }
        };
        Self::Items(items.into_iter().filter(Json::is_object).map(item).collect())
    }

    fn from_json(list: List, stored: &Json) -> Option<Self> {
        Some(match list {
            List::Tools => Self::Tools(Arc::new(Catalog::from_json(stored)?)),
            _ => Self::items(list, stored.items()?),
        })
    }

    fn to_json(&self) -> Json {
        match self {
            Self::Tools(catalog) => catalog.to_json(),
            Self::Items(items) => Json::array(items.iter().map(|item| item.json.clone())),
        }
    }
}
