//! The previews of a form's options. They run at the expense of the view whose form it is.

use std::sync::Arc;

use clawmcp_pool::rpc::Json;
use serde_json::{Value, json};

use super::Mount;
use crate::view::View;
use crate::{Descriptor, Outcome, invalid, text};

impl Mount {
    /// A resource's contents, a tool's result, or `{view}` for a tool that has an App.
    pub(crate) async fn preview(self: &Arc<Self>, target: &Value) -> Outcome {
        let _permit = self.view.budget.admit()?;
        match target["type"].as_str() {
            Some("resource_link") => self.answer("resources/read", target.clone()).await,
            Some("mcp_app_tool") => {
                let result = self.answer("tools/call", target.clone()).await?;
                let tool = self.callable_tool(text(target, "name")?).await?;
                let view = self.preview_view(tool, &target["arguments"], &result);
                Ok(view.map_or(result, |view| json!({"view": view.id()})))
            }
            _ => Err(invalid("that kind of preview is not supported")),
        }
    }

    /// It has no descriptor, so it is neither listed nor rebuilt.
    fn preview_view(&self, tool: Value, arguments: &Value, result: &Value) -> Option<Arc<View>> {
        let parent = &self.view;
        let descriptor = Descriptor::of_a_call(&parent.descriptor.server, &tool)?;
        let mut view = View::new(descriptor, parent.source(), parent.opener());
        view.tool = tool;
        view.budget = parent.budget.clone();
        view.conversation.clone_from(&parent.conversation);
        view.keep_arguments(arguments);
        view.finish(&Json::of(result));
        // A guest may mount only the view of its link.
        (!self.tab.is_guest()).then(|| self.services.leases.grant(view))
    }
}
