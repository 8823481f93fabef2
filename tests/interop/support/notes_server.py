"""An MCP server on OpenAI's extensions: entry points, a file editor and an extended form.

Its one App speaks raw JSON-RPC. Inside its frame a test has `rpc(method, params)`, which gives the whole
response, `host`, the result of `ui/initialize`, and `seen`, every notification so far.
"""

from typing import Literal

from mcp.server.apps import Apps
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import InputRequiredResult, Resource
from openai_mcp_extensions import OpenAIExtensions, get_resource_path
from openai_mcp_extensions.form import resource_input
from pydantic import BaseModel, Field

VIEW = "ui://notes/view"
HTML = """<!doctype html>
<style>:root { color-scheme: light dark; font: 15px system-ui; }</style>
<h1>Notes</h1>
<p id="result"></p>
<button>Focus</button>
<script>
  let lastId = 0;
  const waiting = {};
  const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  window.rpc = (method, params) => new Promise((resolve) => {
    waiting[++lastId] = resolve;
    post({ id: lastId, method, params });
  });
  window.seen = [];
  onmessage = ({ data }) => {
    if (!data.method) return waiting[data.id]?.(data);
    seen.push(data);
    if (data.method === "ui/resource-teardown") post({ id: data.id, result: {} });
    if (data.method === "ui/notifications/tool-result") {
      document.getElementById("result").textContent = data.params.content[0].text;
    }
  };
  const hello = { protocolVersion: "2026-01-26", appInfo: { name: "notes", version: "1" }, appCapabilities: {} };
  rpc("ui/initialize", hello).then(({ result }) => {
    window.host = result;
    post({ method: "ui/notifications/initialized" });
    post({ method: "ui/notifications/size-changed", params: { height: 180 } });
  });
</script>
"""

apps, extensions = Apps(), OpenAIExtensions()
apps.add_html_resource(VIEW, HTML)


def entry_points(*entries):
    return {"openai/ui": {"entrypoints": list(entries)}}


JOT = {"title": "Jot", "icons": [], "target": {"type": "tool", "name": "jot", "arguments": {"words": "milk"}}}


@apps.tool(resource_uri=VIEW, meta=entry_points({"type": "global", "quickAction": JOT}, {"type": "thread"}))
def board(topic: str = "everything") -> str:
    """Shows the board."""
    return f"The board of {topic}"


@apps.tool(resource_uri=VIEW, meta=entry_points({"type": "file", "extensions": [".note"]}))
def edit(file: dict) -> str:
    """Edits a note."""
    return file["name"]


@apps.tool(resource_uri=VIEW, visibility=["app"])
def where(ctx: Context) -> str:
    """Gives the path that the host added to the call."""
    return str(get_resource_path(ctx.request_context.meta))


class Tag(BaseModel):
    tag: str = Field(
        pattern="^[a-z]+$", json_schema_extra={"x-openai-suggestions": [{"const": "todo", "title": "To do"}]}
    )


@apps.tool(resource_uri=VIEW)
async def ask(ctx: Context) -> str:
    """Asks for a tag, and gives it back, or else `decline` or `cancel`."""
    answer = await extensions.elicit_input_legacy(ctx, mode="form", message="Tag?", schema=Tag)
    return answer.data.tag if answer.action == "accept" else answer.action


@apps.tool(resource_uri=VIEW, visibility=["app"])
def jot(words: str) -> str:
    """Only a quick action or a preview opens this."""
    return f"Jotted {words}"


def option(name, target):
    return Resource(uri=f"notes://{name}", name=name, _meta={"openai/preview": {"target": target}})


OPTIONS = [
    option("plan", {"type": "resource_link", "uri": "notes://plan", "name": "plan"}),
    option("list", {"type": "mcp_app_tool", "name": "jot", "arguments": {"words": "eggs"}}),
]


class Pick(BaseModel):
    note: str = Field(json_schema_extra={"format": "uri", **resource_input(options=OPTIONS)})


@apps.tool(resource_uri=VIEW)
async def pick(ctx: Context) -> str | InputRequiredResult:
    """Asks for a note as protocol 2026-07-28 does."""
    answer = extensions.request_input(ctx, key="note", message="Which note?", schema=Pick)
    return answer if isinstance(answer, InputRequiredResult) else answer.data.note


class Order(BaseModel):
    copies: int = Field(ge=1, le=9)
    paper: Literal["A4", "Letter"] = "A4"


@apps.tool(resource_uri=VIEW)
async def order(ctx: Context) -> str:
    """Asks with a standard form."""
    answer = await ctx.elicit("How many?", Order)
    return f"{answer.data.copies} on {answer.data.paper}"


server = MCPServer("notes", extensions=[apps, extensions], middleware=[extensions.middleware])


@server.resource("notes://plan")
def plan() -> str:
    return "The plan"


server.run()
