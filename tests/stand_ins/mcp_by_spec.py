"""An MCP server that uses corners of the specification, and checks no argument by its schema."""

import sys

import uvicorn
from mcp import McpError, types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.routing import Mount

LONG = "crm." + "very_" * 16 + "long"
PERSON = {
    "definitions": {
        "Name": {"type": "string", "pattern": r"^\p{L}+$"},
        "Named": {"properties": {"name": {"$ref": "#/definitions/Name"}}, "required": ["name"]},
        "Size": {"enum": ["small", "large"]},
    },
    "type": "object",
    "allOf": [
        {"$ref": "#/definitions/Named"},
        {"properties": {"size": {"allOf": [{"$ref": "#/definitions/Size"}]}, "user": {}}},
    ],
}
# No flat list of fields says all of this.
PARCEL = {
    "$defs": {"Own": {"properties": {"user": {"minLength": 1}}, "required": ["user"]}},
    "$ref": "#/$defs/Own",
    "properties": {"note": {"type": "string"}},
    "allOf": [
        {"properties": {"width": {"type": "integer"}}, "not": {"required": ["note", "width"]}},
        {"properties": {"height": {"$ref": "#/allOf/0/properties/width"}}, "not": {"const": 0}},
        {"anyOf": [{"required": ["width"]}, {"required": ["note"]}]},
    ],
}
SIMPLE = {"type": "object", "properties": {"user": {}}}
SCHEMAS = {"crm.greet": PERSON, "crm_greet": SIMPLE, LONG: SIMPLE, "parcel": PARCEL}
SCHEMAS |= dict.fromkeys(["read_page", "picky", "broken", "count", "crm.close_case"], SIMPLE)

server = Server("by-spec")


@server.list_tools()
async def list_tools():
    return [types.Tool(name=n, description="A tool.", inputSchema=s) for n, s in SCHEMAS.items()]


async def call_tool(request):
    name, given = request.params.name, request.params.arguments
    if name in ("picky", "crm.close_case"):
        raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message="No such case."))
    if name == "broken":
        raise McpError(types.ErrorData(code=types.INTERNAL_ERROR, message="A stack trace."))
    if name == "count":
        return types.ServerResult(types.CallToolResult(content=[], structuredContent={"cases": 3}))
    content = [types.TextContent(type="text", text=f"{name} {given.get('name', '')}".strip())]
    if name == "read_page":
        page = types.TextResourceContents(uri="wiki://a", text="The page.")
        content = [
            types.EmbeddedResource(type="resource", resource=page),
            types.ResourceLink(type="resource_link", name="More", uri="wiki://b"),
            types.ImageContent(type="image", data="AA==", mimeType="image/png"),
        ]
    return types.ServerResult(types.CallToolResult(content=content))


server.request_handlers[types.CallToolRequest] = call_tool

if __name__ == "__main__":
    sessions = StreamableHTTPSessionManager(server, stateless=True)
    app = Starlette(routes=[Mount("/", sessions.handle_request)], lifespan=lambda _: sessions.run())
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
