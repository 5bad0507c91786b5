"""The MCP server: arguments in, one call to the service, text out."""

from hist_bridge.server.app import BridgeServer, serve

__all__ = ["BridgeServer", "serve"]
