"""The HTTP service and the MCP server. They only translate to and from the library."""

from precontext.server.paths import register_convertors

register_convertors()
