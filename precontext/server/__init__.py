"""The HTTP service and the MCP server. They only translate to and from the library."""
