"""An MCP server that uses corners of the specification, and checks no argument by its schema."""

import sys

import uvicorn
from mcp import MCPError, types
from mcp.server import Server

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
    "type": "object",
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


async def list_tools(*_):
    tools = [types.Tool(name=n, description="A tool.", input_schema=s) for n, s in SCHEMAS.items()]
    return types.ListToolsResult(tools=tools)


async def call_tool(_, request):
    name, given = request.name, request.arguments
    if name in ("picky", "crm.close_case"):
        raise MCPError(types.INVALID_PARAMS, "No such case.")
    if name == "broken":
        raise MCPError(types.INTERNAL_ERROR, "A stack trace.")
    if name == "count":
        return types.CallToolResult(content=[], structured_content={"cases": 3})
    content = [types.TextContent(type="text", text=f"{name} {given.get('name', '')}".strip())]
    if name == "read_page":
        page = types.TextResourceContents(uri="wiki://a", text="The page.")
        content = [
            types.EmbeddedResource(type="resource", resource=page),
            types.ResourceLink(type="resource_link", name="More", uri="wiki://b"),
            types.ImageContent(type="image", data="AA==", mime_type="image/png"),
        ]
    return types.CallToolResult(content=content)


if __name__ == "__main__":
    server = Server("by-spec", on_list_tools=list_tools, on_call_tool=call_tool)
    app = server.streamable_http_app(stateless_http=True)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
