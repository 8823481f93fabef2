//! What one principal is offered. Lists are served from what is known, so no server holds one up.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use clawmcp_oversight::ClientName;
use clawmcp_pool::{Error, Item, List, Member, OfferedTool};
use futures::future::join_all;

use crate::broker::{Core, State};
use crate::{Approver, Broker, CallError, Principal, Surface, Tool, Verdict, lock};

/// Another client of the service may see an edit about a second before we do.
const SUCCESSOR_WAIT: Duration = Duration::from_secs(3);

/// Each of a team's thousands of people may have a list of their own.
const MAX_KEPT_LISTINGS: usize = 256;

/// The broker as one principal sees it.
#[derive(Clone)]
pub struct Client {
    pub(crate) core: Arc<Core>,
    pub(crate) principal: Principal,
    pub(crate) approver: Option<Arc<dyn Approver>>,
}

/// One list of all servers.
#[derive(Clone)]
pub struct Listing<T> {
    /// In the config's order.
    pub items: T,
    /// What a [`crate::Change::List`] carries while the list is as it is here.
    pub digest: u64,
}

/// One server's part of a list.
pub struct Share {
    /// The server.
    pub member: Member,
    /// `None` while its list is not known.
    pub items: Option<Arc<[Item]>>,
}

impl Share {
    /// Its items that have a name.
    pub fn iter(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().flat_map(|items| items.iter()).filter(|item| !item.key.is_empty())
    }
}

impl Client {
    /// The enabled servers.
    pub fn members(&self) -> Vec<Member> {
        self.core.snapshot().pool.members().cloned().collect()
    }

    /// The enabled server of this name.
    pub fn member(&self, server: &str) -> Result<Member, Error> {
        self.core.snapshot().pool.member(server).cloned()
    }

    /// What would become of a call of this tool now.
    pub fn verdict(&self, tool: &Tool) -> Verdict {
        self.core.state().decide(&self.principal, tool).verdict
    }

    pub(crate) fn offers(&self, state: &State, tool: &Tool) -> bool {
        state.decide(&self.principal, tool).verdict != Verdict::Deny
    }

    /// A tool that a rule or a pin denies can still be named, so that its call is refused with the
    /// reason, and recorded.
    fn knows(&self, state: &State, tool: &Tool) -> bool {
        state.is_on_surface(&self.principal, tool)
    }

    /// `approver` is asked too, when a rule wants a call approved.
    #[must_use]
    pub fn asking(self, approver: Arc<dyn Approver>) -> Self {
        Self { approver: Some(approver), ..self }
    }

    /// The name that rules know it by.
    pub fn name(&self) -> Option<&ClientName> {
        self.principal.client.as_ref()
    }

    /// The same caller, on another surface.
    #[must_use]
    pub fn on(&self, surface: Surface) -> Self {
        Self { principal: Principal { surface, ..self.principal.clone() }, ..self.clone() }
    }

    /// The broker that it is a door to.
    pub fn broker(&self) -> Broker {
        Broker(self.core.clone())
    }

    /// A server's instructions, or the pinned ones if those have changed.
    pub fn instructions(&self, member: &Member) -> Option<String> {
        let (greeting, rulebook) = (member.greeting()?, self.core.oversight().current());
        let own = greeting["instructions"].as_str().filter(|_| rulebook.problem().is_none());
        rulebook.pin(member.name()).map_or(own, |pin| pin.instructions(own)).map(str::to_owned)
    }

    /// Whether the rules let it make such a request of this server, if need be after asking.
    pub fn may_request(&self, server: &str, method: &str) -> bool {
        self.decide_request(server, method, None).verdict != Verdict::Deny
    }

    /// The tools of every server that answers in time. Those that answer later are announced.
    pub async fn tools(&self) -> Listing<Arc<[Tool]>> {
        // The others decide which generated tools are listed, and whose an App's URI is.
        let members = if self.core.options.is_single { Vec::new() } else { self.members() };
        let others = members
            .iter()
            .flat_map(|member| List::ALL.into_iter().skip(1).map(move |list| (member, list)));
        let unknown: Vec<_> = others
            .filter_map(|(member, list)| {
                Some(self.watch(member, list)).filter(|_| member.known_items(list).is_none())
            })
            .collect();
        tokio::join!(self.gather(List::Tools), join_all(unknown));
        let listing = self.known_tools();
        self.note_held();
        self.core.events.announcer.shown(List::Tools, listing.digest);
        listing
    }

    /// One of the other lists, as [`Self::tools`] gives that one.
    pub async fn list(&self, list: List) -> Listing<Vec<Share>> {
        self.gather(list).await;
        let listing = self.known_list(list);
        self.core.events.announcer.shown(list, listing.digest);
        listing
    }

    /// Has changes to a list announced, without waiting for it.
    pub fn announce(&self, list: List) {
        self.members().iter().for_each(|member| drop(self.watch(member, list)));
        self.core.events.announcer.shown(list, self.digest(list));
    }

    pub(crate) fn digest(&self, list: List) -> u64 {
        if list == List::Tools { self.known_tools().digest } else { self.known_list(list).digest }
    }

    /// The tools that are known now.
    pub fn known_tools(&self) -> Listing<Arc<[Tool]>> {
        let state = self.core.state();
        if self.principal.policy.is_some() {
            return self.tools_in(&state);
        }
        let Principal { surface, client, groups, .. } = self.principal.clone();
        let mut listings = lock(&state.listings);
        if listings.len() > MAX_KEPT_LISTINGS {
            listings.clear();
        }
        listings.entry((surface, client, groups)).or_insert_with(|| self.tools_in(&state)).clone()
    }

    fn tools_in(&self, state: &State) -> Listing<Arc<[Tool]>> {
        let mut hasher = DefaultHasher::new();
        state.rulebook.revision().hash(&mut hasher);
        let listed = state.toolbox.tools().filter(|tool| tool.is_worth_listing());
        let mut items: Vec<_> =
            listed.cloned().map(Tool::Served).chain(self.core.bridged.iter().cloned()).collect();
        // The same for every principal, so that one announcement serves them all.
        items.retain(|tool| state.policy.as_ref().is_none_or(|policy| policy.allows(tool.name())));
        for tool in &items {
            (tool.name(), tool.served().and_then(|it| Some(it.own()?.json()))).hash(&mut hasher);
        }
        items.retain(|tool| self.offers(state, tool));
        if self.principal.surface == Surface::Connect {
            items.sort_by_cached_key(|tool| tool.served().map(OfferedTool::position));
        }
        Listing { items: items.into(), digest: hasher.finish() }
    }

    /// What is known now of one of the other lists.
    pub fn known_list(&self, list: List) -> Listing<Vec<Share>> {
        let (state, mut hasher) = (self.core.state(), DefaultHasher::new());
        state.rulebook.revision().hash(&mut hasher);
        let visible = self.visible_servers();
        let mut items = Vec::new();
        for member in state.snapshot.pool.members() {
            let is_visible = visible.contains(member.name());
            if is_visible || state.toolbox.catalog(member.name()).is_none() {
                let mut listed = member.known_items(list).filter(|_| is_visible);
                if !self.may_request(member.name(), list.method()) {
                    listed = Some(Arc::default());
                }
                for item in listed.iter().flat_map(|listed| listed.iter()) {
                    (member.prefix(), &item.json).hash(&mut hasher);
                }
                items.push(Share { member: member.clone(), items: listed });
            }
        }
        Listing { items, digest: hasher.finish() }
    }

    /// Whether any tool of this server is offered. If none is, nothing else of it is either.
    pub async fn is_visible(&self, member: &Member) -> Result<bool, Error> {
        if member.known_catalog().is_err() {
            member.catalog().await?;
        }
        Ok(self.visible_servers().contains(member.name()))
    }

    /// The servers of which a tool is known and offered.
    pub fn visible_servers(&self) -> HashSet<String> {
        let (state, mut visible) = (self.core.state(), HashSet::new());
        if self.core.options.is_single && self.core.options.agent.is_none() {
            return self.members().iter().map(|member| member.name().to_owned()).collect();
        }
        let as_in_a_hub = self.on(Surface::Hub);
        for tool in state.toolbox.tools() {
            if !visible.contains(tool.server())
                && as_in_a_hub.offers(&state, &Tool::Served(tool.clone()))
            {
                visible.insert(tool.server().to_owned());
            }
        }
        visible
    }

    /// The tools of this original name that an App may call, if this principal shows Apps.
    pub fn tools_of_apps(&self, name: &str) -> Vec<Tool> {
        let state = self.core.state();
        let has_app = |tool: &clawmcp_pool::Tool| {
            let stated = tool
                .json()
                .get("_meta")
                .map(|meta| meta.pick(["ui", "ui/resourceUri", "openai/outputTemplate"]));
            stated.iter().flatten().any(Option::is_some)
        };
        let candidates = state.toolbox.tools().filter(|tool| {
            self.principal.surface == Surface::HubWithApps
                && tool.own().is_some_and(|own| own.name() == name && own.is_for_app())
                && state
                    .toolbox
                    .catalog(tool.server())
                    .is_some_and(|catalog| catalog.tools().any(has_app))
        });
        candidates.cloned().map(Tool::Served).filter(|tool| self.knows(&state, tool)).collect()
    }

    /// Waits as briefly for one server's list as [`Self::list`] does for all.
    pub fn watch(&self, member: &Member, list: List) -> impl Future<Output = ()> + use<> {
        let wait = self.core.options.list_wait;
        // Asked together, its lists share one deadline however a client spreads its requests.
        for other in List::ALL.into_iter().filter(|_| member.known_catalog().is_err()) {
            drop(member.watch(other, wait));
        }
        // Its tools decide whether it is visible.
        let watching = [member.watch(List::Tools, wait), member.watch(list, wait)];
        async move { _ = join_all(watching).await }
    }

    async fn gather(&self, list: List) {
        let mut snapshots = self.core.snapshots.clone();
        loop {
            snapshots.mark_unchanged();
            join_all(self.members().iter().map(|member| self.watch(member, list))).await;
            if !snapshots.has_changed().unwrap_or(false) {
                return;
            }
        }
    }

    /// The tool of this `server__tool` name. It waits for no server but the one that may have it.
    pub async fn tool(&self, name: &str) -> Result<Tool, CallError> {
        let known = || {
            let state = self.core.state();
            let served = state.toolbox.tool(name).cloned().map(Tool::Served);
            let tool = served
                .or_else(|| self.core.bridged.iter().find(|it| it.name() == name).cloned())?;
            Some(self.knows(&state, &tool).then_some(tool).ok_or(CallError::NotOffered))
        };
        if let Some(known) = known() {
            return known;
        }
        let mut failure = CallError::NotOffered;
        for member in self.members().iter().filter(|member| member.own_name(name).is_some()) {
            failure = Box::pin(self.confirm_tools(member.name())).await.err().unwrap_or(failure);
        }
        known().unwrap_or(Err(failure))
    }

    /// One server's own tool of this original name.
    pub async fn own_tool(&self, server: &str, name: &str) -> Result<Tool, CallError> {
        let state = self.core.state();
        let mut known = state
            .toolbox
            .tools()
            .filter(|it| it.server() == server && it.own().is_some_and(|own| own.name() == name));
        if let Some(tool) = known.next().cloned().map(Tool::Served) {
            return self.knows(&state, &tool).then_some(tool).ok_or(CallError::NotOffered);
        }
        let find = async || {
            let tools = self.all_own_tools(server).await.map_err(CallError::of(server))?;
            let named = tools.into_iter().find(|tool| tool.original_name() == name);
            Ok(named.filter(|tool| self.knows(&self.core.state(), tool)))
        };
        if let Some(tool) = find().await? {
            return Ok(tool);
        }
        self.confirm_tools(server).await?;
        find().await?.ok_or(CallError::NotOffered)
    }

    /// The cache may be older than a tool, and so is no reason to refuse it.
    async fn confirm_tools(&self, server: &str) -> Result<(), CallError> {
        let listing = self.with_member(server, |member| async move {
            member.start().await?;
            member.refresh(List::Tools).await
        });
        listing.await.map_err(CallError::of(server))
    }

    /// One server's own tools, which are awaited if need be.
    pub async fn own_tools(&self, server: &str) -> Result<Vec<Tool>, Error> {
        let (tools, state) = (self.all_own_tools(server).await?, self.core.state());
        Ok(tools.into_iter().filter(|tool| self.offers(&state, tool)).collect())
    }

    pub(crate) async fn all_own_tools(&self, server: &str) -> Result<Vec<Tool>, Error> {
        let listing = |member: Member| async move {
            let catalog = member.catalog().await?;
            Ok(member.own_tools(&catalog))
        };
        Ok(self.with_member(server, listing).await?.into_iter().map(Tool::Served).collect())
    }

    /// Goes on to the successor of an entry that is edited before anything was sent to it.
    pub(crate) async fn with_member<T, F: Future<Output = Result<T, Error>>>(
        &self,
        server: &str,
        work: impl Fn(Member) -> F,
    ) -> Result<T, Error> {
        loop {
            let successor = self.successor();
            match work(self.member(server)?).await {
                Err(error) if error.is_superseded() && successor.await => {}
                outcome => return outcome,
            }
        }
    }

    /// Whether the config changes after this call. An instance is also retired when its service
    /// stops, and then has no successor to try.
    pub(crate) fn successor(&self) -> impl Future<Output = bool> + use<> {
        let mut snapshots = self.core.snapshots.clone();
        snapshots.mark_unchanged();
        async move {
            let changed = Box::pin(tokio::time::timeout(SUCCESSOR_WAIT, snapshots.changed()));
            matches!(changed.await, Ok(Ok(())))
        }
    }
}
